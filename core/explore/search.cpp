#include "explore/search.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <random>
#include <set>
#include <thread>

namespace tilewright::explore {
namespace {

using State = Candidate::State;
using Lock = std::unique_lock<std::mutex>;

// Shares of the time.
constexpr double kRankingShare = 0.12;
constexpr double kLargestFinalShare = 0.35;
constexpr double kLongCallShare = 0.002;

// The finalists of one problem take about this long, plus this many calls' time with their rests.
constexpr double kFinalSeconds = 0.35;
constexpr double kFinalCalls = 450;
constexpr std::size_t kFinalists = 4;
constexpr double kFinalistRatio = 1.05;
/// Cancelling a measurement may cost the worker its set-up, so those in progress get this much longer.
constexpr double kStragglerSeconds = 0.15;
/// After this many, a search that has no result yet no longer overruns its time.
constexpr int kMostFailuresWithoutResult = 50;
/// However short its time, a search looks this long for a legal point, and gives a slow estimate this much
/// more.
constexpr double kLeastPatienceSeconds = 1.5;
constexpr double kSlowEstimateSeconds = 1;
constexpr std::size_t kListed = 10;

constexpr double kNoLegalPointPenalty = 5;
constexpr std::size_t kExpandedLeaders = 3;
constexpr int kTwoKnobMoves = 24;
constexpr std::int64_t kMostVisited = 2000000;
constexpr std::int64_t kMostRanked = 30000;
/// A lone call costs this much on top of its kernel, in microseconds.
constexpr double kLoneCallSlack = 30;
constexpr std::chrono::milliseconds kTick{100};

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Search {
 public:
  Search(const std::vector<Space>& spaces, Evaluator& evaluator, const SearchOptions& options)
      : spaces_(spaces),
        evaluator_(evaluator),
        options_(options),
        clock_(options.clock ? options.clock : steady_seconds),
        start_(clock_()),
        candidates_(spaces, long_us()),
        walks_(spaces.size()),
        known_(options.known) {
    for (int space = 0; space < std::ssize(spaces); ++space)
      origins_.push_back({space, spaces[space].origin()});
  }

  SearchOutcome run() {
    explore();
    SearchOutcome outcome;
    if (!options_.estimate_only) outcome.ranking = run_finals();
    outcome.confirmed = !outcome.ranking.empty();
    if (!outcome.confirmed) {
      for (const Candidate* candidate :
           options_.estimate_only ? candidates_.best_estimated(kListed) : candidates_.fastest(kListed)) {
        if (!failed_finalists_.contains(candidate)) outcome.ranking.push_back(*candidate);
      }
    }
    if (options_.stop.stop_requested()) stopped_ = fail(FailureKind::Cancelled, "interrupted").value();
    outcome.counts = counts();
    outcome.stopped = stopped_;
    return outcome;
  }

 private:
  /// How far a space has been looked through.
  struct Walk {
    std::int64_t turn = 0;
    double seconds = 0;
    bool finished = false;
    bool has_legal_point = false;

    /// Most schedules do not suit a given problem at all.
    [[nodiscard]] auto turn_order() const {
      return std::tuple(finished, seconds * (has_legal_point ? 1 : kNoLegalPointPenalty), turn);
    }
  };

  template <typename Work>
  static auto unlocked(Lock& lock, const Work& work) {
    lock.unlock();
    auto result = work();
    lock.lock();
    return result;
  }

  [[nodiscard]] double long_us() const { return options_.seconds / options_.problems * kLongCallShare * 1e6; }
  [[nodiscard]] double elapsed() const { return clock_() - start_; }

  [[nodiscard]] SearchCounts counts() const {
    SearchCounts now = counts_;
    now.seconds = elapsed();
    return now;
  }

  [[nodiscard]] double seconds_left() const {
    const double finals = options_.problems * (kFinalSeconds + (kFinalCalls * best_us_ / 1e6));
    return options_.seconds - std::min(finals, kLargestFinalShare * options_.seconds) - elapsed() -
           recalled_seconds_;
  }

  /// Whether work that takes that long would come too late.
  [[nodiscard]] bool is_late(double seconds) const {
    const bool has_result = options_.estimate_only ? counts_.legal > 0 : best_us_ > 0;
    return (has_result || counts_.failed >= kMostFailuresWithoutResult) && seconds_left() < seconds;
  }

  [[nodiscard]] bool has_given_up(double grace = 0) const {
    return counts_.legal == 0 && elapsed() > std::max(options_.seconds, kLeastPatienceSeconds) + grace;
  }

  void explore() {
    const std::stop_callback forward(options_.stop, [this] { halt_.request_stop(); });
    Lock lock(mutex_);
    std::vector<std::jthread> threads;
    for (running_ = 0; running_ < std::max(options_.threads, 1); ++running_)
      threads.emplace_back([this] { work(); });
    while (!finished_.wait_for(lock, kTick, [this] { return running_ == 0; })) {
      const bool overdue = known_.empty() && recalling_ == 0 &&
                           (is_late(-kStragglerSeconds) || has_given_up(kSlowEstimateSeconds));
      const SearchCounts now = counts();
      const std::vector<const Candidate*> leader = candidates_.fastest(1);
      const std::optional<Candidate> best = leader.empty() ? std::nullopt : std::optional(*leader[0]);
      lock.unlock();
      if (overdue) halt_.request_stop();
      if (options_.progress) options_.progress(now, best ? &*best : nullptr);
      lock.lock();
    }
  }

  void work() {
    Lock lock(mutex_);
    while (!halt_.stop_requested() && !stopped_) {
      ++busy_;
      const bool worked = do_next_job(lock);
      --busy_;
      if (worked) {
        changed_.notify_all();
      } else if (busy_ == 0) {
        break;
      } else {
        // A job in progress may yet uncover more.
        changed_.wait(lock);
      }
    }
    --running_;
    changed_.notify_all();
    finished_.notify_all();
  }

  static Config take(std::vector<Config>& queue) {
    Config config = std::move(queue.back());
    queue.pop_back();
    return config;
  }

  bool do_next_job(Lock& lock) {
    if (!known_.empty()) return recall(take(known_), lock);
    if (recalling_ > 0 || is_late(typical_seconds_)) return false;
    if (!origins_.empty()) {
      // These go to the GPU at once, so that its set-up overlaps the ranking.
      Candidate* candidate = admit(take(origins_), lock);
      if (candidate == nullptr || options_.estimate_only || candidate->estimate_us > long_us()) return true;
      candidates_.start(*candidate);
      return measure(*candidate, lock);
    }
    const bool ranking =
        options_.estimate_only || counts_.legal == 0 || elapsed() < kRankingShare * options_.seconds;
    if (ranking && rank_one(lock)) return true;
    if (options_.estimate_only) return false;
    expand_leaders();
    if (!nearby_.empty()) {
      admit(take(nearby_), lock);
      return true;
    }
    Candidate* candidate = candidates_.pick();
    return candidate != nullptr ? measure(*candidate, lock) : rank_one(lock);
  }

  /// Null for a point that is illegal, or that gives a kernel already entered.
  Candidate* admit(const Config& config, Lock& lock) {
    if (!visited_.insert(config).second) return nullptr;
    ++counts_.visited;
    const std::optional<std::uint64_t> kernel = unlocked(lock, [&] { return evaluator_.identify(config); });
    if (!kernel || !kernels_.emplace(config.space, *kernel).second) return nullptr;
    const std::optional<double> estimate =
        unlocked(lock, [&] { return evaluator_.estimate(config, halt_.get_token()); });
    if (!estimate) return nullptr;
    ++counts_.legal;
    walks_[config.space].has_legal_point = true;
    return &candidates_.add(config, *estimate);
  }

  /// Spaces get equal time rather than equal turns, since an illegal point costs little.
  bool rank_one(Lock& lock) {
    const auto walk = std::ranges::min_element(walks_, {}, &Walk::turn_order);
    if (walk == walks_.end() || walk->finished || has_given_up() || counts_.visited >= kMostVisited ||
        counts_.legal >= kMostRanked)
      return false;
    const int space = static_cast<int>(walk - walks_.begin());
    const std::optional<Point> point = spaces_[space].scattered(walk->turn++);
    walk->finished = !point;
    const double begun = elapsed();
    if (point) admit({space, *point}, lock);
    walk->seconds += elapsed() - begun;
    return true;
  }

  /// Makes sure that the points round each leader have been looked at, however little of its space has.
  void expand_leaders() {
    for (const Candidate* leader : candidates_.fastest(kExpandedLeaders)) {
      if (!expanded_.insert(leader).second) continue;
      const auto& [space, point] = leader->config;
      const std::vector<Point> near = spaces_[space].neighbours(point);
      for (const Point& next : near) nearby_.push_back({space, next});
      // A larger tile often fits only with fewer stages: some moves need two knobs.
      for (int move = 0; move < kTwoKnobMoves && !near.empty(); ++move) {
        const std::vector<Point> further = spaces_[space].neighbours(near[random_() % near.size()]);
        nearby_.push_back({space, further[random_() % further.size()]});
      }
    }
  }

  void record(Candidate& candidate, const Evaluation& evaluation) {
    candidate.state = evaluation.ok ? State::Timed : State::Failed;
    // An empty problem takes no time, and speeds are ratios of times.
    candidate.us = std::max(evaluation.us, 1e-6);
    if (evaluation.ok) best_us_ = candidates_.fastest(1)[0]->us;
    if (!evaluation.ok) ++counts_.failed;
    candidate.kernel = evaluation.kernel;
  }

  bool recall(const Config& config, Lock& lock) {
    ++recalling_;
    Candidate* candidate = admit(config, lock);
    const std::optional<Evaluation> evaluation =
        candidate == nullptr ? std::nullopt : unlocked(lock, [&] { return evaluator_.recall(config); });
    --recalling_;
    if (!evaluation) return true;
    candidates_.start(*candidate);
    record(*candidate, *evaluation);
    ++counts_.recalled;
    recalled_seconds_ += evaluation->seconds_spent;
    return true;
  }

  bool measure(Candidate& candidate, Lock& lock) {
    const double begun = elapsed();
    const double enough_us = best_us_ > 0 ? (2 * best_us_) + kLoneCallSlack : 0;
    const Result<Evaluation> evaluation =
        unlocked(lock, [&] { return evaluator_.measure(candidate.config, enough_us, halt_.get_token()); });
    if (!evaluation) {
      if (!halt_.stop_requested() && !stopped_) stopped_ = evaluation.error();
      return true;
    }
    record(candidate, *evaluation);
    ++counts_.measured;
    constexpr double kMemory = 0.9;
    typical_seconds_ = (kMemory * typical_seconds_) + ((1 - kMemory) * (elapsed() - begun));
    return true;
  }

  std::vector<Candidate> run_finals() {
    std::vector<Candidate> finalists;
    std::set<std::uint64_t> entered;
    double first_us = 0;
    double longest = 0;
    for (const Candidate* leader : candidates_.fastest(counts_.legal)) {
      if (stopped_ || options_.stop.stop_requested()) break;
      if (leader->kernel != 0 && !entered.insert(leader->kernel).second) continue;
      // The runners-up count for as much when the leader turns out to have been lucky.
      if (!finalists.empty() && (finalists.size() == kFinalists || leader->us > kFinalistRatio * first_us ||
                                 elapsed() + longest > options_.seconds)) {
        break;
      }
      const double begun = elapsed();
      const Result<Evaluation> evaluation = evaluator_.confirm(leader->config, options_.stop);
      longest = std::max(longest, elapsed() - begun);
      if (!evaluation) {
        stopped_ = evaluation.error();
      } else if (evaluation->ok) {
        finalists.emplace_back(*leader).us = evaluation->us;
        std::ranges::stable_sort(finalists, {}, &Candidate::us);
        first_us = finalists[0].us;
      } else {
        failed_finalists_.insert(leader);
        ++counts_.failed;
      }
    }
    return finalists;
  }

  const std::vector<Space>& spaces_;
  Evaluator& evaluator_;
  const SearchOptions& options_;
  std::function<double()> clock_;
  double start_;
  std::stop_source halt_;

  std::mutex mutex_;  ///< Guards all that follows.
  std::condition_variable changed_;
  std::condition_variable finished_;
  int running_ = 0;
  int busy_ = 0;
  int recalling_ = 0;
  SearchSpace candidates_;
  std::vector<Walk> walks_;
  std::vector<Config> known_;
  std::vector<Config> origins_;
  std::vector<Config> nearby_;
  std::set<Config> visited_;
  std::set<std::pair<int, std::uint64_t>> kernels_;
  std::set<const Candidate*> expanded_;
  std::set<const Candidate*> failed_finalists_;
  std::mt19937 random_{1};
  SearchCounts counts_;
  double best_us_ = 0;
  double typical_seconds_ = 0;  ///< From asking for a measurement to getting it.
  double recalled_seconds_ = 0;
  std::optional<Failure> stopped_;
};

}  // namespace

SearchOutcome search(const std::vector<Space>& spaces, Evaluator& evaluator, const SearchOptions& options) {
  return Search(spaces, evaluator, options).run();
}

}  // namespace tilewright::explore
