#pragma once

#include <string>

#include "ir/program.h"

namespace tilewright::lowering {

/// Adds `count` elements to the end of the workspace.
ir::Buffer add_to_workspace(ir::Plan& plan, std::string name, DataType element, const ir::Expr& count);

/// Adds counters, which are zero before and after each call, to its start.
ir::Buffer add_counters(ir::Plan& plan, std::string name, std::int64_t count);

}  // namespace tilewright::lowering
