#include "explore/search.h"

#include <algorithm>
#include <chrono>
#include <cmath>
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
constexpr double kScatterShare = 0.06;
constexpr double kRankingShare = 0.12;
constexpr double kLargestFinalShare = 0.35;
constexpr double kLongCallShare = 0.002;

// The finalists of one problem take about this long, plus this many calls' time with their rests.
constexpr double kFinalSeconds = 0.55;
constexpr double kFinalCalls = 600;
constexpr std::size_t kFinalists = 4;
constexpr double kFinalistRatio = 1.03;
/// Finalists that are this close to the best are timed a second time.
constexpr double kReplayRatio = 1.01;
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
/// This many schedules go to the GPU as they are written, so that its set-up overlaps the ranking.
constexpr std::size_t kEarlyStarts = 3;
constexpr double kOutOfTheRunningPenalty = 20;
/// Of a leader's two-knob moves, this many are looked at before anything more is measured.
constexpr std::size_t kUrgentMoves = 24;
constexpr std::size_t kMostMoves = 4096;
/// For so many threads that measure, one more only looks at points, as the best is often one that the ranking
/// missed.
constexpr int kThreadsPerScout = 8;
constexpr std::int64_t kMostVisited = 2000000;
constexpr std::int64_t kMostRanked = 30000;
/// A candidate that is this much slower than the best will not win, so a rough time will do.
constexpr double kRoughRatio = 1.05;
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
        if (!failed_finalists_.contains(candidate->config)) outcome.ranking.push_back(*candidate);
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
    bool is_in_the_running = true;

    /// Most schedules do not suit a given problem at all.
    [[nodiscard]] auto turn_order() const {
      const double penalty =
          (has_legal_point ? 1 : kNoLegalPointPenalty) * (is_in_the_running ? 1 : kOutOfTheRunningPenalty);
      return std::tuple(finished, seconds * penalty, turn);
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
    const double finals = options_.has_finals
                              ? options_.problems * (kFinalSeconds + (kFinalCalls * best_us_ / 1e6))
                              : kStragglerSeconds;
    return options_.seconds - std::min(finals, kLargestFinalShare * options_.seconds) - elapsed() -
           recalled_seconds_;
  }

  /// From 0 to 1, by when a measurement that starts now will end.
  [[nodiscard]] double progress() const {
    const double spent = elapsed() + recalled_seconds_;
    return std::clamp((spent + typical_seconds_) / std::max(spent + seconds_left(), 1e-9), 0.0, 1.0);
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
    const int measuring = std::max(options_.threads, 1);
    const int scouts = options_.estimate_only ? 0 : measuring / kThreadsPerScout;
    for (running_ = 0; running_ < measuring + scouts; ++running_)
      threads.emplace_back([this, is_scout = running_ >= measuring] { work(is_scout); });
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

  void work(bool is_scout) {
    Lock lock(mutex_);
    while (!halt_.stop_requested() && !stopped_) {
      ++busy_;
      const bool worked = do_next_job(is_scout, lock);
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

  bool do_next_job(bool is_scout, Lock& lock) {
    if (!known_.empty()) return recall(take(known_), lock);
    if (recalling_ > 0 || is_late(typical_seconds_)) return false;
    if (!origins_.empty()) {
      ++admitting_origins_;
      admit(take(origins_), lock);
      if (--admitting_origins_ == 0 && origins_.empty() && !options_.estimate_only)
        early_ = candidates_.start_best_estimated(kEarlyStarts);
      return true;
    }
    if (!early_.empty() && !is_scout) {
      Candidate* candidate = early_.back();
      early_.pop_back();
      return measure(*candidate, lock);
    }
    const bool ranking =
        options_.estimate_only || counts_.legal == 0 || elapsed() < kRankingShare * options_.seconds;
    if (ranking && elapsed() > kScatterShare * options_.seconds) climb_model();
    if (ranking && (admit_next(nearby_, lock) || rank_one(lock))) return true;
    if (options_.estimate_only) return false;
    expand_leaders();
    if (admit_next(nearby_, lock)) return true;
    Candidate* candidate = is_scout ? nullptr : candidates_.pick(progress());
    return candidate != nullptr ? measure(*candidate, lock) : admit_next(farther_, lock) || rank_one(lock);
  }

  bool admit_next(std::vector<Config>& queue, Lock& lock) {
    if (queue.empty()) return false;
    admit(take(queue), lock);
    return true;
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

  /// Looks at the neighbours of each space's lowest estimate, so that its first seed is not left to chance.
  void climb_model() {
    for (const Candidate* favourite : candidates_.favourites()) {
      if (!climbed_.insert(favourite).second) continue;
      const auto& [space, point] = favourite->config;
      for (Point& next : spaces_[space].neighbours(point)) nearby_.push_back({space, std::move(next)});
    }
  }

  /// Makes sure that the points round each leader are looked at, however little of its space has been.
  void expand_leaders() {
    for (const Candidate* leader : leaders_) {
      if (!expanded_.insert(leader).second) continue;
      const auto& [space, point] = leader->config;
      // A larger tile often fits only with fewer stages: some moves need two knobs.
      std::vector<Config> moves;
      for (const Point& next : spaces_[space].neighbours(point)) {
        nearby_.push_back({space, next});
        for (Point& further : spaces_[space].neighbours(next)) {
          if (moves.size() < kMostMoves) moves.push_back({space, std::move(further)});
        }
      }
      std::ranges::shuffle(moves, random_);
      for (std::size_t i = 0; i < moves.size(); ++i)
        (i < kUrgentMoves ? nearby_ : farther_).push_back(std::move(moves[i]));
    }
  }

  void record(Candidate& candidate, const Evaluation& evaluation) {
    candidate.state = evaluation.ok ? State::Timed : State::Failed;
    // An empty problem takes no time, and speeds are ratios of times.
    candidate.us = std::max(evaluation.us, 1e-6);
    if (!evaluation.ok) ++counts_.failed;
    candidate.kernel = evaluation.kernel;
    leaders_ = candidates_.leaders();
    if (leaders_.empty()) return;
    best_us_ = leaders_[0]->us;
    for (int space = 0; space < std::ssize(walks_); ++space)
      walks_[space].is_in_the_running = candidates_.is_in_the_running(space, best_us_);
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
    const double enough_us = kRoughRatio * best_us_;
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

  /// Times a finalist afresh. Nothing if it fails, or the search ends.
  std::optional<double> confirm(const Config& config) {
    const double begun = elapsed();
    const Result<Evaluation> evaluation = evaluator_.confirm(config, options_.stop);
    longest_final_ = std::max(longest_final_, elapsed() - begun);
    if (!evaluation) {
      stopped_ = evaluation.error();
    } else if (evaluation->ok) {
      return evaluation->us;
    } else {
      failed_finalists_.insert(config);
      ++counts_.failed;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_stopped() const { return stopped_ || options_.stop.stop_requested(); }
  [[nodiscard]] bool has_time_for(std::size_t finals) const {
    return elapsed() + (static_cast<double>(finals) * longest_final_) <= options_.seconds;
  }

  std::vector<Candidate> run_finals() {
    std::vector<Candidate> finalists;
    std::set<std::uint64_t> entered;
    double first_us = HUGE_VAL;
    for (const Candidate* leader : candidates_.fastest(counts_.legal)) {
      if (is_stopped()) break;
      if (leader->kernel != 0 && !entered.insert(leader->kernel).second) continue;
      // The runners-up count for as much when the leader turns out to have been lucky.
      if (!finalists.empty() &&
          (finalists.size() == kFinalists || leader->us > kFinalistRatio * first_us || !has_time_for(1)))
        break;
      if (const std::optional<double> us = confirm(leader->config)) {
        finalists.emplace_back(*leader).us = *us;
        first_us = std::min(first_us, *us);
      }
    }
    replay_close_finalists(finalists, first_us);
    std::erase_if(finalists, [&](const Candidate& each) { return failed_finalists_.contains(each.config); });
    std::ranges::stable_sort(finalists, {}, &Candidate::us);
    return finalists;
  }

  /// In the opposite order, so that a drift of the clock touches all alike. Each then has the mean of its
  /// times.
  void replay_close_finalists(std::vector<Candidate>& finalists, double first_us) {
    std::vector<Candidate*> close;
    for (Candidate& each : finalists) {
      if (each.us <= kReplayRatio * first_us) close.push_back(&each);
    }
    while (close.size() > 1 && !has_time_for(close.size()))
      close.erase(std::ranges::max_element(close, {}, &Candidate::us));
    if (close.size() < 2) return;
    std::ranges::reverse(close);
    for (Candidate* each : close) {
      if (is_stopped()) return;
      each->us = (each->us + confirm(each->config).value_or(each->us)) / 2;
    }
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
  int admitting_origins_ = 0;
  std::vector<Candidate*> early_;
  std::vector<Config> nearby_;   ///< To look at before the next measurement.
  std::vector<Config> farther_;  ///< To look at when there is a thread to spare.
  std::set<Config> visited_;
  std::set<std::pair<int, std::uint64_t>> kernels_;
  std::vector<const Candidate*> leaders_;
  std::set<const Candidate*> climbed_;
  std::set<const Candidate*> expanded_;
  std::set<Config> failed_finalists_;
  double longest_final_ = 0;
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
