#pragma once

#include "tile/kernel.h"

namespace tilewright::lowering {

/// The kernel in the notation of the loop nest.
ir::Listing print(const TileKernel& kernel);

/// A body that was made of it, at either level.
ir::Listing print(const TileKernel& kernel, const Body& body);

}  // namespace tilewright::lowering
