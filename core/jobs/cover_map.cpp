#include "jobs/cover_map.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

namespace tilewright::jobs {
namespace {

using language::Range;

/// Tiles are multiples of this, or powers of two below it.
constexpr std::int64_t kUsualCell = 8;
constexpr std::int64_t kMostCellsAnOctave = 256;

/// A wave that is nearly empty is this much quicker than a full one, and a launch costs this much of a wave.
constexpr double kEmptyWaveGain = 0.15;
constexpr double kLaunchWaves = 0.12;

// Differences of logarithms, so about shares of a time.
constexpr double kNoise = 0.02;
constexpr double kDoubtOfOneTime = 0.006;
constexpr double kDoubtAnOctave = 0.025;
constexpr double kMostDoubtOfDistance = 0.05;
constexpr double kDoubtOfOtherWaves = 0.02;
constexpr double kMostHope = 0.025;
/// TMA fills in zeros more slowly than it loads, so a tile that is mostly past the edge takes longer than a
/// full one.
constexpr double kSurchargeAnOctave = 0.02;
constexpr double kSurprise = 0.05;
constexpr double kHopelessGap = 0.08;
constexpr double kRivalGap = 0.04;
/// Where the baseline is slow or absent, a kernel still loses if it is this far behind the best of all.
constexpr double kLargestSlack = 0.05;

/// With this weight a loss of 10% costs nine times as much as one of 2.5%, so that the worst size counts.
constexpr double kLossWeight = 30;
constexpr double kUnservedCost = 1e4;
// Shares of the time over the whole range.
constexpr double kLeastGainOfAKernel = 5e-4;
constexpr double kCostOfASwitch = 4e-4;

/// Timing the baseline at a new size costs as much as timing several kernels; this far, it is interpolated.
constexpr std::int64_t kBaselineReachDivisor = 16;

constexpr std::size_t kChallengers = 4;
constexpr int kChallengersOfOneShape = 2;
constexpr int kSwapRounds = 3;

double level_of(const SmLoad& load) {
  return ((1 - kEmptyWaveGain) * load.busiest) + (kEmptyWaveGain * load.mean) + kLaunchWaves;
}

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double log_of(std::int64_t size) { return std::log(static_cast<double>(size)); }

/// Indices of rows of `costs`, at most `most`, whose minima over each column have a small sum: chosen
/// greedily, then improved by swaps.
std::vector<std::size_t> cheapest_rows(const std::vector<std::vector<double>>& costs, int most) {
  std::vector<std::size_t> chosen;
  // The row that helps the others most, and by how much.
  const auto best_beside = [&](const std::vector<std::size_t>& others) {
    std::vector<double> least(costs.front().size(), kUnservedCost);
    for (const std::size_t row : others)
      std::ranges::transform(least, costs[row], least.begin(), std::ranges::min);
    std::pair<std::size_t, double> best{0, 0};
    for (std::size_t row = 0; row < costs.size(); ++row) {
      const double* own = costs[row].data();
      double gain = 0;
      for (const double other : least) {
        gain += other > *own ? other - *own : 0;
        ++own;
      }
      if (gain > best.second) best = {row, gain};
    }
    return best;
  };
  for (int round = 0; round <= kSwapRounds && !costs.empty(); ++round) {
    const std::vector<std::size_t> before = chosen;
    for (std::size_t turn = 0; turn < before.size(); ++turn) {
      chosen.erase(chosen.begin());
      const auto [row, gain] = best_beside(chosen);
      if (gain >= kLeastGainOfAKernel) chosen.push_back(row);
    }
    while (std::ssize(chosen) < most) {
      const auto [row, gain] = best_beside(chosen);
      if (gain < kLeastGainOfAKernel) break;
      chosen.push_back(row);
    }
    if (chosen == before) break;
  }
  return chosen;
}

/// For each column one of those rows, at the least cost when each change of row costs something too.
std::vector<std::size_t> cheapest_path(const std::vector<std::vector<double>>& costs,
                                       const std::vector<std::size_t>& rows) {
  const std::size_t columns = costs.front().size();
  std::vector<double> totals(rows.size());
  std::vector<std::vector<std::size_t>> came_from(columns);
  const auto leader = [&] {
    return static_cast<std::size_t>(std::ranges::min_element(totals) - totals.begin());
  };
  for (std::size_t column = 0; column < columns; ++column) {
    const std::size_t best = leader();
    const double switched = totals[best] + kCostOfASwitch;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      came_from[column].push_back(switched < totals[i] ? best : i);
      totals[i] = std::min(totals[i], switched) + costs[rows[i]][column];
    }
  }
  std::vector<std::size_t> path(columns);
  for (std::size_t column = columns, i = leader(); column-- > 0; i = came_from[column][i])
    path[column] = rows[i];
  return path;
}

}  // namespace

