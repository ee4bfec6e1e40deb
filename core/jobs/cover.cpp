#include "jobs/cover.h"

#include <algorithm>
#include <atomic>
#include <bit>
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
constexpr double kWarmUpShare = 0.005;
constexpr double kSurveyShare = 0.48;
constexpr double kRankingShare = 0.8;  ///< That of the survey if there is no GPU.
constexpr double kFirstComparisonShare = 0.09;
constexpr double kRefinementShare = 0.10;
constexpr double kComparisonShare = 0.06;
constexpr double kLargestConfirmationShare = 0.25;

/// Confirming a kernel at a new size takes about this long, plus the time of this many calls.
constexpr double kConfirmationSeconds = 0.11;
constexpr double kConfirmationCalls = 1000;
constexpr int kMostSecondThoughts = 2;

/// A search at one size finds little in less.
constexpr double kLeastSurveySeconds = 1.4;
/// The worker keeps eight problems on the GPU, and a survey has at most two.
constexpr int kMostLanes = 4;
constexpr int kThreadsALane = 4;
constexpr std::size_t kSizesAtOnce = 6;
constexpr std::size_t kConfirmedSteps = 8;

/// A kernel that is made for a size up to this takes no larger one: with one row of tiles it then compiles
/// as if the size were fixed.
constexpr std::int64_t kLargestBound = 256;
constexpr std::int64_t kFirstAnchor = 16;
/// The elements of C in the largest usual tile.
constexpr double kLargestTile = 128 * 256;

/// One search of knobs, for a kernel that is fast at these sizes.
struct Errand {
  std::set<std::int64_t> sizes;
  std::optional<RankedSchedule> start;
};

std::int64_t power_of_two_up_to(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(value, 1)));
}

/// The size at which the largest tiles fill the GPU once; 0 along k.
std::int64_t one_wave_size(const Measurement& problem, Axis along, int sm_count) {
  constexpr std::int64_t kTallestTile = 256;
  Sizes sizes = problem.sizes;
  const std::int64_t groups = problem.routing.empty() ? 0 : std::exchange(sizes[Axis::B], 1);
  double size = along == Axis::K ? 0 : kLargestTile * sm_count;
  for (const Axis axis : {Axis::B, Axis::M, Axis::N})
    size /= axis == along ? 1 : static_cast<double>(std::max<std::int64_t>(sizes[axis], 1));
  // Such a tile is full only once each group has its rows.
  return std::max(static_cast<std::int64_t>(size), along == Axis::M ? groups * kTallestTile : 0);
}

/// The sizes of the first searches, from the largest: the ends of steps for tiles of any usual height.
std::vector<std::int64_t> anchors_for(const std::vector<Range>& cells, std::int64_t one_wave,
                                      std::size_t most) {
  const std::int64_t last = cells.back().last;
  std::set<std::int64_t, std::greater<>> all{last};
  const auto add = [&](std::int64_t size) {
    const auto cell = std::ranges::lower_bound(cells, size, {}, &Range::last);
    if (size >= cells.front().first && cell != cells.end()) all.insert(cell->last);
  };
  // After a few waves the best tile hardly changes.
  for (std::int64_t size = kFirstAnchor; size < last; size *= size > 2 * one_wave && one_wave > 0 ? 4 : 2) {
    if (size <= 2 * one_wave || 2 * size < last || one_wave == 0) add(size);
    if (4 * size >= one_wave / 2 && 2 * size <= one_wave) add(size + (size / 2));
  }
  // Each tile that fills the GPU twice also fills it once, three times, and so on. Those few sizes of tile
  // make the fine steps of the whole upper range, and a search there finds them with a persistent grid.
  const std::int64_t step = std::max(power_of_two_up_to(one_wave / 4), kFirstAnchor);
  for (std::int64_t size = ((one_wave / step) + 1) * step; size <= 2 * one_wave; size += step)
    add(size <= last ? size : size / 2);
  if (all.size() < most / 2) add(kFirstAnchor / 2);
  const std::vector<std::int64_t> sizes(all.begin(), all.end());
  const std::size_t count = std::min(most, sizes.size());
  std::vector<std::int64_t> spread{last};
  for (std::size_t i = 1; i < count; ++i) spread.push_back(sizes[i * (sizes.size() - 1) / (count - 1)]);
  return spread;
}

