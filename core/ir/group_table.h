#pragma once

#include <cstdint>

#include "ir/expr.h"

namespace tilewright::ir {

/// A grouped kernel cuts each group into *row tiles* of one height, and numbers them through all the groups.
/// Each block works out from the ends where the groups start, and keeps that in shared memory.
struct GroupTable {
  /// The arrays have room for this many entries beyond the groups, as a warp's lanes fill equal shares.
  static constexpr int kSpareEntries = 32;

  std::int64_t height = 1;
  Expr groups;
  Expr rows;           ///< m
  Buffer first_rows;   ///< Of each group; then the last group's end.
  Buffer first_tiles;  ///< The same, in row tiles.
  Var row_tiles;       ///< How many there are, or 1 if none. The host never knows.

  /// `groups` and `rows` are the sizes b and m.
  static GroupTable make(const Expr& groups, const Expr& rows, std::int64_t height);
  static constexpr std::int64_t bytes_for(std::int64_t most_groups) {
    return 8 * (most_groups + kSpareEntries);
  }

  /// What `row_tiles` may reach at those sizes, whatever the ends.
  [[nodiscard]] Expr most_row_tiles() const;
  /// `expr` with that in the place of `row_tiles`.
  [[nodiscard]] Expr at_most(const Expr& expr) const;

  /// Past the last row tile, a place is in some group and starts at its end.
  struct Place {
    Expr group;
    Expr first_row;
    Expr end;  ///< The group's.
  };
  [[nodiscard]] Place place_of(const Expr& row_tile) const;
};

}  // namespace tilewright::ir
