#include "jobs/cover.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <set>
#include <tuple>

#include "jobs/cover_pool.h"
#include "jobs/search_plan.h"
#include "language/edit.h"
#include "language/syntax.h"

namespace tilewright::jobs {
namespace {

using language::Range;

// Shares of the time.
constexpr double kSurveyShare = 0.40;
constexpr double kFirstComparisonShare = 0.10;
constexpr double kRefinementShare = 0.09;
constexpr double kComparisonShare = 0.05;
constexpr double kLargestConfirmationShare = 0.25;

/// A search at one size finds little in less.
constexpr double kLeastSurveySeconds = 1.5;
/// The worker keeps eight problems on the GPU, and a survey has at most two.
constexpr int kMostLanes = 4;
constexpr int kThreadsALane = 4;
constexpr std::size_t kSizesAtOnce = 6;

/// A kernel that is made for a size up to this takes no larger one: with one row of tiles it then compiles
/// as if the size were fixed.
constexpr std::int64_t kLargestBound = 256;
constexpr std::int64_t kFirstAnchor = 16;
/// Between these, a GEMM fills the GPU about once, and the best tile changes fastest.
constexpr Range kOneWaveSizes{128, 512};

/// One search of knobs, for a kernel that is fast at these sizes.
struct Errand {
  std::set<std::int64_t> sizes;
  std::optional<RankedSchedule> start;
};

/// The sizes of the first searches: the ends of steps for tiles of any usual height.
std::vector<std::int64_t> anchors_for(const std::vector<Range>& cells, std::size_t most) {
  std::set<std::int64_t> all{cells.back().last};
  const auto add = [&](std::int64_t size) {
    const auto cell = std::ranges::lower_bound(cells, size, {}, &Range::last);
    if (size >= cells.front().first && cell != cells.end()) all.insert(cell->last);
  };
  for (std::int64_t size = kFirstAnchor; size < cells.back().last; size *= 2) {
    add(size);
    if (kOneWaveSizes.holds(size)) add(size + (size / 2));
  }
  if (all.size() < most) add(kFirstAnchor / 2);
  const std::vector<std::int64_t> sizes(all.begin(), all.end());
  if (sizes.size() <= most) return sizes;
  std::vector<std::int64_t> spread;
  spread.reserve(most);
  for (std::size_t i = 0; i < most; ++i) spread.push_back(sizes[i * (sizes.size() - 1) / (most - 1)]);
  return spread;
}

/// The `max` beside a `serves` is an earlier cover's, and no promise of the user's.
std::vector<TuneSource> without_ranges(std::vector<TuneSource> sources) {
  for (TuneSource& source : sources) {
    for (const language::SizeStatement& size : language::parse(source.text).sizes) {
      if (size.serves.empty()) continue;
      source.text = language::set_size_max(language::set_served_ranges(source.text, size.axis.text, {}),
                                           size.axis.text, std::nullopt);
    }
  }
  return sources;
}

class CoverSearch {
 public:
  CoverSearch(const TuneMachine& machine, const std::vector<TuneSource>& sources, const explore::Shape& shape,
              const CoverOptions& options, KernelPool& pool)
      : machine_(machine),
        sources_(sources),
        shape_(shape),
        options_(options),
        pool_(pool),
        seconds_(options.search.seconds),
        lanes_(std::clamp(machine.threads / kThreadsALane, 1, kMostLanes)) {}

  Cover run() {
    survey_anchors();
    compare(elapsed() + (kFirstComparisonShare * seconds_), false);
    while (machine_.bench && !pool_.is_stopped()) {
      const double spare = seconds_left() - (kComparisonShare * seconds_);
      if (spare < kRefinementShare * seconds_ / 2) break;
      const std::vector<Errand> errands = refinements();
      if (errands.empty()) break;
      survey(errands, std::min(spare, kRefinementShare * seconds_));
      compare(elapsed() + (kComparisonShare * seconds_ / 2), false);
    }
    compare(seconds_, true);
    Cover cover = pool_.cover_of(stretches_, confirm());
    cover.counts.seconds = elapsed();
    return cover;
  }

 private:
  using Task = std::pair<std::size_t, std::int64_t>;  ///< A kernel and a size.

