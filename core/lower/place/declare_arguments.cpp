#include <fmt/core.h>

#include <algorithm>

#include "lower/passes.h"

namespace tilewright::lowering {
namespace {

/// Integers add exactly, so k must be too short for any operands to overflow their sum.
void require_exact_sums(const Context& context, ir::Plan& plan) {
  const Workload& workload = context.workload();
  const DataType accumulator = workload.accumulator_type();
  if (!is_integer(accumulator)) return;
  const auto largest = [&](int tensor) {
    const Format format = format_of(workload.tensors[tensor].type);
    return std::max(format.most(), -format.least());
  };
  const std::int64_t most =
      format_of(accumulator).most() / (largest(workload.product.lhs) * largest(workload.product.rhs));
  const Expr holds = less(plan.sizes[Axis::K], most + 1);
  if (holds.is(1)) return;
  plan.requirements.push_back(
      {holds,
       fmt::format("a sum of {} products could overflow {} past k = {}; multiply parts of k apart, and add "
                   "the results",
                   name_of(workload.input_type()), name_of(accumulator), with_commas(most)),
       workload.sizes[Axis::K].span});
}

}  // namespace

TileKernel declare_arguments(const Context& context, ir::Plan& plan) {
  TileKernel kernel(context);
  plan.sizes = context.nest().sizes;
  for (const Tensor& tensor : context.workload().tensors) {
    ir::TensorArgument argument{
        .buffer = ir::make_buffer({tensor.name, Scope::Global, stored_as(tensor.type)}),
        .alignment = bytes_of(tensor.type)};
    for (std::size_t i = 0; tensor.strided && i + 1 < tensor.axes.size(); ++i) {
      argument.strides.push_back(
          ir::make_var(fmt::format("{}_stride_{}", tensor.name, name_of(tensor.axes[i])), {0, kLargestSize}));
    }
    const Expr row = tensor.axes.empty() ? Expr(1) : plan.sizes[tensor.axes.back()];
    kernel.add({.name = tensor.name,
                .tensor = static_cast<int>(plan.tensors.size()),
                .type = tensor.type,
                .axes = tensor.axes,
                .buffer = argument.buffer,
                .row_pitch = argument.strides.empty() ? row : argument.strides.back(),
                .strides = argument.strides});
    plan.tensors.push_back(std::move(argument));
  }
  for (const Scalar& scalar : context.workload().scalars)
    plan.scalars.push_back(ir::make_real_var(scalar.name));
  kernel.scalars = plan.scalars;
  require_exact_sums(context, plan);
  return kernel;
}

}  // namespace tilewright::lowering
