#include <fmt/core.h>

#include <algorithm>

#include "ir/packing.h"
#include "lower/passes.h"

namespace tilewright::lowering {
namespace {

/// Integers add exactly, so k must be too short for any operands to overflow their sum.
void require_exact_sums(const Context& context, ir::Plan& plan) {
  const Workload& workload = context.workload();
  const DataType accumulator = workload.accumulator_type();
  if (!is_integer(accumulator)) return;
  const auto largest = [&](int tensor) {
    const DataType type = workload.tensors[tensor].type;
    return is_packed(type) ? kLargestWidenedNibble
                           : std::max(format_of(type).most(), -format_of(type).least());
  };
  const auto largest_term = [&](const Contraction& product) {
    return largest(product.lhs) * largest(product.rhs);
  };
  const std::int64_t most = format_of(accumulator).most() /
                            std::max(largest_term(workload.product), largest_term(workload.product_at(1)));
  const Expr holds = less(plan.sizes[Axis::K], most + 1);
  if (holds.is(1)) return;
  plan.requirements.push_back(
      {holds,
       fmt::format("a sum of {} products could overflow {} past k = {}; multiply parts of k apart, and add "
                   "the results",
                   name_of(workload.input_type()), name_of(accumulator), with_commas(most)),
       workload.sizes[Axis::K].span});
}

void start_rows_on_bytes(View& tensor, Span span, ir::Plan& plan) {
  tensor.row_pitch = ir::round_up(tensor.row_pitch, 2);
  for (Expr& stride : tensor.strides) {
    plan.requirements.push_back(
        {equal(stride % 2, 0),
         fmt::format("each row of {} starts on a byte, so its strides must be even", tensor.name), span});
    stride = stride / 2 * 2;
  }
}

}  // namespace

TileKernel declare_arguments(const Context& context, ir::Plan& plan) {
  TileKernel kernel(context);
  plan.sizes = context.nest().sizes;
  const Workload& workload = context.workload();
  plan.reads_packed = context.nest().pack_constants_step >= 0 && has_packing(workload);
  for (int index = 0; index < std::ssize(workload.tensors); ++index) {
    const Tensor tensor = as_read(workload, index, plan.reads_packed);
    ir::TensorArgument argument{.buffer = buffer_of(tensor.name, Scope::Global, tensor.type),
                                .alignment = static_cast<int>(bytes_for(1, tensor.type))};
    for (std::size_t i = 0; tensor.strided && i + 1 < tensor.axes.size(); ++i) {
      argument.strides.push_back(
          ir::make_var(fmt::format("{}_stride_{}", tensor.name, name_of(tensor.axes[i])), {0, kLargestSize}));
    }
    View view{.name = tensor.name,
              .tensor = index,
              .type = tensor.type,
              .axes = tensor.axes,
              .buffer = argument.buffer,
              .strides = argument.strides};
    view.row_pitch = tensor.axes.empty() ? Expr(1) : extent_of(context, view, tensor.axes.back());
    if (const std::optional<Packing> packing =
            plan.reads_packed ? packing_of(workload, index) : std::nullopt) {
      view.row_pitch = packing->pitch(view.row_pitch);
      view.interleaved = packing->is_interleaved();
      view.origin = origin_of({context.nest().pack_constants_step});
    } else if (is_packed(tensor.type)) {
      start_rows_on_bytes(view, tensor.span, plan);
    }
    if (!view.strides.empty()) view.row_pitch = view.strides.back();
    kernel.add(std::move(view));
    plan.tensors.push_back(std::move(argument));
  }
  for (const Scalar& scalar : context.workload().scalars)
    plan.scalars.push_back(ir::make_real_var(scalar.name));
  kernel.scalars = plan.scalars;
  require_exact_sums(context, plan);
  return kernel;
}

}  // namespace tilewright::lowering
