#include <fmt/core.h>

#include "lower/passes.h"

namespace tilewright::lowering {

void declare_arguments(Lowering& state) {
  const Workload& workload = state.schedule.workload;
  state.plan.sizes = state.nest.sizes;
  state.kernel.overlaps_predecessor = state.nest.overlap_launch_step >= 0 && state.target.has_tma;
  for (const Tensor& tensor : workload.tensors) {
    ir::TensorArgument argument{
        .buffer = ir::make_buffer({tensor.name, Scope::Global, stored_as(tensor.type)}),
        .alignment = bytes_of(tensor.type)};
    for (std::size_t i = 0; tensor.strided && i + 1 < tensor.axes.size(); ++i) {
      argument.strides.push_back(
          ir::make_var(fmt::format("{}_stride_{}", tensor.name, name_of(tensor.axes[i])), {0, kLargestSize}));
    }
    const Expr row = tensor.axes.empty() ? Expr(1) : state.nest.sizes[tensor.axes.back()];
    state.add({.name = tensor.name,
               .type = tensor.type,
               .axes = tensor.axes,
               .buffer = argument.buffer,
               .row_pitch = argument.strides.empty() ? row : argument.strides.back(),
               .strides = argument.strides});
    state.plan.tensors.push_back(std::move(argument));
  }
  for (const Scalar& scalar : workload.scalars) state.plan.scalars.push_back(ir::make_real_var(scalar.name));

  if (state.nest.persistence && state.nest.persistence->streamed != kNoLoop) {
    state.arrivals = state.add_scratch("arrivals", DataType::I32, kMostStreamBlocks);
    state.plan.zeroed_bytes = kMostStreamBlocks * bytes_of(DataType::I32);
  }
}

}  // namespace tilewright::lowering
