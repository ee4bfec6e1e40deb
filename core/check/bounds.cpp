#include "check/bounds.h"

#include <algorithm>
#include <cmath>

#include "target/mma.h"

namespace tilewright::check {

int reduced_sum_bits(const Workload& workload) {
  int bits = format_of(DataType::F32).fraction_bits;
  for (const MmaAtom& atom : all_atoms()) {
    if (atom.takes(workload.input_type())) bits = std::min(bits, atom.sum_bits.value_or(bits));
  }
  return bits;
}

double sum_error_bound(const Workload& workload, std::int64_t k, std::int64_t promotion_depth) {
  // A term passes through at most k roundings, whatever the order. Tensor cores truncate rather than round,
  // which doubles each, and true f32 never runs on them.
  const DataType input = workload.input_type();
  const double additions = static_cast<double>(k + 2) * (input == DataType::F32 ? 0x1p-24 : 0x1p-23);
  const double operands = input == DataType::TF32 ? 2 * 0x1p-10 : 0;
  // For every 16 products or more, an instruction truncates those, the sum so far and the new sum.
  const std::int64_t truncations = (std::min(promotion_depth, k) + 15) / 16 * 18;
  const double reduced = std::ldexp(static_cast<double>(truncations), -reduced_sum_bits(workload));
  constexpr double kSaysNothing = 64;
  return std::expm1(std::min(additions + operands + reduced, kSaysNothing));
}

double stored_error_bound(const Workload& workload, std::int64_t k, std::int64_t promotion_depth) {
  const bool is_exact = is_integer(workload.accumulator_type());
  const double sum = is_exact ? 0 : sum_error_bound(workload, k, promotion_depth);
  const Format output = format_of(workload.tensors[kTensorC].type);
  if (output.is_integer() || (output.bits == 32 && !is_exact)) return sum;
  return sum + std::ldexp(1 + sum, -output.fraction_bits - 1);
}

}  // namespace tilewright::check