CoverMap::CoverMap(Range range, std::int64_t multiple) {
  const auto round_up = [](std::int64_t size, std::int64_t to) { return (size + to - 1) / to * to; };
  const std::int64_t end = range.last - (range.last % multiple);
  for (std::int64_t first = round_up(std::max<std::int64_t>(range.first, 1), multiple); first <= end;) {
    const auto power = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(first));
    const std::int64_t width = std::max(std::min(power, kUsualCell), power / 2 / kMostCellsAnOctave);
    const std::int64_t last = std::min(round_up(first, width), end);
    cells_.push_back({first, last - (last % multiple)});
    first = cells_.back().last + multiple;
  }
  const double whole = log_of(end + multiple) - log_of(cells_.front().first);
  for (const Range& cell : cells_)
    weights_.push_back((log_of(cell.last + multiple) - log_of(cell.first)) / whole);
}

std::size_t CoverMap::cell_of(std::int64_t size) const {
  return std::ranges::lower_bound(cells_, size, {}, &Range::last) - cells_.begin();
}

std::size_t CoverMap::add_kernel(std::vector<SmLoad> loads) {
  kernels_.push_back({.loads = std::move(loads)});
  return kernels_.size() - 1;
}

void CoverMap::add_time(std::size_t kernel, std::int64_t size, double us) {
  Kernel& timed = kernels_[kernel];
  timed.times[cell_of(size)].push_back(std::log(std::max(us, 1e-3)));
  timed.timed_at.insert(size);
  timed.guesses.clear();
}

/// For each cell, a time that no kernel is likely to beat: the lower convex hull of all times. It keeps a
/// staircase from leading below what the memory or the tensor cores allow.
std::vector<double> CoverMap::floors() const {
  std::map<std::int64_t, double> best;
  for (const Kernel& kernel : kernels_) {
    for (const auto& [cell, times] : kernel.times) {
      double& least = best.try_emplace(cells_[cell].last, HUGE_VAL).first->second;
      least = std::min(least, std::exp(mean_of(times)));
    }
  }
  using Corner = std::pair<std::int64_t, double>;
  const auto slope = [](const Corner& from, const Corner& to) {
    return (to.second - from.second) / static_cast<double>(to.first - from.first);
  };
  std::vector<Corner> hull;
  for (const auto& [size, us] : best) {
    const Corner next{size, us};
    while (hull.size() > 1 && slope(hull[hull.size() - 2], hull.back()) >= slope(hull.back(), next))
      hull.pop_back();
    if (hull.size() == 1 && hull.back().second >= us) hull.clear();
    hull.push_back(next);
  }
  std::vector<double> floors;
  for (const Range& cell : hull.empty() ? std::vector<Range>() : cells_) {
    const auto above = std::ranges::lower_bound(hull, cell.last, {}, &Corner::first);
    const Corner& below = above == hull.begin() ? *above : *std::prev(above);
    const double rise = above == hull.begin() || above == hull.end() ? 0 : slope(below, *above);
    floors.push_back(std::log(below.second + (rise * static_cast<double>(cell.last - below.first))));
  }
  return floors;
}

void CoverMap::guess(Kernel& kernel) const {
  // Times of the same work that differ by no more than noise are pooled.
  std::map<std::size_t, Guess> known;
  for (const auto& [cell, times] : kernel.times) {
    std::vector<double> alike;
    for (const auto& [other, others] : kernel.times) {
      if (kernel.loads[other] == kernel.loads[cell] && std::abs(mean_of(others) - mean_of(times)) < kNoise)
        alike.insert(alike.end(), others.begin(), others.end());
    }
    known[cell] = {mean_of(alike), kDoubtOfOneTime / std::sqrt(static_cast<double>(alike.size()))};
  }
  const auto octaves = [&](std::size_t from, std::size_t to) {
    return (log_of(cells_[to].last) - log_of(cells_[from].last)) / std::numbers::ln2;
  };
  const auto doubt_from = [&](const auto& point, std::size_t cell) {
    return point.second.doubt +
           std::min(kDoubtAnOctave * std::abs(octaves(cell, point.first)), kMostDoubtOfDistance) +
           (kernel.loads[cell].busiest == kernel.loads[point.first].busiest ? 0 : kDoubtOfOtherWaves);
  };
  // Down to here the staircase holds: the kernel was timed, or has more than one wave.
  std::size_t lowest_sure = 0;
  while (lowest_sure < known.begin()->first && kernel.loads[lowest_sure + 1].busiest <= 1) ++lowest_sure;
  for (std::size_t cell = 0; cell < kernel.loads.size(); ++cell) {
    const auto next = known.lower_bound(cell);
    const auto& above = next == known.end() ? *known.rbegin() : *next;
    const auto& below = next == known.begin() || above.first == cell ? above : *std::prev(next);
    const double level = level_of(kernel.loads[cell]);
    const double low = level_of(kernel.loads[below.first]);
    const double high = level_of(kernel.loads[above.first]);
    double time = below.second.time + std::log(level / low);
    if (below.first != above.first) {
      const double share = high > low ? (level - low) / (high - low)
                                      : static_cast<double>(cell - below.first) /
                                            static_cast<double>(above.first - below.first);
      time = std::log(std::lerp(std::exp(below.second.time), std::exp(above.second.time), share));
    }
    const double surcharge = cell < lowest_sure ? kSurchargeAnOctave * octaves(cell, lowest_sure) : 0;
    kernel.guesses.push_back({.doubt = std::min(doubt_from(below, cell), doubt_from(above, cell)) + surcharge,
                              .is_extrapolated = above.first != cell,
                              .on_stairs = time,
                              .surcharge = surcharge});
  }
}

