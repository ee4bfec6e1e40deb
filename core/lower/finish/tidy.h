#pragma once

#include "ir/build.h"

namespace tilewright::lowering {

/// Turns each named value into a Let, as far out as its variables allow and just before its first use.
ir::Body name_values(const ir::Body& body);

/// Drops guard marks, loops of one trip, branches that are decided, and unused declarations.
ir::Body tidy(const ir::Body& body);

}  // namespace tilewright::lowering
