#pragma once

// Numbers that some of a thread's or a block's coordinates spell.

#include <vector>

#include "tile/kernel.h"

namespace tilewright::lowering {

/// Those that have more than one value, and that do or do not come from k.
std::vector<Coordinate> coordinates_that(const TileKernel& kernel, std::vector<Coordinate> all, bool reduce);

int extent_of(const std::vector<Coordinate>& coordinates);

/// The number that they spell in this thread, the first of them fastest.
Expr number_of(const TileKernel& kernel, const std::vector<Coordinate>& coordinates);

/// The threads whose totals that one of the reduction's blocks ends up with. No block has more than the
/// first.
int holders_owned_by(const op::ReduceCluster& reduce, int block);

}  // namespace tilewright::lowering