/// The `max` beside a `serves` is an earlier cover's, and no promise of the user's.
std::string without_ranges(std::string text) {
  const language::SyntaxTree tree = language::parse(text);
  for (const language::SizeStatement& size : tree.sizes) {
    if (size.serves.empty()) continue;
    text = language::set_size_max(language::set_served_ranges(text, size.axis.text, {}), size.axis.text,
                                  std::nullopt);
  }
  return text;
}

class CoverSearch {
 public:
  CoverSearch(const TuneMachine& machine, const std::vector<TuneSource>& sources, const explore::Shape& shape,
              const CoverOptions& options, KernelPool& pool, std::int64_t one_wave)
      : machine_(machine),
        sources_(sources),
        shape_(shape),
        options_(options),
        pool_(pool),
        one_wave_(one_wave),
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
  struct Task {
    std::size_t kernel = 0;
    std::int64_t size = 0;
    BenchOptions how;
  };

  [[nodiscard]] double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// Before the confirmation must begin.
  [[nodiscard]] double seconds_left() const {
    double confirmation = 0;
    for (const Stretch& stretch : stretches_)
      confirmation += 2 * (kConfirmationSeconds + (kConfirmationCalls * stretch.us / 1e6));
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
        if (found_more_) choose(false);
        if (options_.progress) options_.progress({stage, elapsed(), seconds_, pool_.measured()});
      }
      worker.get();
    }
  }

  /// The kernel of the largest sizes is left open for whatever lies beyond the range, and so is one that may
  /// be of use for several waves.
  [[nodiscard]] bool is_bounded(std::int64_t size) const {
    return size <= std::min(kLargestBound, std::max(one_wave_ / 2, kFirstAnchor)) && size < last_;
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
    how.survey = Survey{axis, is_bounded(size) ? std::optional(size) : std::nullopt, errand.start};
    TuneMachine lane = machine_;
    lane.threads = threads;
    const Result<Tuned> found = tune(lane, sources_, shapes, how);
    if (!found) throw Refusal(found.error().diagnostics);
    pool_.add(*found, size);
    found_more_ = true;
  }

  /// Searches run side by side and out of step, so that the GPU has work while one ranks and compiles its
  /// first candidates.
  void survey(const std::vector<Errand>& errands, double seconds) {
    const double end = elapsed() + seconds;
    const auto count = static_cast<int>(errands.size());
    const int lanes = std::min(lanes_, count);
    in_parallel("searching", errands.size(), lanes, [&](std::size_t i) {
      const int open = count - static_cast<int>(i);
      const double turns = open <= lanes ? 1 : (open + ((lanes - 1) / 2.0)) / lanes;
      run_errand(errands[i], std::max((end - elapsed()) / turns, seconds / count / 4),
                 (machine_.threads + lanes - 1) / lanes);
    });
  }

  void survey_anchors() {
    // This one ends with its first kernel, which takes every size. The worker's start, which can take
    // seconds, then comes out of all the searches alike.
    if (machine_.bench) survey({{{last_}}}, kWarmUpShare * seconds_);
    const double seconds =
        std::max((machine_.bench ? kSurveyShare : kRankingShare) * (seconds_ - elapsed()), seconds_ / 4);
    const auto most = static_cast<std::size_t>(std::max(seconds / kLeastSurveySeconds, 3.0));
    std::vector<Errand> errands;
    for (const std::int64_t size : anchors_for(pool_.map().cells(), one_wave_, most))
      errands.push_back({{size}});
    survey(errands, seconds);
  }

  /// In turn, a new search for the step that is furthest behind, and one round the kernel that serves most.
  std::vector<Errand> refinements() {
    std::vector<Errand> weak;
    for (const Range& step : pool_.map().weakest_steps()) {
      // A tile that fits the step's first part may do what none that spans it can.
      weak.push_back({{near_start_of(step)}});
    }
    std::vector<Stretch> heaviest = stretches_;
    std::ranges::stable_sort(heaviest, std::greater(), &Stretch::weight);
    std::vector<Errand> heavy;
    for (const auto& [range, kernel, weight, us] : heaviest) {
      if (!kernel) continue;
      // A tile that reaches past a small size can cost more than a full one.
      heavy.push_back(
          {is_bounded(range.last) ? std::set{range.first, range.last} : std::set{pool_.made_for(*kernel)},
           pool_.schedule(*kernel)});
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

  /// A round size about an eighth above the step's first, or its last.
  [[nodiscard]] std::int64_t near_start_of(const Range& step) const {
    const std::int64_t unit = power_of_two_up_to(step.first / 8);
    const std::int64_t size =
        std::clamp((((step.first - 1) * 9 / 8) + unit - 1) / unit * unit, step.first, step.last);
    return std::ranges::lower_bound(pool_.map().cells(), size, {}, &Range::last)->last;
  }

  void choose(bool cautious) {
    found_more_ = false;
    stretches_ = pool_.choose(cautious);
    if (options_.on_draft) options_.on_draft(pool_.cover_of(stretches_, false));
  }

  /// The tasks of one size come together, as a new size costs the worker far more than a new kernel.
  void measure(const char* stage, const std::vector<Task>& tasks) {
    in_parallel(stage, tasks.size(), std::min<int>(machine_.threads, kSizesAtOnce),
                [&](std::size_t i) { pool_.measure(tasks[i].kernel, tasks[i].size, tasks[i].how); });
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
        for (const std::size_t kernel : probe.kernels)
          tasks.push_back({kernel, probe.size, {.quick = true, .cublas = probe.with_baseline}});
      }
      const double begun = elapsed();
      measure("comparing", tasks);
      probing_seconds_ += elapsed() - begun;
      probed_sizes_ += probes.size();
      seconds_a_size_ = std::max(probing_seconds_ / static_cast<double>(probed_sizes_), 1e-6);
      choose(cautious);
    }
  }

  /// Both ends of each range; and where one holds several steps, the start of any that is among the weakest.
  [[nodiscard]] std::vector<Task> unconfirmed() const {
    std::vector<Range> weakest = pool_.map().weakest_steps();
    weakest.resize(std::min(weakest.size(), kConfirmedSteps));
    std::vector<Task> tasks;
    for (const auto& [range, kernel, weight, us] : stretches_) {
      std::set sizes{range.first, range.last};
      for (const Range& step : weakest) {
        if (range.holds(step.first)) sizes.insert(step.first);
      }
      for (const std::int64_t size : sizes) {
        if (kernel && !pool_.is_confirmed(*kernel, size)) tasks.push_back({*kernel, size});
      }
    }
    return tasks;
  }

  /// Whether every kernel passed at both ends of each of its ranges. One that fails is replaced, and so may
  /// be one that is slower than expected.
  bool confirm() {
    for (int turn = 0; !pool_.is_stopped(); ++turn) {
      measure("confirming", unconfirmed());
      if (unconfirmed().empty() && (turn >= kMostSecondThoughts || !pool_.map().was_misjudged())) return true;
      if (!pool_.is_stopped()) choose(true);
    }
    return false;
  }

  const TuneMachine& machine_;
  const std::vector<TuneSource>& sources_;
  const explore::Shape& shape_;
  const CoverOptions& options_;
  KernelPool& pool_;
  std::int64_t one_wave_;
  std::int64_t last_ = pool_.map().cells().back().last;
  double seconds_;
  int lanes_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  std::atomic<bool> found_more_ = false;  ///< Since the latest choice.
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
    std::vector<TuneSource> open = sources;
    for (TuneSource& source : open) source.text = without_ranges(source.text);
    explore::Shape largest = shape;
    if (shape.problem) {
      largest.problem = std::make_shared<const ProblemFile>(
          ProblemFile{shape.problem->name, without_ranges(shape.problem->text)});
    }
    largest.overrides.sizes[axis] = range.last;
    largest.overrides.sm_count = card.sm_count;
    largest.count = 1;
    PerAxis<bool> dynamic;
    dynamic[axis] = true;
    const SearchPlan plan = plan_search(open, {largest}, dynamic, Survey{axis});
    KernelPool pool(machine, options.search, card, {.wanted = options.wanted, .problem = plan.rows[0]},
                    plan.declared[axis].multiple);
    return CoverSearch(machine, open, largest, options, pool,
                       one_wave_size(plan.rows[0].measurement, axis, card.sm_count))
        .run();
  });
}

}  // namespace tilewright::jobs
