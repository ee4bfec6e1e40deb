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
  /// Does so for the untried among the lowest estimates, unless they are long. The lowest comes last.
  std::vector<Candidate*> start_best_estimated(std::size_t count);

  /// First the seeds of each space: the model's best, its origin, and more while it keeps up with the others.
  /// Then, in turn, the most promising of all, and the most promising next to a leader. As `progress` goes
  /// from 0 to 1, a promise rests less on doubt, and in the end only the leaders' surroundings are searched.
  /// Null if none is left.
  Candidate* pick(double progress);

  /// The two fastest different kernels, and the fastest of each other space that is close behind.
  [[nodiscard]] std::vector<const Candidate*> leaders() const;
  /// False once its seeds have all been far behind.
  [[nodiscard]] bool is_in_the_running(int space, double best_us) const;
  /// For each space that the model does not find hopeless, its lowest estimate.
  [[nodiscard]] std::vector<const Candidate*> favourites() const;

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
    const Candidate* favourite = nullptr;  ///< The lowest estimate.
    double reference_us = 0;               ///< The model's best when the surrogate first heard of it.
  };

  struct Scored {
    Candidate* candidate = nullptr;
    double upper_bound = 0;
  };

  static void update_surrogate(Group& group);
  std::vector<Scored> score_untried(double best_us, double width);
  [[nodiscard]] double lowest_estimate() const;
  /// How many more seeds it is to have, or 0.
  [[nodiscard]] std::size_t seeds_owed(int space, double best_us) const;

  const std::vector<Space>* spaces_;
  double long_us_;
  std::deque<Group> groups_;
  int picks_ = 0;
};

}  // namespace tilewright::explore
