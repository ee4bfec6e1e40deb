#pragma once

// Finds the fastest point of several spaces in a given time. It knows nothing of schedules or GPUs.

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "explore/search_space.h"
#include "support/result.h"

namespace tilewright::explore {

struct Evaluation {
  bool ok = false;  ///< False if the kernel was wrong, faulted, hung or did not compile.
  double us = 0;
  std::uint64_t kernel = 0;  ///< If not 0, equal for points whose kernels turned out the same.
  double seconds_spent = 0;  ///< Of a recalled one: its share of the earlier search's time.
};

/// Judges the points of a search. Many threads call it at once. A Failure ends the search.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  /// A cheap first filter: nothing for an illegal point, and equal numbers for points that give one kernel.
  virtual std::optional<std::uint64_t> identify(const Config& config) = 0;
  /// The cost model's time in microseconds, above 0; nothing for an illegal point, or once stopped.
  virtual std::optional<double> estimate(const Config& config, const std::stop_token& stop) = 0;
  /// What an earlier search found, if it still holds.
  virtual std::optional<Evaluation> recall(const Config& config) = 0;
  /// Checks and times quickly. Above `enough_us`, if that is not 0, a rough time will do.
  virtual Result<Evaluation> measure(const Config& config, double enough_us, const std::stop_token& stop) = 0;
  /// Checks and times a finalist afresh, with care.
  virtual Result<Evaluation> confirm(const Config& config, const std::stop_token& stop) = 0;
};

struct SearchCounts {
  std::int64_t visited = 0;  ///< Points looked at.
  std::int64_t legal = 0;    ///< Different kernels among them.
  int measured = 0;
  int recalled = 0;
  int failed = 0;  ///< Of the measured and recalled, and the finalists.
  double seconds = 0;
};

struct SearchOptions {
  double seconds = 10;  ///< For everything. It runs longer only until one legal candidate has worked.
  int threads = 1;
  int problems = 1;            ///< How many problems each measurement runs.
  bool estimate_only = false;  ///< Ranks by the model, and measures nothing.
  bool has_finals = true;      ///< If not, Evaluator::confirm costs nothing, and no time is kept for it.
  std::vector<Config> known;   ///< Worth asking Evaluator::recall for.
  std::stop_token stop;
  /// Told about ten times a second, on the calling thread. `best` is null until one has been timed.
  std::function<void(const SearchCounts& counts, const Candidate* best)> progress;
  std::function<double()> clock;  ///< In seconds; the steady clock if empty.
};

struct SearchOutcome {
  /// Best first. The finalists by their fresh times; if the search was stopped before any was confirmed, the
  /// leaders by their quick ones; or those with the lowest estimates.
  std::vector<Candidate> ranking;
  bool confirmed = false;
  SearchCounts counts;
  std::optional<Failure> stopped;
};

SearchOutcome search(const std::vector<Space>& spaces, Evaluator& evaluator, const SearchOptions& options);

}  // namespace tilewright::explore
