#include "ir/routing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

namespace tilewright {
namespace {

/// The standard fixes its engines' output, but not that of its distributions, and a routing must be the same
/// on every machine.
class Dice {
 public:
  explicit Dice(std::int64_t seed) : engine_(static_cast<std::uint64_t>(seed)) {}

  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

  /// How many of `tries` succeed.
  std::int64_t binomial(std::int64_t tries, double chance) {
    constexpr double kNearlyNormal = 50;
    if (chance > 0.5) return tries - binomial(tries, 1 - chance);
    const auto count = static_cast<double>(tries);
    if (count * chance >= kNearlyNormal) {
      double normal = -6;
      for (int i = 0; i < 12; ++i) normal += uniform();
      const double drawn = (count * chance) + (normal * std::sqrt(count * chance * (1 - chance)));
      return std::clamp<std::int64_t>(std::llround(drawn), 0, tries);
    }
    if (chance <= 0) return 0;
    // The gaps between successes are geometric.
    std::int64_t successes = 0;
    for (double used = 0;; ++successes) {
      used += 1 + std::floor(std::log1p(-uniform()) / std::log1p(-chance));
      if (used > count) return successes;
    }
  }

 private:
  std::mt19937_64 engine_;
};

Ends scaled_counts(const std::vector<std::int64_t>& counts, std::int64_t groups, std::int64_t rows) {
  std::vector<double> sums(groups);
  double total = 0;
  for (std::size_t i = 0; i < sums.size(); ++i)
    sums[i] = total += static_cast<double>(counts[i % counts.size()]);
  Ends ends;
  for (const double sum : sums)
    ends.push_back(
        static_cast<std::int32_t>(std::llround((total > 0 ? sum / total : 1) * static_cast<double>(rows))));
  return ends;
}

std::string routing_words(const GroupRouting& routing, std::string_view is, std::string_view between,
                          std::string_view comma) {
  if (!routing.counts.empty()) return fmt::format("counts{}{}", is, fmt::join(routing.counts, comma));
  std::vector<std::string> parts;
  if (routing.skew != 0) parts.push_back(fmt::format("skew{}{}", is, routing.skew));
  if (routing.seed != GroupRouting().seed) parts.push_back(fmt::format("seed{}{}", is, routing.seed));
  return fmt::format("{}", fmt::join(parts, between));
}

}  // namespace

std::string routing_text(const GroupRouting& routing) {
  const std::string words = routing_words(routing, "=", ",", ",");
  return words.empty() ? "random" : words;
}

std::string routing_clause(const GroupRouting& routing) {
  const std::string words = routing_words(routing, " ", " ", ", ");
  return words.empty() ? "" : " " + words;
}

Ends deal_rows(const GroupRouting& routing, std::int64_t groups, std::int64_t rows) {
  groups = std::clamp<std::int64_t>(groups, 0, kMostGroups);
  rows = std::clamp<std::int64_t>(rows, 0, std::numeric_limits<std::int32_t>::max());
  if (!routing.counts.empty()) return scaled_counts(routing.counts, groups, rows);
  Dice dice(routing.seed);
  // The popular groups lie anywhere.
  std::vector<double> weights(groups);
  for (std::size_t rank = 0; rank < weights.size(); ++rank) {
    weights[rank] = std::pow(static_cast<double>(rank + 1), -routing.skew);
    std::swap(weights[rank],
              weights[static_cast<std::size_t>(dice.uniform() * static_cast<double>(rank + 1))]);
  }
  std::vector<double> left(groups);
  std::partial_sum(weights.rbegin(), weights.rend(), left.rbegin());
  Ends ends;
  for (std::int64_t dealt = 0; ends.size() < weights.size();) {
    dealt += dice.binomial(rows - dealt, weights[ends.size()] / left[ends.size()]);
    ends.push_back(static_cast<std::int32_t>(dealt));
  }
  return ends;
}

std::vector<std::int64_t> rows_of_groups(std::span<const std::int32_t> ends, std::int64_t rows) {
  std::vector<std::int64_t> counts;
  counts.reserve(ends.size());
  for (std::int64_t taken = 0; const std::int32_t end : ends)
    taken += counts.emplace_back(std::clamp<std::int64_t>(end, taken, rows) - taken);
  return counts;
}

std::int64_t count_row_tiles(std::span<const std::int32_t> ends, std::int64_t rows, std::int64_t height) {
  std::int64_t tiles = 0;
  for (const std::int64_t count : rows_of_groups(ends, rows)) tiles += (count + height - 1) / height;
  return tiles;
}

}  // namespace tilewright
