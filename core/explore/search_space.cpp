#include "explore/search_space.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <tuple>

namespace tilewright::explore {
namespace {

using State = Candidate::State;

// A space gets this many seeds, unless its first ones are far behind. One is enough to tell that if the model
// finds the space hopeless.
constexpr std::size_t kSeedsPerSpace = 4;
constexpr std::size_t kSeedsToJudge = 2;
constexpr double kHopelessRatio = 3;
constexpr double kFarBehindRatio = 1.5;

constexpr std::size_t kFastestLeaders = 2;
constexpr std::size_t kMostLeaders = 4;
constexpr double kLeaderRatio = 1.08;

// The width of the confidence bound, in standard deviations, at the start and at the end.
constexpr double kFirstWidth = 1.5;
constexpr double kLastWidth = 0.5;
/// From this progress on, only the leaders' surroundings are searched.
constexpr double kLocalFrom = 0.8;

constexpr double kPruneRatio = 20;
/// A late find must not look so much better than the rest that it overturns what was learned.
constexpr double kHighestPriorMean = 1.2;

/// Whether they differ in that many knobs at most.
bool is_within(int knobs, const Config& one, const Config& other) {
  if (one.space != other.space) return false;
  for (std::size_t i = 0; i < one.point.size(); ++i) knobs -= one.point[i] != other.point[i] ? 1 : 0;
  return knobs >= 0;
}

std::vector<const Candidate*> lowest(std::vector<const Candidate*> candidates, std::size_t count,
                                     double Candidate::* figure) {
  count = std::min(count, candidates.size());
  std::ranges::partial_sort(
      candidates, candidates.begin() + static_cast<std::ptrdiff_t>(count), {},
      [&](const Candidate* candidate) { return std::tie(candidate->*figure, candidate->config); });
  candidates.resize(count);
  return candidates;
}

}  // namespace

SearchSpace::SearchSpace(const std::vector<Space>& spaces, double long_us)
    : spaces_(&spaces), long_us_(long_us) {
  for (const Space& space : spaces) groups_.emplace_back(space);
}

Candidate& SearchSpace::add(Config config, double estimate_us) {
  Group& group = groups_[config.space];
  Candidate& added = group.candidates.emplace_back(Candidate{std::move(config), estimate_us});
  const Candidate* favourite = group.favourite;
  if (favourite == nullptr ||
      std::tie(estimate_us, added.config) < std::tie(favourite->estimate_us, favourite->config))
    group.favourite = &added;
  return added;
}

void SearchSpace::start(Candidate& candidate) {
  Group& group = groups_[candidate.config.space];
  const auto place =
      std::ranges::find(group.candidates, &candidate, [](const Candidate& each) { return &each; });
  group.started.push_back(place - group.candidates.begin());
  candidate.state = State::Awaited;
}

std::vector<Candidate*> SearchSpace::start_best_estimated(std::size_t count) {
  std::vector<Candidate*> chosen;
  for (const Candidate* best : best_estimated(count)) {
    if (best->state != State::Untried || best->estimate_us > long_us_) continue;
    std::deque<Candidate>& all = groups_[best->config.space].candidates;
    chosen.insert(chosen.begin(), &*std::ranges::find(all, best->config, &Candidate::config));
    start(*chosen.front());
  }
  return chosen;
}

void SearchSpace::update_surrogate(Group& group) {
  if (group.candidates_told == 0 && group.favourite != nullptr)
    group.reference_us = group.favourite->estimate_us;
  for (; group.candidates_told < group.candidates.size(); ++group.candidates_told) {
    const Candidate& candidate = group.candidates[group.candidates_told];
    group.surrogate.add(candidate.config.point,
                        std::min(group.reference_us / candidate.estimate_us, kHighestPriorMean));
  }
  for (; group.started_told < group.started.size(); ++group.started_told) {
    group.surrogate.observe(group.started[group.started_told]);
  }
}

std::vector<SearchSpace::Scored> SearchSpace::score_untried(double best_us, double width) {
  std::vector<Scored> found;
  const double pruned_above = std::max(long_us_, kPruneRatio * lowest_estimate());
  for (Group& group : groups_) {
    update_surrogate(group);
    std::vector<std::optional<double>> speeds;
    for (const std::size_t index : group.started) {
      const Candidate& tried = group.candidates[index];
      speeds.emplace_back();
      if (tried.state != State::Awaited) speeds.back() = tried.state == State::Timed ? best_us / tried.us : 0;
    }
    const std::vector<double> upper_bounds = group.surrogate.upper_bounds(speeds, width);
    for (std::size_t i = 0; i < upper_bounds.size(); ++i) {
      Candidate& candidate = group.candidates[i];
      if (candidate.state == State::Untried && candidate.estimate_us <= pruned_above)
        found.push_back({&candidate, upper_bounds[i]});
    }
  }
  return found;
}

double SearchSpace::lowest_estimate() const {
  double us = HUGE_VAL;
  for (const Group& group : groups_) {
    if (group.favourite != nullptr) us = std::min(us, group.favourite->estimate_us);
  }
  return us;
}

bool SearchSpace::is_in_the_running(int space, double best_us) const {
  const Group& group = groups_[space];
  const auto keeps_up = [&](std::size_t index) {
    const Candidate& tried = group.candidates[index];
    return tried.state == State::Timed && tried.us < kFarBehindRatio * best_us;
  };
  if (group.favourite == nullptr || std::ranges::any_of(group.started, keeps_up)) return true;
  const bool is_hopeless = group.favourite->estimate_us > kHopelessRatio * lowest_estimate();
  return group.started.size() < (is_hopeless ? 1 : kSeedsToJudge);
}

std::size_t SearchSpace::seeds_owed(int space, double best_us) const {
  const Group& group = groups_[space];
  if (group.started.size() >= kSeedsPerSpace || !is_in_the_running(space, best_us)) return 0;
  return kSeedsPerSpace - group.started.size();
}

Candidate* SearchSpace::pick(double progress) {
  const std::vector<const Candidate*> ahead = leaders();
  const double best_us = ahead.empty() ? 0 : ahead[0]->us;
  const std::vector<Scored> open = score_untried(best_us, std::lerp(kFirstWidth, kLastWidth, progress));
  if (open.empty()) return nullptr;
  std::vector<std::size_t> owed;
  owed.reserve(groups_.size());
  for (int space = 0; space < std::ssize(groups_); ++space) owed.push_back(seeds_owed(space, best_us));
  // How many knobs a candidate may be from a leader, to go first.
  int reach = progress >= kLocalFrom ? 2 : 0;
  if (picks_++ % 2 == 1) reach = 1;

  const auto priority = [&](const Scored& scored) {
    const Config& config = scored.candidate->config;
    const Group& group = groups_[config.space];
    const std::size_t seeds = owed[config.space];
    // Spaces take their seeds in turn, and in each turn those that the model prefers go first.
    int place = 0;
    if (seeds > 0) {
      place = config.point == (*spaces_)[config.space].origin() ? 1 : 0;
      if (scored.candidate == group.favourite) place = 2;
    } else if (std::ranges::any_of(ahead, [&](const Candidate* leader) {
                 return is_within(reach, config, leader->config);
               })) {
      place = 1;
    }
    return std::tuple(seeds, seeds > 0 ? -group.reference_us : 0, seeds > 0 ? -config.space : 0, place,
                      scored.upper_bound);
  };
  Candidate* chosen = std::ranges::max_element(open, {}, priority)->candidate;
  start(*chosen);
  return chosen;
}

std::vector<const Candidate*> SearchSpace::leaders() const {
  std::vector<const Candidate*> found;
  for (const Candidate* candidate : fastest(SIZE_MAX)) {
    // The very fastest may have been lucky.
    const bool is_behind =
        found.size() >= kFastestLeaders && candidate->us > kLeaderRatio * found[kFastestLeaders - 1]->us;
    if (found.size() == kMostLeaders || is_behind) break;
    const auto stands_for_it = [&](const Candidate* leader) {
      return (candidate->kernel != 0 && leader->kernel == candidate->kernel) ||
             (found.size() >= kFastestLeaders && leader->config.space == candidate->config.space);
    };
    if (std::ranges::none_of(found, stands_for_it)) found.push_back(candidate);
  }
  return found;
}

std::vector<const Candidate*> SearchSpace::favourites() const {
  const double hopeless_us = kHopelessRatio * lowest_estimate();
  std::vector<const Candidate*> found;
  for (const Group& group : groups_) {
    if (group.favourite != nullptr && group.favourite->estimate_us <= hopeless_us)
      found.push_back(group.favourite);
  }
  return found;
}

std::vector<const Candidate*> SearchSpace::fastest(std::size_t count) const {
  std::vector<const Candidate*> timed;
  for (const Group& group : groups_) {
    for (const std::size_t index : group.started) {
      if (group.candidates[index].state == State::Timed) timed.push_back(&group.candidates[index]);
    }
  }
  return lowest(std::move(timed), count, &Candidate::us);
}

std::vector<const Candidate*> SearchSpace::best_estimated(std::size_t count) const {
  std::vector<const Candidate*> all;
  for (const Group& group : groups_) {
    for (const Candidate& candidate : group.candidates) all.push_back(&candidate);
  }
  return lowest(std::move(all), count, &Candidate::estimate_us);
}

}  // namespace tilewright::explore