  [[nodiscard]] double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// Before the confirmation must begin.
  [[nodiscard]] double seconds_left() const {
    const double confirmation = 2 * static_cast<double>(stretches_.size()) * seconds_a_size_;
    return seconds_ - std::min(confirmation, kLargestConfirmationShare * seconds_) - elapsed();
  }

  /// Takes the numbers below `count` in order, and reports progress meanwhile.
  void in_parallel(const char* stage, std::size_t count, int threads,
                   const std::function<void(std::size_t)>& work) {
    std::atomic<std::size_t> next = 0;
    std::vector<std::future<void>> workers;
    while (std::ssize(workers) < threads && workers.size() < count) {
      workers.push_back(std::async(std::launch::async, [&] {
        for (std::size_t i = next++; i < count && !pool_.is_stopped(); i = next++) work(i);
      }));
    }
    for (std::future<void>& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
        if (options_.progress) options_.progress({stage, elapsed(), seconds_, pool_.measured()});
      }
      worker.get();
    }
  }

  void run_errand(const Errand& errand, double seconds, int threads) {
    const Axis axis = options_.wanted.axis;
    const std::int64_t size = *errand.sizes.rbegin();
    std::vector<explore::Shape> shapes;
    for (const std::int64_t each : errand.sizes) shapes.emplace_back(shape_).overrides.sizes[axis] = each;
    TuneOptions how = options_.search;
    how.seconds = seconds / static_cast<double>(shapes.size());
    how.dynamic = {};
    how.dynamic[axis] = true;
    how.progress = {};
    how.on_trial = {};
    // The kernel of the largest sizes is left open, for whatever lies beyond the range.
    const bool bounded = size <= kLargestBound && size < pool_.map().cells().back().last;
    how.survey = Survey{axis, bounded ? std::optional(size) : std::nullopt, errand.start};
    TuneMachine lane = machine_;
    lane.threads = threads;
    const Result<Tuned> found = tune(lane, sources_, shapes, how);
    if (!found) throw Refusal(found.error().diagnostics);
    pool_.add(*found, size);
  }

  /// Searches run side by side, so that the GPU has work while each ranks and compiles its first candidates.
  void survey(const std::vector<Errand>& errands, double seconds) {
    const double end = elapsed() + seconds;
    const auto count = static_cast<int>(errands.size());
    for (int done = 0, turns = (count + lanes_ - 1) / lanes_; turns > 0; --turns) {
      const int lanes = (count - done + turns - 1) / turns;
      const double each = std::max((end - elapsed()) / turns, seconds / count / 4);
      in_parallel("searching", lanes, lanes, [&](std::size_t lane) {
        run_errand(errands[done + lane], each, (machine_.threads + lanes - 1) / lanes);
      });
      done += lanes;
      choose(false);
    }
  }

  void survey_anchors() {
    const double seconds = (machine_.bench ? 1 : 2) * kSurveyShare * seconds_;
    const auto most = static_cast<std::size_t>(std::max(seconds / kLeastSurveySeconds, 3.0));
    std::vector<Errand> errands;
    // The largest comes first: its kernels take every size, so a search that is stopped leaves no gap.
    for (const std::int64_t size : anchors_for(pool_.map().cells(), most))
      errands.insert(errands.begin(), {{size}});
    survey(errands, seconds);
  }

  /// In turn, a new search for the step that is furthest behind, and one round the kernel that serves most.
  std::vector<Errand> refinements() {
    std::vector<Errand> weak;
    for (const Range& step : pool_.map().weakest_steps()) {
      // A tile that fits the step's first part may do what none that spans it can.
      weak.push_back({{step.first, near_start_of(step)}});
    }
    std::vector<Stretch> heaviest = stretches_;
    std::ranges::stable_sort(heaviest, std::greater(), &Stretch::weight);
    std::vector<Errand> heavy;
    for (const auto& [range, kernel, weight] : heaviest) {
      if (kernel) heavy.push_back({{range.first, range.last}, pool_.schedule(*kernel)});
    }
    std::vector<Errand> errands;
    const auto take = [&](const std::vector<Errand>& from) {
      const auto fresh = std::ranges::find_if(from, [&](const Errand& errand) {
        return done_.emplace(*errand.sizes.rbegin(), errand.start ? errand.start->source : "").second;
      });
      if (fresh != from.end()) errands.push_back(*fresh);
      return fresh != from.end();
    };
    while (std::ssize(errands) < lanes_) {
      const bool for_weak = done_.size() % 2 == 0;
      if (!take(for_weak ? weak : heavy) && !take(for_weak ? heavy : weak)) break;
    }
    return errands;
  }

