#pragma once

#include "tile/kernel.h"

namespace tilewright::lowering {

/// Throws an InternalError if an operation's operands do not suit it, or are used outside the loop that they
/// live in.
void verify(const TileKernel& kernel);

}  // namespace tilewright::lowering
