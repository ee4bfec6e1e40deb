#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "cli/commands.h"
#include "cli/dispatch.h"
#include "cli/inputs.h"
#include "cli/results_report.h"
#include "jobs/jobs.h"
#include "jobs/model_report.h"
#include "jobs/sweep.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

Result<Kernel> lower_point(const jobs::SweepPoint& point, const CardSpec& card) {
  return lower_input({{point.source, point.request.text}, point.request.overrides}, card);
}

std::vector<jobs::SweepPoint> all_points(const std::vector<Source>& sources,
                                         const std::vector<explore::Shape>& shapes, const Options& options) {
  std::vector<jobs::SweepPoint> points;
  for (const explore::Shape& shape : shapes) {
    for (const Source& source : sources)
      points.push_back(jobs::sweep_point(request_of({source, {}}, options), source.name, shape));
  }
  return points;
}

/// A schedule that no shape suits is the user's to mend, with or without a GPU.
void refuse_if_nothing_lowers(const std::vector<jobs::SweepPoint>& points, const CardSpec& card) {
  for (const jobs::SweepPoint& point : points) {
    if (lower_point(point, card)) return;
  }
  must(lower_point(points[0], card), {points[0].source, points[0].request.text});
}

/// Tells of each row's troubles as it arrives, but of the same words only once.
class Troubles {
 public:
  void tell(const jobs::SweepPoint& point, const jobs::ResultRow& row, const CardSpec& card) {
    Diagnostics diagnostics = row.measurement.warnings;
    const Result<Kernel> again = row.not_run == FailureKind::Refused ? lower_point(point, card) : Kernel();
    if (!again) {
      diagnostics = again.error().diagnostics;
    } else if (!row.measurement.ok) {
      print_error(
          fmt::format("{}: error: on {}: {}\n", row.source, problem_text(row), row.measurement.failure));
    }
    for (const Diagnostic& diagnostic : diagnostics) {
      const std::string text = render(diagnostic, point.source, point.request.text);
      if (told_.insert(text).second) print_error(text);
    }
  }

 private:
  std::set<std::string> told_;
};

}  // namespace

int run_bench(const Options& options) {
  const std::vector<Source> sources = read_sources(options);
  spare_inputs(options.output, options);
  const std::vector<explore::Shape> shapes = shapes_of(options);
  const std::unique_ptr<Runner> runner = open_runner(options);
  const CardSpec card = card_of(options, *runner);
  const std::vector<jobs::SweepPoint> points = options.dispatch
                                                   ? dispatched_points(sources, shapes, options, card)
                                                   : all_points(sources, shapes, options);
  const Totals totals = options.dispatch ? Totals::Together : Totals::PerSchedule;
  refuse_if_nothing_lowers(points, card);
  for (const Source& source : sources) warn_of_slow_compile({source, points[0].request.overrides}, options);

  const BenchOptions how{.method = options.method, .cublas = !options.no_cublas};
  const gpu::Inventory inventory = must(jobs::devices(*runner));
  const std::unique_ptr<jobs::Recorder> recorder = inventory.cards.empty() ? nullptr : open_recorder(options);
  if (recorder) recorder->name_run("bench");
  Troubles troubles;
  const auto on_point = [&](std::size_t index, const jobs::ResultRow& row) {
    troubles.tell(points[index], row, card);
    show_progress(fmt::format("{} of {}: {}, {:.2f} us", index + 1, points.size(), problem_text(row),
                              row.measurement.us()));
    if (!recorder) return;
    recorder->add(row, inventory.libraries, how.method);
    if (const std::string warning = recorder->take_warning(); !warning.empty()) warn(warning);
  };
  const jobs::Sweep sweep = jobs::sweep(*runner, points, how, on_point, {.stop = interruptible().stop});
  if (sweep.stopped && sweep.results.rows.empty()) throw Stop(*sweep.stopped, {});

  std::optional<Failure> failure = failure_of(sweep.results, sweep.stopped);
  Json object = results_json(sweep.results, totals);
  add_outcome(object, failure);
  // The file comes first: whoever reads the table may never ask for its end.
  const bool as_csv = options.output.ends_with(".csv");
  const Result<void> saved =
      options.output.empty()
          ? Result<void>()
          : save_file(options.output, as_csv ? jobs::write_results_csv(sweep.results) : json_text(object));
  if (!saved) add_outcome(object, failure = saved.error());
  options.json ? print_json(object) : print(results_text(sweep.results, totals));
  if (sweep.stopped) print_diagnostics(sweep.stopped->diagnostics);
  if (!saved) print_diagnostics(saved.error().diagnostics);
  return failure ? static_cast<int>(failure->kind) : 0;
}

}  // namespace tilewright::cli
