#include "check/bounds.h"

#include <algorithm>
#include <cmath>

#include "ir/operands.h"
#include "target/mma.h"

namespace tilewright::check {
namespace {

int count_steps(const Formula& formula) {
  int count = formula.operands.empty() ? 0 : 1;
  for (const Formula& operand : formula.operands) count += count_steps(operand);
  return count;
}

}  // namespace

bool has_integer_sums(const Workload& workload) {
  return !workload.has_operand_formulas() && is_integer(workload.accumulator_type());
}

int nibble_reach(const Workload& workload) {
  for (int index = 0; index < std::ssize(workload.tensors); ++index) {
    if (workload.is_operand(index) && is_packed(workload.tensors[index].type)) return kLargestWidenedNibble;
  }
  return 1;
}

int reduced_sum_bits(const Workload& workload) {
  int bits = format_of(DataType::F32).fraction_bits;
  const DataType type = plan_product(workload).type();
  for (const MmaAtom& atom : all_atoms()) {
    if (atom.takes(type)) bits = std::min(bits, atom.sum_bits.value_or(bits));
  }
  return bits;
}

double sum_error_bound(const Workload& workload, std::int64_t k, std::int64_t promotion_depth) {
  // A term passes through at most k roundings, whatever the order. Tensor cores truncate rather than round,
  // which doubles each, and true f32 never runs on them.
  // A scale that is applied to sums adds up to two more.
  const DataType input = plan_product(workload).type();
  const auto steps_of = [](const Contraction& product) {
    return count_steps(product.lhs_formula) + count_steps(product.rhs_formula);
  };
  const int scalings = 2 * std::max(steps_of(workload.product), steps_of(workload.product_at(1)));
  const double additions =
      static_cast<double>(k + 2 + scalings) * (input == DataType::F32 ? 0x1p-24 : 0x1p-23);
  double operands = input == DataType::TF32 ? 2 * 0x1p-10 : 0;
  // Each low part is truncated by 2^-21 of its number, their product of 2^-22 is left out, and the three
  // instructions of a short sum truncate more often than k counts.
  if (input == DataType::TF32X3) operands = 0x1p-19;
  // For every 16 products or more, an instruction truncates those, the sum so far and the new sum.
  const std::int64_t truncations = (std::min(promotion_depth, k) + 15) / 16 * 18;
  const double reduced = std::ldexp(static_cast<double>(truncations), -reduced_sum_bits(workload));
  constexpr double kSaysNothing = 64;
  return std::expm1(std::min(additions + operands + reduced, kSaysNothing));
}

double stored_error_bound(const Workload& workload, std::int64_t k, std::int64_t promotion_depth) {
  const bool is_exact = has_integer_sums(workload);
  double sum = is_exact ? 0 : sum_error_bound(workload, k, promotion_depth);
  for (const OperandPlan& operand : plan_product(workload).operands) {
    if (operand.is_rounded()) sum += std::ldexp(1 + sum, -format_of(operand.type).fraction_bits - 1);
  }
  const Format output = format_of(workload.tensors[kTensorC].type);
  if (output.is_integer() || (output.bits == 32 && !is_exact)) return sum;
  return sum + std::ldexp(1 + sum, -output.fraction_bits - 1);
}

}  // namespace tilewright::check
