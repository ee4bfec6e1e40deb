// The search, for one shape or for a range of one size.

#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "jobs/cover.h"
#include "jobs/tune_list.h"
#include "python/bindings.h"
#include "schedule/groups.h"

namespace tilewright::python {
namespace {

struct Found {
  std::vector<std::string> schedules;  ///< None only if it was cancelled.
  std::string evidence;
  std::string results;  ///< As a results file; it has no rows for an estimate.
  std::vector<std::string> warnings;
};

using Sources = std::vector<std::pair<std::string, std::string>>;
using WantedRange = std::tuple<std::string, std::int64_t, std::int64_t>;

class Search {
 public:
  /// With a `device`, only cards of that name will do.
  Search(Job& job, Runner& runner, const Settings& settings, double seconds, bool fresh,
         const std::string& device)
      : job_(&job),
        shape_(settings.shape()),
        options_{.seconds = seconds, .arch = settings.arch, .fresh = fresh, .stop = job.control().stop} {
    if (!settings.card.empty()) options_.card = settings.card_for(runner, nullptr);
    auto pools = jobs::Pool::gather({&runner}, {.stop = options_.stop});
    if (!pools && pools.error().kind == FailureKind::Missing && device.empty()) {
      found_.warnings.push_back(
          pools.error().message() +
          "; the kernel is the cost model's estimate, and was neither checked nor timed");
      return;
    }
    for (std::unique_ptr<jobs::Pool>& pool : must(std::move(pools))) {
      if (!pool_ && (device.empty() || pool->card().name == device)) pool_ = std::move(pool);
    }
    if (!pool_) must(Result<void>(fail(FailureKind::Missing, "the worker finds no " + device)));
    options_.recorder = &recorder_.emplace();
    results_ = jobs::begin_results(pool_->inventory(), pool_->card().index, options_.method);
  }

  Found at_one_shape(const std::vector<jobs::TuneSource>& sources) {
    options_.progress = [this](const jobs::TuneProgress& now) {
      job_->tell(fmt::format("searching: {:.0f} of {:.0f} s, {} timed{}", now.counts.seconds,
                             now.budget_seconds, now.counts.measured + now.counts.recalled,
                             now.us > 0 ? fmt::format(", best {:.2f} us", now.us) : ""));
    };
    const jobs::Tuned tuned = must(jobs::tune(machine(), sources, {shape_}, options_));
    if (!tuned.ranking.empty()) found_.schedules = {tuned.ranking[0].text};
    results_.rows = tuned.rows;
    return finish(tuned, tuned.rows[0].measurement.failure);
  }

  Found over_a_range(const std::vector<jobs::TuneSource>& sources, const WantedRange& wanted) {
    const auto& [axis, first, last] = wanted;
    const auto progress = [this](const jobs::CoverProgress& now) {
      job_->tell(fmt::format("{}: {:.0f} of {:.0f} s, {} timed", now.stage, now.seconds, now.budget_seconds,
                             now.measured));
    };
    const jobs::CoverRange range = must(jobs::parse_cover_range(fmt::format("{}={}..{}", axis, first, last)));
    const jobs::Cover cover = must(
        jobs::cover(machine(), sources, shape_, {.wanted = range, .search = options_, .progress = progress}));
    for (const jobs::CoverKernel& kernel : cover.kernels) found_.schedules.push_back(kernel.text);
    for (const jobs::CoverPoint& point : cover.points) results_.rows.push_back(point.row);
    for (const auto& [from, to] : cover.gaps) {
      jobs::ResultRow& row = results_.rows.emplace_back(cover.problem);
      row.not_run = FailureKind::Refused;
      row.measurement.sizes[range.axis] = from;
      row.measurement.failure =
          fmt::format("no kernel was found for {} = {}..{}: {}", axis, from, to, cover.why_gaps);
      found_.warnings.push_back(row.measurement.failure);
    }
    return finish(cover, cover.why_gaps);
  }

 private:
  [[nodiscard]] jobs::TuneMachine machine() const {
    return pool_ ? jobs::TuneMachine(*pool_) : jobs::TuneMachine();
  }

  template <typename Outcome>
  Found finish(const Outcome& outcome, const std::string& why_none) {
    const bool was_cancelled = options_.stop.stop_requested();
    if (outcome.stopped && !was_cancelled) must(Result<void>(tl::unexpected(*outcome.stopped)));
    if (found_.schedules.empty() && !was_cancelled) refuse(why_none);
    found_.warnings.insert(found_.warnings.end(), outcome.warnings.begin(), outcome.warnings.end());
    if (!outcome.faults.empty()) {
      found_.warnings.push_back(
          fmt::format("this is a bug in Tilewright: {} candidates were dropped, the first because {}",
                      outcome.faults.size(), outcome.faults[0].measurement.failure));
    }
    found_.evidence = outcome.evidence == jobs::Evidence::Confirmed ? "confirmed" : "quick";
    if (outcome.evidence == jobs::Evidence::Estimate) {
      found_.evidence = "estimate";
      results_.rows.clear();
    }
    found_.results = jobs::write_results(results_);
    return std::move(found_);
  }

  Job* job_;
  explore::Shape shape_;
  jobs::TuneOptions options_;
  std::unique_ptr<jobs::Pool> pool_;
  std::optional<jobs::Recorder> recorder_;
  jobs::Results results_;
  Found found_;
};

Found search(Job& job, Runner& runner, const Settings& settings, const Sources& named_texts,
             const std::optional<WantedRange>& range, double seconds, bool fresh, const std::string& device) {
  std::vector<jobs::TuneSource> sources;
  sources.reserve(named_texts.size());
  // A mistake in a schedule is shown against its text at once, rather than found by searching in vain.
  for (const auto& [name, text] : named_texts) {
    constexpr double kCheckSeconds = 0.5;
    explore::Shape shape = settings.shape();
    if (named_texts.size() > 1) shape.overrides.knobs.clear();
    Diagnostics errors = jobs::lasting_errors(text, {shape}, kCheckSeconds, job.control().stop);
    if (!errors.empty()) throw Raised{{FailureKind::Refused, std::move(errors)}, name, text};
    sources.push_back({name, shape.routing ? write_routing(text, *shape.routing) : text});
  }
  if (settings.shape().routing && std::ranges::none_of(sources, has_groups, &jobs::TuneSource::text))
    refuse(kRoutingNeedsGroups);
  Search search(job, runner, settings, seconds, fresh, device);
  // A range of one size is that shape, which the settings hold.
  return range && std::get<1>(*range) < std::get<2>(*range) ? search.over_a_range(sources, *range)
                                                            : search.at_one_shape(sources);
}

}  // namespace

void bind_tuning(nb::module_& module) {
  nb::class_<Found>(module, "Found")
      .def_ro("schedules", &Found::schedules)
      .def_ro("evidence", &Found::evidence)
      .def_ro("results", &Found::results)
      .def_ro("warnings", &Found::warnings);
  using nb::arg;
  module.def("search", &search, arg("job"), arg("runner"), arg("settings"), arg("sources"),
             arg("range").none(), arg("seconds"), arg("fresh"), arg("device"), Unlocked());
}

}  // namespace tilewright::python
