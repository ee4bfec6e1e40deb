#pragma once

// The legal candidates of a search, and the choice of which to measure next. It is not thread-safe.

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "explore/surrogate.h"

namespace tilewright::explore {

struct Config {
  int space = 0;
  Point point;

  auto operator<=>(const Config&) const = default;
};

struct Candidate {
  enum class State : std::uint8_t { Untried, Awaited, Timed, Failed };

  Config config;
  double estimate_us = 0;
  State state = State::Untried;
  double us = 0;
  std::uint64_t kernel = 0;  ///< As Evaluation::kernel.
};

class SearchSpace {
 public:
  /// The spaces must outlive it. A candidate that the model expects to take over `long_us`, and to be far
  /// behind its best, is never picked.
  SearchSpace(const std::vector<Space>& spaces, double long_us);

  Candidate& add(Config config, double estimate_us);
  /// Marks an untried candidate as awaited.
  void start(Candidate& candidate);

  /// First a few of each space: its origin, and those that the model likes. Then, in turn, the most promising
  /// of all, and the most promising next to a leader. Null if none is left.
  Candidate* pick();

  /// The fastest timed candidates, in order.
  [[nodiscard]] std::vector<const Candidate*> fastest(std::size_t count) const;
  /// Those with the lowest estimates, in order.
  [[nodiscard]] std::vector<const Candidate*> best_estimated(std::size_t count) const;

 private:
  struct Group {
    explicit Group(const Space& space) : surrogate(space) {}

    std::deque<Candidate> candidates;
    std::vector<std::size_t> started;
    Surrogate surrogate;
    std::size_t candidates_told = 0;  ///< How far the surrogate has been told of each list.
    std::size_t started_told = 0;
    double reference_us = 0;  ///< The model's best when the surrogate first heard of it.
  };

  struct Scored {
    Candidate* candidate = nullptr;
    double upper_bound = 0;
  };

  static void update_surrogate(Group& group);
  std::vector<Scored> score_untried(double best_us);

  const std::vector<Space>* spaces_;
  double long_us_;
  std::deque<Group> groups_;
  int picks_ = 0;
};

}  // namespace tilewright::explore
