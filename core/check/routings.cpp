#include "check/routings.h"

#include <algorithm>
#include <array>
#include <limits>

#include "check/hash.h"

namespace tilewright::check {
namespace {

constexpr std::int32_t kLeastEnd = std::numeric_limits<std::int32_t>::min();
constexpr std::int32_t kLargestEnd = std::numeric_limits<std::int32_t>::max();

/// A group that has many rows, one that has one, and an empty one take turns. A kernel that writes past a
/// group's end may be overwritten by the next group's tile, but not after the last.
Ends uneven_ends(std::int64_t groups, std::int64_t rows, Bits seed) {
  const std::int64_t left_alone =
      1 + static_cast<std::int64_t>(mix(seed) % std::min<std::int64_t>(1 + (rows / 8), 200));
  // An odd number ends within any tile.
  const std::int64_t used = std::min((rows - left_alone - 1) | 1, rows - 1);
  const auto kind = [&](std::int64_t group) { return (group + (groups > 2 ? seed % 3 : 0)) % 3; };
  std::int64_t large = 0;
  for (std::int64_t group = 0; group < groups; ++group) large += kind(group) == 0 ? 1 : 0;
  const std::int64_t singles = std::min((groups + 1) / 3, used / 2);
  const Ends shares = deal_rows({.skew = 0.5, .seed = static_cast<std::int64_t>(seed % 1024)}, large,
                                std::max<std::int64_t>(used - singles, 0));
  Ends ends;
  for (std::int64_t group = 0, many = 0, ones = 0; group < groups; ++group) {
    many += kind(group) == 0 ? 1 : 0;
    ones += kind(group) == 1 && ones < singles ? 1 : 0;
    ends.push_back(static_cast<std::int32_t>((many > 0 ? shares[many - 1] : 0) + ones));
  }
  return ends;
}

Ends broken_ends(std::int64_t groups, std::int64_t rows, Bits seed) {
  Ends ends = deal_rows({.seed = static_cast<std::int64_t>(seed % 1024)}, groups, rows);
  for (std::size_t group = 0; group < ends.size(); group += 2)
    ends[group] = std::array{-3, ends[group] / 3, kLeastEnd, 0}[(group / 2 + seed) % 4];
  ends[(3 * ends.size()) / 4] = seed % 2 == 0 ? kLargestEnd : static_cast<std::int32_t>(rows + 5);
  return ends;
}

}  // namespace

std::vector<TrialRouting> trial_routings(std::int64_t groups, std::int64_t rows, std::uint64_t seed) {
  if (groups == 0 || rows == 0) return {};
  Ends one_group(groups);
  std::fill(one_group.begin() + static_cast<std::int64_t>(mix(seed) % groups), one_group.end(),
            static_cast<std::int32_t>(rows));
  return {
      {uneven_ends(groups, rows, seed), " with empty groups, groups of one row, and rows past the last end"},
      {one_group, " with all rows in one group"},
      {broken_ends(groups, rows, seed), " with ends that are negative, decrease and pass m"}};
}

}  // namespace tilewright::check
