#include "jobs/sweep.h"

#include <atomic>
#include <thread>

#include "jobs/jobs.h"

namespace tilewright::jobs {
namespace {

/// Compiles all points but the first, in order, so that the worker finds them in its cache.
class CompileAhead {
 public:
  CompileAhead(Runner& runner, const std::vector<SweepPoint>& points, int threads) {
    for (int i = 0; i < threads && i + 1 < std::ssize(points); ++i) {
      threads_.emplace_back([this, &runner, &points](const std::stop_token& stop) {
        const int losses = runner.losses();
        for (std::size_t index = next_++; index < points.size() && runner.losses() == losses;
             index = next_++) {
          if (!stop.stop_requested()) std::ignore = compile(runner, points[index].request, {}, {stop});
        }
      });
    }
  }

 private:
  std::atomic<std::size_t> next_ = 1;
  std::vector<std::jthread> threads_;
};

/// As much as can be said of a point that did not run.
Measurement describe_point(const Request& request, const Failure& failure) {
  Measurement measurement = row_for({.overrides = request.overrides}).measurement;
  measurement.failure = failure.message();
  if (const Draft draft = read_draft(request.text, request.overrides, 0); draft.declared) {
    measurement.sizes = draft.schedule.workload.sample_sizes();
    measurement.dtype = name_of(draft.schedule.workload.input_type());
    measurement.layout = draft.schedule.workload.layout();
    measurement.routing = routing_text(draft.schedule.workload);
  }
  return measurement;
}

}  // namespace

SweepPoint sweep_point(Request request, std::string source, const explore::Shape& shape) {
  // Only a text that cannot be read takes no problem, and the point is then refused for that.
  request.text = shape.schedule_from(request.text, true).value_or(request.text);
  request.overrides = shape.overrides;
  return {std::move(request), std::move(source), shape.name, shape.count, shape.problem_name()};
}

Sweep sweep(Runner& runner, const std::vector<SweepPoint>& points, const BenchOptions& options,
            const OnPoint& on_point, const Control& control) {
  const Result<gpu::Inventory> inventory = devices(runner, control);
  Sweep sweep{begin_results(inventory.value_or(gpu::Inventory{}),
                            points.empty() ? 0 : points.front().request.gpu, options.method),
              {}};
  if (!inventory || inventory->cards.empty()) {
    sweep.stopped = inventory ? fail(FailureKind::Missing, inventory->why_no_gpu).value() : inventory.error();
    return sweep;
  }

  const CompileAhead ahead(runner, points, inventory->cores - 1);
  for (const SweepPoint& point : points) {
    bool lost = false;
    const auto attempt = [&] {
      const int losses = runner.losses();
      Result<Measurement> outcome = bench(runner, point.request, options, control);
      lost = !outcome && runner.losses() != losses;
      return outcome;
    };
    Result<Measurement> measured = attempt();
    if (lost) measured = attempt();
    if (!measured && (lost || measured.error().kind == FailureKind::Cancelled)) {
      sweep.stopped = measured.error();
      break;
    }
    // A new Slurm job may have been given another kind of card.
    if (measured && measured->device != sweep.results.card.name) {
      sweep.stopped = fail(FailureKind::Internal, "the runner's GPU has changed from " +
                                                      sweep.results.card.name + " to " + measured->device)
                          .value();
      break;
    }
    ResultRow& row =
        sweep.results.rows.emplace_back(ResultRow{point.source, point.request.text, point.name, point.count});
    row.measurement = measured ? std::move(*measured) : describe_point(point.request, measured.error());
    row.problem = point.problem;
    if (!measured) row.not_run = measured.error().kind;
    if (on_point) on_point(sweep.results.rows.size() - 1, row);
  }
  return sweep;
}

}  // namespace tilewright::jobs
