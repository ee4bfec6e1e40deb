#include "cli/cover_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/results_report.h"
#include "cli/search_report.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

/// "m = 1..4096 of qkv 4096x6144x4096 bf16 nt"
std::string title_of(const jobs::Cover& cover) {
  return fmt::format("{} = {} of {}", name_of(cover.wanted.axis), language::ranges_text({cover.wanted.range}),
                     problem_text(cover.problem));
}

Json ranges_json(const std::vector<language::Range>& ranges) {
  Json list = Json::array();
  for (const auto& [first, last] : ranges) list.push_back({first, last});
  return list;
}

Json cover_json(const jobs::Cover& cover) {
  Json object{{"name", cover.problem.name},
              {"problem", cover.problem.problem},
              {"sizes", to_json(cover.problem.measurement.sizes)},
              {"axis", name_of(cover.wanted.axis)},
              {"range", {cover.wanted.range.first, cover.wanted.range.last}},
              {"confirmed", cover.evidence == jobs::Evidence::Confirmed},
              {"kernels", Json::array()},
              {"gaps", ranges_json(cover.gaps)},
              {"search", to_json(cover.counts)},
              {"faults", faults_json(cover.faults)}};
  for (const jobs::CoverKernel& kernel : cover.kernels) {
    object["kernels"].push_back({{"source", kernel.source},
                                 {"knobs", kernel.knobs},
                                 {"serves", ranges_json(kernel.ranges)},
                                 {"schedule", kernel.path.empty() ? Json() : Json(kernel.path)}});
  }
  return object;
}

std::string kernels_text(const jobs::Cover& cover) {
  Table table("rlll");
  table.add({"kernel", "serves", "schedule", "knobs"});
  for (std::size_t i = 0; i < cover.kernels.size(); ++i) {
    const jobs::CoverKernel& kernel = cover.kernels[i];
    table.add({std::to_string(i + 1), language::ranges_text(kernel.ranges), stem_of(kernel.source),
               explore::knobs_text(kernel.knobs)});
  }
  return fmt::format("\n{}{}\n{}", title_of(cover),
                     cover.evidence == jobs::Evidence::Quick ? ": quick times, NOT confirmed" : "",
                     table.text());
}

}  // namespace

CoverReport::CoverReport(const jobs::CoverRange& wanted, const std::vector<Source>& sources,
                         const std::vector<explore::Shape>& shapes, jobs::Results blank, std::string folder)
    : wanted_(wanted),
      sources_(sources),
      shapes_(shapes),
      results_(std::move(blank)),
      folder_(std::move(folder)) {}

void CoverReport::run(const jobs::TuneMachine& machine, const jobs::TuneOptions& how,
                      std::chrono::steady_clock::time_point start) {
  estimated_ = !machine.bench;
  const std::vector<explore::Shape> shapes = jobs::shapes_to_cover(shapes_, wanted_.axis);
  for (std::size_t i = 0; i < shapes.size() && !stopped_; ++i) {
    jobs::CoverOptions options{wanted_, how};
    const double set_up =
        i == 0 ? std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() : 0;
    options.search.seconds = std::max(how.seconds - set_up, how.seconds / 2);
    options.progress = [&](const jobs::CoverProgress& now) {
      show_progress(fmt::format("[{}/{}] {:.1f}/{:.1f} s, {}, {} timed", i + 1, shapes.size(), now.seconds,
                                now.budget_seconds, now.stage, now.measured));
    };
    Result<jobs::Cover> cover = jobs::cover(machine, tune_sources(sources_), shapes[i], options);
    if (cover || shapes.size() == 1) {
      take(must(std::move(cover)));
    } else {
      take({.wanted = wanted_,
            .problem = jobs::row_for(shapes[i]),
            .gaps = {wanted_.range},
            .why_gaps = cover.error().message()});
    }
  }
}

void CoverReport::take(jobs::Cover cover) {
  if (!folder_.empty()) must(jobs::save_cover(cover, folder_));
  tell_faults(cover.faults);
  for (const std::string& warning : cover.warnings) warn(warning);
  if (cover.stopped) {
    failure_ = stopped_ = cover.stopped;
  } else if (!cover.gaps.empty()) {
    failure_ = fail(FailureKind::Refused, fmt::format("{}: no kernel serves {}: {}", title_of(cover),
                                                      language::ranges_text(cover.gaps), cover.why_gaps))
                   .value();
    print_diagnostics(failure_->diagnostics);
  }
  if (!estimated_) {
    for (const jobs::CoverPoint& point : cover.points) results_.rows.push_back(point.row);
    print_error(fmt::format("{}: {} kernel{} ({} timed in {:.1f} s)\n", title_of(cover), cover.kernels.size(),
                            cover.kernels.size() == 1 ? "" : "s", cover.counts.measured,
                            cover.counts.seconds));
  }
  covers_.push_back(std::move(cover));
}

Json CoverReport::json() const {
  Json object = search_results_json(results_, estimated_);
  object["covers"] = Json::array();
  for (const jobs::Cover& cover : covers_) object["covers"].push_back(cover_json(cover));
  add_outcome(object, failure_);
  return object;
}

std::string CoverReport::text() const {
  std::string text = estimated_ ? fmt::format("{}\n", kEstimateNote) : "";
  if (!results_.rows.empty()) text += results_text(results_, Totals::Together);
  for (const jobs::Cover& cover : covers_) text += cover.kernels.empty() ? "" : kernels_text(cover);
  return text;
}

void CoverReport::save() const {
  if (!folder_.empty() && !results_.rows.empty())
    must(save_file(folder_ + "/results.json", json_text(json())));
}

void CoverReport::tell_why_stopped() const {
  if (stopped_) print_diagnostics(stopped_->diagnostics);
}

}  // namespace tilewright::cli