void CoverMap::update_guesses() {
  const std::vector<double> lowest = floors();
  for (Kernel& kernel : kernels_) {
    if (kernel.dropped) kernel.guesses.clear();
    if (!kernel.dropped && kernel.guesses.empty() && !kernel.times.empty()) guess(kernel);
    const double* floor = lowest.data();
    for (Guess& each : kernel.guesses) {
      each.time = (each.is_extrapolated ? std::max(each.on_stairs, *floor) : each.on_stairs) + each.surcharge;
      ++floor;
    }
  }
}

void CoverMap::update_goals() {
  goals_.assign(cells_.size(), HUGE_VAL);
  for (const Kernel& kernel : kernels_) {
    for (std::size_t cell = 0; const Guess& guess : kernel.guesses) {
      double& goal = goals_[cell++];
      goal = std::min(goal, guess.time + guess.doubt);
    }
  }
  hopeful_.clear();
  for (std::size_t number = 0; number < kernels_.size(); ++number) {
    const auto is_near = [](const Guess& guess, double best) {
      return guess.time - std::min(guess.doubt, kMostHope) < best + kHopelessGap;
    };
    const std::vector<Guess>& guesses = kernels_[number].guesses;
    if (std::ranges::mismatch(guesses, goals_, std::not_fn(is_near)).in1 != guesses.end())
      hopeful_.push_back(number);
  }
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    goals_[cell] += kLargestSlack;
    // A kernel's time is that of the whole cell, so it does worst at the cell's first size.
    const std::int64_t size = cells_[cell].first;
    const auto above = baseline_.lower_bound(size);
    if (above == baseline_.end()) continue;
    const auto below = above == baseline_.begin() || above->first == size ? above : std::prev(above);
    const double share = static_cast<double>(size - below->first) /
                         static_cast<double>(std::max<std::int64_t>(above->first - below->first, 1));
    goals_[cell] = std::min(goals_[cell], std::log(std::lerp(below->second, above->second, share)));
  }
}

double CoverMap::cost(std::size_t cell, double time) const {
  const double loss = time - goals_[cell];
  return std::min(weights_[cell] * (loss + (loss > 0 ? kLossWeight * loss * loss : 0)), kUnservedCost / 2);
}

std::vector<Stretch> CoverMap::choose(int most, bool cautious) {
  update_guesses();
  update_goals();
  std::vector<Costs> costs;
  for (const std::size_t number : hopeful_) {
    Costs& own = costs.emplace_back(cells_.size(), kUnservedCost);
    for (std::size_t cell = 0; const Guess& guess : kernels_[number].guesses) {
      own[cell] = cost(cell, guess.time + (cautious ? guess.doubt : guess.doubt / 2));
      ++cell;
    }
  }
  const std::vector<std::size_t> rows = cheapest_rows(costs, most);
  chosen_.clear();
  for (const std::size_t row : rows) chosen_.push_back(hopeful_[row]);
  expected_.clear();
  servers_.assign(cells_.size(), std::nullopt);
  const std::vector<std::size_t> path = rows.empty() ? rows : cheapest_path(costs, rows);
  std::vector<Stretch> stretches;
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    if (!path.empty() && costs[path[cell]][cell] < kUnservedCost) servers_[cell] = hopeful_[path[cell]];
    if (cell == 0 || servers_[cell] != servers_[cell - 1])
      stretches.push_back({cells_[cell], servers_[cell]});
    stretches.back().range.last = cells_[cell].last;
    stretches.back().weight += weights_[cell];
    expected_.push_back(servers_[cell] ? kernels_[*servers_[cell]].guesses[cell].time : 0);
    stretches.back().us = std::exp(expected_.back());
  }
  return stretches;
}

