#include "jobs/tune_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "export/export.h"
#include "jobs/search_plan.h"
#include "support/file.h"

namespace tilewright::jobs {
namespace {

/// Gives each winner a file of its own, named after its shape.
class WinnerFolder {
 public:
  explicit WinnerFolder(std::string folder) : folder_(std::move(folder)) {}

  Result<void> save(Tuned& tuned) {
    if (folder_.empty() || tuned.ranking.empty()) return {};
    const ResultRow& row = tuned.rows[tuned.heaviest];
    const std::string label = row.name.empty() ? stem_of(row.problem) : row.name;
    const auto& [b, m, n, k] = row.measurement.sizes.values;
    const std::string stem = fmt::format(
        "{}{}{}x{}x{}_{}_{}", label.empty() ? "" : launcher_name(label) + "_",
        b == 1 ? "" : fmt::format("{}x", b), m, n, k, row.measurement.dtype, row.measurement.layout);
    const int repeat = ++stems_[stem];
    const std::string path =
        fmt::format("{}/{}{}.tw", folder_, stem, repeat > 1 ? fmt::format("_{}", repeat) : "");
    for (ResultRow& served : tuned.rows) served.schedule_path = path;
    const bool estimated = tuned.evidence == Evidence::Estimate;
    return save_file(
        path, (estimated ? "# These knobs are the cost model's estimate; they were not measured.\n" : "") +
                  tuned.ranking[0].text);
  }

 private:
  std::string folder_;
  std::map<std::string, int> stems_;
};

std::vector<explore::Shape> shapes_at(const std::vector<explore::Shape>& shapes,
                                      const std::vector<std::size_t>& indices) {
  std::vector<explore::Shape> chosen;
  chosen.reserve(indices.size());
  for (const std::size_t index : indices) chosen.push_back(shapes[index]);
  return chosen;
}

Tuned refused_search(const TuneMachine& machine, const std::vector<explore::Shape>& shapes,
                     const Failure& failure) {
  Tuned tuned{.evidence = machine.bench ? Evidence::Confirmed : Evidence::Estimate};
  for (const explore::Shape& shape : shapes) {
    ResultRow& row = tuned.rows.emplace_back(row_for(shape));
    row.not_run = failure.kind;
    row.measurement.failure = failure.message();
  }
  return tuned;
}

}  // namespace

Result<void> tune_list(const TuneMachine& machine, const std::vector<TuneSource>& sources,
                       const std::vector<explore::Shape>& shapes, TuneOptions options,
                       const ListOptions& list) {
  const std::vector<std::vector<std::size_t>> groups = group_shapes(shapes, options.dynamic);
  const auto can_be_searched = [&](const std::vector<std::size_t>& group) {
    return options.stop.stop_requested() ||
           capture_failure([&] { return plan_search(sources, shapes_at(shapes, group), options.dynamic); });
  };
  WinnerFolder winners(list.folder);
  const double seconds = options.seconds;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const ListedSearch search{i, groups.size(), groups[i]};
    if (list.on_start) list.on_start(search);
    const double set_up = i == 0 ? list.set_up_seconds / static_cast<double>(groups[i].size()) : 0;
    options.seconds = std::max(seconds - set_up, seconds / 2);
    const std::vector<explore::Shape> served = shapes_at(shapes, groups[i]);
    Result<Tuned> tuned = tune(machine, sources, served, options);
    if (!tuned && i == 0 && std::ranges::none_of(groups, can_be_searched))
      return tl::unexpected(tuned.error());
    if (!tuned) tuned = refused_search(machine, served, tuned.error());
    if (!tuned->stopped && options.stop.stop_requested())
      tuned->stopped = fail(FailureKind::Cancelled, "interrupted").value();
    if (Result<void> saved = winners.save(*tuned); !saved) return saved;
    if (list.on_result) list.on_result(search, *tuned);
    if (tuned->stopped) break;
  }
  return {};
}

Diagnostics lasting_errors(const std::string& text, const std::vector<explore::Shape>& shapes, double seconds,
                           const std::stop_token& stop) {
  constexpr int kSettingsTried = 200;
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  const auto is_late = [&] { return stop.stop_requested() || std::chrono::steady_clock::now() > end; };
  Diagnostics errors;
  for (const explore::Shape& shape : shapes) {
    const std::string own_text = shape.schedule_from(text, true).value_or(text);
    Draft own = read_draft(own_text, shape.overrides);
    errors = std::move(own.errors);
    const explore::Space space(own.schedule.knobs, shape.overrides.knobs);
    Overrides other = shape.overrides;
    for (int turn = 0; turn < kSettingsTried && !errors.empty() && space.scattered(turn); ++turn) {
      if (is_late()) return {};
      other.knobs = space.settings(*space.scattered(turn));
      const Diagnostics found = read_draft(own_text, other).errors;
      std::erase_if(errors, [&](const Diagnostic& error) {
        return std::ranges::count(found, error.message, &Diagnostic::message) == 0;
      });
    }
    if (errors.empty()) break;
  }
  return errors;
}

}  // namespace tilewright::jobs
