#include "gpu/cublas_modes.h"

#include <algorithm>
#include <array>
#include <span>

#include "gpu/fusion.h"
#include "ir/operands.h"

namespace tilewright::gpu {

DataType operand_type(const Workload& workload) {
  const ProductPlan plan = plan_product(workload);
  // A stack has one type, and neither kind of FP8 holds the other.
  if (plan.twin && plan.twin->type != plan.operands.at(plan.twin_side).type) return DataType::BF16;
  if (workload.is_plain_product()) return workload.input_type();
  const bool is_only_scaled =
      is_fp8(plan.type()) && std::ranges::none_of(plan.all_operands(), &OperandPlan::is_converted);
  return is_only_scaled || bits_of(plan.type()) >= 16 ? plan.type() : DataType::BF16;
}

std::optional<std::vector<int>> block_scales_of(const Workload& workload, const ir::Arguments& arguments) {
  // The scales of A's rows must lie as closely as those of one call.
  if (!is_fp8(operand_type(workload)) || !workload.tensors[workload.result].is_contiguous_along(Axis::N) ||
      workload.grouped())
    return std::nullopt;
  std::vector<int> scales;
  for (const OperandPlan& operand : plan_product(workload).all_operands()) {
    if (!operand.scale || operand.scale->kind != Formula::Kind::Tensor) return std::nullopt;
    const int index = scales.emplace_back(operand.scale->index);
    const Tensor& scale = workload.tensors[index];
    const bool is_left = workload.role_of(operand.tensor) == kTensorA;
    const int outer = scale.has(Axis::B) ? 1 : 0;
    if (scale.type != DataType::F32 || scale.strided ||
        !std::ranges::equal(std::span(scale.axes).subspan(outer),
                            is_left ? std::array{Axis::K, Axis::M} : std::array{Axis::N, Axis::K}) ||
        scale.blocks != Sizes{{1, 1, is_left ? 1 : kScaleBlock, kScaleBlock}} ||
        (is_left && arguments.strides[index][outer] % kScaleRowMultiple != 0))
      return std::nullopt;
  }
  return scales;
}

DataType product_type(const Workload& workload) {
  const DataType input = operand_type(workload);
  const DataType output = workload.tensors[workload.result].type;
  if (is_integer(input)) return workload.accumulator_type();
  if (!is_integer(output) && bits_of(output) >= (is_fp8(input) ? 16 : 32)) return stored_as(output);
  return is_fp8(input) ? DataType::BF16 : stored_as(input);
}

Enumerator arithmetic_of(DataType input) {
  if (is_integer(input)) return {"CUBLAS_COMPUTE_32I", 72};
  if (input == DataType::F32 || input == DataType::TF32X3) return {"CUBLAS_COMPUTE_32F_PEDANTIC", 69};
  return input == DataType::TF32 ? Enumerator{"CUBLAS_COMPUTE_32F_FAST_TF32", 77}
                                 : Enumerator{"CUBLAS_COMPUTE_32F", 68};
}

}  // namespace tilewright::gpu
