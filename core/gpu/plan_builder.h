#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "gpu/baseline_plan.h"
#include "gpu/elementwise.h"
#include "gpu/fusion.h"
#include "ir/call.h"

namespace tilewright::gpu {

/// How far a plan goes to suit cuBLAS.
enum class Copies : std::uint8_t {
  None,
  Rows,     ///< Tensors with misaligned rows get longer ones, and 8-bit operands get k contiguous.
  Sizes,    ///< The product itself is padded too, with zeros.
  Widened,  ///< Besides, FP8 operands become 16-bit ones.
};

/// Makes one plan of the baseline: its copies, its calls of cuBLAS, and the kernel that follows.
class PlanBuilder {
 public:
  using ExtraWork = std::tuple<std::size_t, std::size_t, bool, bool>;

  PlanBuilder(const Workload& workload, const ir::Arguments& arguments, bool fast_accumulation,
              Copies copies);

  /// All in one call of cuBLAS, as far as it has such a kernel.
  void fuse(const Fusion& fusion);

  /// The products, and then one kernel for the results' formulas, if there are any.
  void follow_with(const std::vector<ResultFormula>& results);

  /// Those of A and B, which are cuBLAS's right and left, and that of the twin.
  void scale_blocks(std::vector<int> scales);

  /// Plans with the same work around the product are the same, or nearly.
  [[nodiscard]] ExtraWork extra_work() const;

  /// An element-wise kernel cannot find a row's group, and stacked rows would part a group.
  [[nodiscard]] bool suits_groups() const;
  baseline::Plan finish(ElementwiseKernels& kernels) const;

 private:
  [[nodiscard]] Axis inner() const { return result_axes_.back(); }
  [[nodiscard]] Axis outer() const { return result_axes_[result_axes_.size() - 2]; }

  [[nodiscard]] Axis stack_axis() const;

  /// The parts of arrays have no buffers.
  [[nodiscard]] int buffer_of(int array) const;
  void note(const std::string& part);

  /// cuBLASLt's fast 8-bit kernels take only operands whose k is contiguous.
  [[nodiscard]] std::vector<Axis> operand_axes(int tensor) const;
  void pad_sizes();
  [[nodiscard]] bool suits(int index, DataType type, const std::vector<Axis>& axes) const;
  int temporary(DataType type, const std::vector<Axis>& axes) { return temporary(type, axes, sizes_); }

  int temporary(DataType type, const std::vector<Axis>& axes, const Sizes& extents);

  /// A new array of two halves with those extents. The halves are the next two arrays.
  int stack(DataType type, const std::vector<Axis>& axes, const Sizes& extents);

  /// A user keeps the two in one tensor, so stacking them is not timed, unless it converts what may change.
  int stacked_operands(int first, DataType type);

  /// One tensor of scales, or two stacked, in rows as long as cuBLASLt wants them.
  int copied_scales(const std::vector<int>& scales);
  [[nodiscard]] bool is_constant(const Formula& value) const;

  /// A new array that holds `value` before the product. `kind` names that work, if it is timed.
  int computed(const Formula& value, DataType type, const std::vector<Axis>& axes, const std::string& kind);
  int conformed(int tensor, DataType type, const std::vector<Axis>& axes);
  int operand(int tensor);

  /// The product of those tensors, as f32 along `axes`.
  int scale(const std::vector<int>& factors, const std::vector<Axis>& axes);
  void add_scales(const std::vector<int>& scales);

  /// `first` is the axis that is contiguous when the matrix is not transposed.
  [[nodiscard]] baseline::Matrix matrix(int index, Axis first) const;

  /// A call for each batch, or for each group that has rows.
  [[nodiscard]] baseline::Gemm in_parts(baseline::Gemm gemm) const;
  [[nodiscard]] std::vector<baseline::Gemm> gemms() const;

  const Workload& workload_;
  const std::vector<Axis>& result_axes_;
  Copies copies_;
  Sizes sizes_;                               ///< Of the product that cuBLAS computes.
  std::vector<std::int64_t> rows_of_groups_;  ///< Empty without groups.
  std::vector<float> scalars_;
  bool fast_accumulation_;
  std::vector<Array> arrays_;
  std::vector<Assignment> prepare_, before_, after_;
  int left_ = 0, right_ = 0, result_ = 0;
  std::optional<int> addend_;
  std::optional<DataType> input_;  ///< Of both operands, unless they are FP8.
  baseline::Gemm gemm_;            ///< So far, its epilogue.
  std::string kind_;
};

}  // namespace tilewright::gpu
