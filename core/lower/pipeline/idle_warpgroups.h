#pragma once

#include "tile/kernel.h"

namespace tilewright::lowering {

/// The consumers' chain. In a group's last tile, a warpgroup whose rows are all padding only frees the slots,
/// and leaves the tensor cores to the others.
LoopChain with_idle_warpgroups(const TileKernel& kernel);

}  // namespace tilewright::lowering