std::vector<CoverMap::Step> CoverMap::steps() const {
  std::vector<Step> steps;
  for (std::size_t cell = 0; cell < servers_.size(); ++cell) {
    const std::optional<std::size_t> server = servers_[cell];
    if (!server) continue;
    const std::vector<SmLoad>& loads = kernels_[*server].loads;
    if (cell == 0 || server != servers_[cell - 1] || loads[cell].busiest != loads[cell - 1].busiest)
      steps.push_back({cell, cell});
    steps.back().last = cell;
  }
  return steps;
}

/// The cell's server, the other chosen kernels that come near it, and those of the rest that may beat it.
std::vector<std::size_t> CoverMap::contenders(std::size_t cell) const {
  const std::size_t server = servers_[cell].value_or(0);
  const auto hope = [&](std::size_t number) {
    const std::vector<Guess>& guesses = kernels_[number].guesses;
    return cell < guesses.size() ? guesses[cell].time - std::min(guesses[cell].doubt, kMostHope) : HUGE_VAL;
  };
  const double to_beat = kernels_[server].guesses[cell].time;
  std::vector<std::size_t> found;
  for (const std::size_t number : chosen_) {
    if (hope(number) < to_beat + kRivalGap) found.push_back(number);
  }
  std::vector<std::size_t> others;
  for (const std::size_t number : hopeful_) {
    if (hope(number) < to_beat - kDoubtOfOneTime && std::ranges::count(chosen_, number) == 0)
      others.push_back(number);
  }
  std::ranges::stable_sort(others, {}, hope);
  // Kernels with one staircase are likely to be misjudged alike.
  std::map<std::pair<double, double>, int> shapes;
  const std::size_t enough = found.size() + kChallengers;
  for (const std::size_t number : others) {
    const std::vector<SmLoad>& loads = kernels_[number].loads;
    if (found.size() < enough && ++shapes[{loads[cell].mean, loads.back().mean}] <= kChallengersOfOneShape)
      found.push_back(number);
  }
  return found;
}

std::vector<Probe> CoverMap::probes(std::size_t count) const {
  std::vector<std::pair<double, Probe>> found;
  for (const Step& step : steps()) {
    // The first size is where the server does worst; the last is where the next takes over.
    for (const bool at_start : {true, false}) {
      const std::size_t cell = at_start ? step.first : step.last;
      Probe probe{at_start ? cells_[cell].first : cells_[cell].last};
      if (!at_start && probe.size == cells_[step.first].first) continue;
      // A time from just below could miss a jump of the baseline's own.
      const auto known = baseline_.lower_bound(probe.size);
      probe.with_baseline = at_start && (known == baseline_.end() ||
                                         known->first > probe.size + (probe.size / kBaselineReachDivisor));
      double doubt = 0;
      for (const std::size_t number : contenders(cell)) {
        if (kernels_[number].timed_at.contains(probe.size)) continue;
        probe.kernels.push_back(number);
        doubt = std::max(doubt, kernels_[number].guesses[cell].doubt);
      }
      const std::vector<Guess>& served = kernels_[servers_[cell].value_or(0)].guesses;
      doubt += served[cell].doubt;
      double at_stake = 0;
      for (std::size_t each = step.first; each <= step.last; ++each)
        at_stake += cost(each, served[each].time + doubt) - cost(each, served[each].time);
      if (!probe.kernels.empty()) found.emplace_back(at_start ? 2 * at_stake : at_stake, std::move(probe));
    }
  }
  std::ranges::stable_sort(found, std::greater(), &std::pair<double, Probe>::first);
  std::vector<Probe> probes;
  for (auto& [at_stake, probe] : found) {
    if (probes.size() < count) probes.push_back(std::move(probe));
  }
  return probes;
}

bool CoverMap::was_misjudged() const {
  for (std::size_t cell = 0; cell < servers_.size(); ++cell) {
    if (!servers_[cell]) continue;
    const auto& times = kernels_[*servers_[cell]].times;
    const auto timed = times.find(cell);
    if (timed != times.end() && timed->second.back() > expected_[cell] + kSurprise) return true;
  }
  return false;
}

std::vector<Range> CoverMap::weakest_steps() const {
  std::vector<Step> all = steps();
  std::ranges::stable_sort(all, std::greater(), [&](const Step& step) {
    return kernels_[servers_[step.first].value_or(0)].guesses[step.first].time - goals_[step.first];
  });
  std::vector<Range> ranges;
  ranges.reserve(all.size());
  for (const Step& step : all) ranges.push_back({cells_[step.first].first, cells_[step.last].last});
  return ranges;
}

}  // namespace tilewright::jobs
