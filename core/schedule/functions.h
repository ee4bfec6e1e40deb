#pragma once

// The functions of integer expressions.

#include <cstdint>

#include "schedule/scope.h"

namespace tilewright {

std::int64_t call_function(const language::Expression& call, const Scope& scope);

/// The side that `choose(condition, then, otherwise)` takes; null for any other expression.
const language::Expression* chosen_side(const language::Expression& expression, const Scope& scope);

/// What `row_bytes` gives for the tensor of that index.
std::int64_t sample_row_bytes(const Workload& workload, int index, bool packed);

}  // namespace tilewright
