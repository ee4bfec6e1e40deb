#include "explore/search_space.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace tilewright::explore {
namespace {

using State = Candidate::State;

constexpr std::size_t kSeedsPerSpace = 4;
constexpr std::size_t kRefinedLeaders = 3;
constexpr double kPruneRatio = 20;
/// A late find must not look so much better than the rest that it overturns what was learned.
constexpr double kHighestPriorMean = 1.2;

bool is_next_to(const Config& one, const Config& other) {
  int changed = 0;
  if (one.space != other.space) return false;
  for (std::size_t i = 0; i < one.point.size(); ++i) changed += one.point[i] != other.point[i] ? 1 : 0;
  return changed == 1;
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
  return group.candidates.emplace_back(Candidate{std::move(config), estimate_us});
}

void SearchSpace::start(Candidate& candidate) {
  Group& group = groups_[candidate.config.space];
  const auto place =
      std::ranges::find(group.candidates, &candidate, [](const Candidate& each) { return &each; });
  group.started.push_back(place - group.candidates.begin());
  candidate.state = State::Awaited;
}

void SearchSpace::update_surrogate(Group& group) {
  if (group.candidates_told == 0 && !group.candidates.empty()) {
    group.reference_us = std::ranges::min_element(group.candidates, {}, &Candidate::estimate_us)->estimate_us;
  }
  for (; group.candidates_told < group.candidates.size(); ++group.candidates_told) {
    const Candidate& candidate = group.candidates[group.candidates_told];
    group.surrogate.add(candidate.config.point,
                        std::min(group.reference_us / candidate.estimate_us, kHighestPriorMean));
  }
  for (; group.started_told < group.started.size(); ++group.started_told) {
    group.surrogate.observe(group.started[group.started_told]);
  }
}

std::vector<SearchSpace::Scored> SearchSpace::score_untried(double best_us) {
  std::vector<Scored> found;
  const std::vector<const Candidate*> best_estimate = best_estimated(1);
  for (Group& group : groups_) {
    update_surrogate(group);
    std::vector<std::optional<double>> speeds;
    for (const std::size_t index : group.started) {
      const Candidate& tried = group.candidates[index];
      speeds.emplace_back();
      if (tried.state != State::Awaited) speeds.back() = tried.state == State::Timed ? best_us / tried.us : 0;
    }
    const std::vector<double> upper_bounds = group.surrogate.upper_bounds(speeds);
    for (std::size_t i = 0; i < upper_bounds.size(); ++i) {
      Candidate& candidate = group.candidates[i];
      const bool pruned =
          candidate.estimate_us > std::max(long_us_, kPruneRatio * best_estimate[0]->estimate_us);
      if (candidate.state == State::Untried && !pruned) found.push_back({&candidate, upper_bounds[i]});
    }
  }
  return found;
}

Candidate* SearchSpace::pick() {
  const std::vector<const Candidate*> ahead = fastest(kRefinedLeaders);
  const std::vector<Scored> open = score_untried(ahead.empty() ? 0 : ahead[0]->us);
  if (open.empty()) return nullptr;
  const bool refine = picks_++ % 2 == 1;
  const auto priority = [&](const Scored& scored) {
    const Config& config = scored.candidate->config;
    const Group& group = groups_[config.space];
    const bool is_origin = config.point == (*spaces_)[config.space].origin();
    // Spaces take their seeds in turn, and in each turn those that the model prefers go first.
    const std::size_t seeds_owed =
        is_origin ? kSeedsPerSpace : kSeedsPerSpace - std::min(group.started.size(), kSeedsPerSpace);
    const bool by_a_leader =
        refine && seeds_owed == 0 && std::ranges::any_of(ahead, [&](const Candidate* leader) {
          return is_next_to(config, leader->config);
        });
    return std::tuple(seeds_owed, seeds_owed > 0 ? -group.reference_us : 0, by_a_leader, scored.upper_bound);
  };
  Candidate* chosen = std::ranges::max_element(open, {}, priority)->candidate;
  start(*chosen);
  return chosen;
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
