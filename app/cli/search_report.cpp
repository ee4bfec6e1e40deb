#include "cli/search_report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "cli/results_report.h"

namespace tilewright::cli {

std::vector<jobs::TuneSource> tune_sources(const std::vector<Source>& sources) {
  std::vector<jobs::TuneSource> texts;
  texts.reserve(sources.size());
  for (const Source& source : sources) texts.push_back({source.name, source.text});
  return texts;
}

Json search_results_json(const jobs::Results& results, bool estimated) {
  Json object = results_json(results, Totals::Together);
  object["estimate"] = estimated;
  if (estimated)
    object.update({{"device", nullptr}, {"method", "estimate"}, {"method_description", kEstimateNote}});
  return object;
}

Json to_json(const explore::SearchCounts& counts) {
  return {{"seconds", counts.seconds},   {"visited", counts.visited},   {"legal", counts.legal},
          {"measured", counts.measured}, {"recalled", counts.recalled}, {"failed", counts.failed}};
}

Json faults_json(const std::vector<jobs::ResultRow>& faults) {
  Json list = Json::array();
  for (const jobs::ResultRow& fault : faults)
    list.push_back(
        {{"source", fault.source}, {"knobs", fault.measurement.knobs}, {"error", fault.measurement.failure}});
  return list;
}

void tell_faults(const std::vector<jobs::ResultRow>& faults) {
  constexpr std::size_t kFaultsShown = 5;
  std::set<std::string> told;
  for (const jobs::ResultRow& fault : faults) {
    if (told.size() == kFaultsShown || !told.insert(fault.measurement.failure).second) continue;
    const Measurement& measured = fault.measurement;
    const auto& [b, m, n, k] = measured.sizes.values;
    print_error(fmt::format(
        "{}: error: COMPILER BUG, candidate dropped: {}\n  --size b={},m={},n={},k={} --dtype {} "
        "--layout {} --set {}{}\n",
        fault.source, measured.failure, b, m, n, k, measured.dtype, measured.layout,
        explore::knobs_text(measured.knobs), fault.problem.empty() ? "" : " --problem " + fault.problem));
  }
  if (faults.size() > told.size())
    print_error(fmt::format("  and {} more candidates; --json lists them\n", faults.size() - told.size()));
}

}  // namespace tilewright::cli