  /// A quarter above the step's first size, or its last.
  [[nodiscard]] std::int64_t near_start_of(const Range& step) const {
    const std::int64_t size =
        std::min(step.last, std::max(step.first + ((step.first - 1) / 4) - 1, step.first));
    return std::ranges::lower_bound(pool_.map().cells(), size, {}, &Range::last)->last;
  }

  void choose(bool cautious) {
    stretches_ = pool_.choose(cautious);
    if (options_.on_draft) options_.on_draft(pool_.cover_of(stretches_, false));
  }

  /// The tasks of one size come together, as a new size costs the worker far more than a new kernel.
  void measure(const char* stage, const std::vector<Task>& tasks, bool quick) {
    in_parallel(stage, tasks.size(), std::min<int>(machine_.threads, kSizesAtOnce),
                [&](std::size_t i) { pool_.measure(tasks[i].first, tasks[i].second, quick); });
  }

  /// Times the contenders where the choice is least sure, until it is settled or the time has come.
  void compare(double until, bool cautious) {
    choose(cautious);
    while (!pool_.is_stopped()) {
      const double seconds = std::min(until - elapsed(), seconds_left());
      if (seconds <= 0) break;
      const std::vector<Probe> probes = pool_.map().probes(
          static_cast<std::size_t>(std::clamp<double>(seconds / seconds_a_size_, 1, kSizesAtOnce)));
      if (probes.empty()) break;
      std::vector<Task> tasks;
      for (const Probe& probe : probes) {
        for (const std::size_t kernel : probe.kernels) tasks.emplace_back(kernel, probe.size);
      }
      const double begun = elapsed();
      measure("comparing", tasks, true);
      probing_seconds_ += elapsed() - begun;
      probed_sizes_ += probes.size();
      seconds_a_size_ = std::max(probing_seconds_ / static_cast<double>(probed_sizes_), 1e-6);
      choose(cautious);
    }
  }

  /// Whether every kernel passed at both ends of each of its ranges. One that fails is replaced.
  bool confirm() {
    while (!pool_.is_stopped()) {
      const auto unconfirmed = [&] {
        std::vector<Task> tasks;
        for (const auto& [range, kernel, weight] : stretches_) {
          for (const std::int64_t size : std::set{range.first, range.last}) {
            if (kernel && !pool_.is_confirmed(*kernel, size)) tasks.emplace_back(*kernel, size);
          }
        }
        return tasks;
      };
      measure("confirming", unconfirmed(), false);
      if (unconfirmed().empty()) return true;
      if (!pool_.is_stopped()) choose(true);
    }
    return false;
  }

  const TuneMachine& machine_;
  const std::vector<TuneSource>& sources_;
  const explore::Shape& shape_;
  const CoverOptions& options_;
  KernelPool& pool_;
  double seconds_;
  int lanes_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  std::vector<Stretch> stretches_;
  std::set<std::pair<std::int64_t, std::string>> done_;  ///< The refinements, by size and schedule.
  double seconds_a_size_ = 0.2;                          ///< To time a few kernels at a new one.
  double probing_seconds_ = 0;
  std::size_t probed_sizes_ = 0;
};

}  // namespace

Result<Cover> cover(const TuneMachine& machine, const std::vector<TuneSource>& sources,
                    const explore::Shape& shape, const CoverOptions& options) {
  return capture_failure([&] {
    const auto [axis, range] = options.wanted;
    if (range.last < std::max<std::int64_t>(range.first, 1))
      throw Refusal({}, "the range to cover must hold a size above 0");
    const CardSpec card = card_for(machine, options.search);
    const std::vector<TuneSource> open = without_ranges(sources);
    explore::Shape largest = shape;
    largest.overrides.sizes[axis] = range.last;
    largest.overrides.sm_count = card.sm_count;
    largest.count = 1;
    PerAxis<bool> dynamic;
    dynamic[axis] = true;
    const SearchPlan plan = plan_search(open, {largest}, dynamic, Survey{axis});
    KernelPool pool(machine, options.search, card, {.wanted = options.wanted, .problem = plan.rows[0]},
                    plan.declared[axis].multiple);
    return CoverSearch(machine, open, largest, options, pool).run();
  });
}

}  // namespace tilewright::jobs
