#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Which rows go to which group: the routings that checks and benchmarks use, and what any `ends` mean.

namespace tilewright {

/// Each block of a grouped kernel keeps a table of them in shared memory.
inline constexpr std::int64_t kMostGroups = 1024;
inline constexpr double kLargestSkew = 16;

/// How rows are dealt to groups. A kernel takes any routing; this is a sample, as a dynamic size has one.
struct GroupRouting {
  /// Each row picks a group at random, and the group of rank r has a chance of r^-skew, in proportion.
  double skew = 0;
  std::int64_t seed = 1;
  /// If there are any, the groups have these rows instead, scaled to add up to m.
  std::vector<std::int64_t> counts;

  bool operator==(const GroupRouting&) const = default;
};

/// As `--routing` takes it, and as results record it: "random", "skew=1.2,seed=3" or "counts=5,0,3".
std::string routing_text(const GroupRouting& routing);

/// As it follows `group m by ends`: nothing, " skew 1.2 seed 3" or " counts 5, 0, 3".
std::string routing_clause(const GroupRouting& routing);

/// The contents of a tensor of ends. A row belongs to the first group whose end lies past it, if there is
/// one.
using Ends = std::vector<std::int32_t>;

/// They rise to `rows`. The time that this takes grows with the groups alone.
Ends deal_rows(const GroupRouting& routing, std::int64_t groups, std::int64_t rows);

/// The rows of each group, for any ends at all, and m = `rows`.
std::vector<std::int64_t> rows_of_groups(std::span<const std::int32_t> ends, std::int64_t rows);

/// The tiles of that height which cover the groups, if none holds rows of two.
std::int64_t count_row_tiles(std::span<const std::int32_t> ends, std::int64_t rows, std::int64_t height);

}  // namespace tilewright
