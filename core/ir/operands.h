#pragma once

// Where each part of an operand's formula is applied, and in which type the operands meet. It follows from
// the workload alone, so every schedule of a problem and its check agree on it.

#include <array>
#include <optional>

#include "ir/workload.h"
#include "target/mma.h"

namespace tilewright {

struct OperandPlan {
  int tensor = kTensorA;
  DataType type = DataType::F32;  ///< As tensor cores take it.
  Formula formula;                ///< What they are given.
  bool is_converted = false;      ///< Whether that is anything but the stored bits.
  /// The factors that vary with k, but not within an instruction. They multiply its sums.
  std::optional<Formula> scale;

  /// The formula with its scale: what plain threads multiply.
  [[nodiscard]] Formula term() const;
  /// Whether converting it may lose bits of an f32.
  [[nodiscard]] bool is_rounded() const;
};

struct ProductPlan {
  std::array<OperandPlan, 2> operands;  ///< The left one, then the right.
  Formula epilogue;                     ///< The workload's formula, with the factors that do not vary with k.
  std::vector<ResultFormula> further_results;  ///< Likewise.
  std::optional<OperandPlan> twin;             ///< The second product's own operand,
  int twin_side = 1;                           ///< and which of `operands` it stands in for.

  /// The type by which the instruction is known.
  [[nodiscard]] DataType type() const { return operands[0].type; }
  [[nodiscard]] const OperandPlan& operand(int tensor) const {
    return twin && twin->tensor == tensor ? *twin : operands[operands[0].tensor == tensor ? 0 : 1];
  }
  [[nodiscard]] std::array<OperandPlan, 2> operands_of(int product) const;
  /// The two of A @ B, and the twin.
  [[nodiscard]] std::vector<OperandPlan> all_operands() const;
  /// C's epilogue, then the further results'.
  [[nodiscard]] std::vector<ResultFormula> results() const;
  /// Both operands' scales. If the second product has one, so has the first, if only a 1.
  [[nodiscard]] std::optional<Formula> scale(int product = 0) const;
  /// The tensors of both products' scales.
  [[nodiscard]] std::vector<int> tensors_in_scales() const;
  /// The further tensors that the main loop reads.
  [[nodiscard]] std::vector<int> scale_tensors() const;
  /// Of the whole sum.
  [[nodiscard]] DataType accumulator_type() const;
};

ProductPlan plan_product(const Workload& workload);

/// No 4-bit operand is larger once it is converted to an 8-bit type, in units of its last place.
inline constexpr int kLargestWidenedNibble = 16;

/// The instruction of that name that multiplies the operands, or null.
const MmaAtom* find_atom(std::string_view name, const ProductPlan& plan);

}  // namespace tilewright
