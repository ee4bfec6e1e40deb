#pragma once

// How far a sum of k products may be from the truth. docs/checking.md derives these.

#include <cstdint>

#include "ir/workload.h"

namespace tilewright::check {

/// Whether any inputs give exact sums: the operands are integers, and have no formulas.
bool has_integer_sums(const Workload& workload);

/// How far a 4-bit operand reaches, in units of its last place; 1 without one.
int nibble_reach(const Workload& workload);

/// The fraction bits with which tensor cores add the workload's products before they are promoted.
int reduced_sum_bits(const Workload& workload);

/// The largest |error| / Σ|a·b| of a sum of floats, in any order. `promotion_depth` is ir::Program's.
double sum_error_bound(const Workload& workload, std::int64_t k, std::int64_t promotion_depth);

/// What `relative_error` stays under where there is no epilogue: the sum's error, and the rounding to C's
/// type.
double stored_error_bound(const Workload& workload, std::int64_t k, std::int64_t promotion_depth);

}  // namespace tilewright::check
