#pragma once

#include "ir/group_table.h"
#include "tile/kernel.h"

namespace tilewright::lowering {

/// The first warp of a block of `threads` fills the table's first_rows from the ends; and its first_tiles
/// too, if `with_tiles`. The block then meets at a barrier.
Body fill_group_table(const TileKernel& kernel, const Expr& thread, int threads, bool with_tiles);

}  // namespace tilewright::lowering
