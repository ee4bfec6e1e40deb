#include "tile/kernel.h"

#include <algorithm>

#include "ir/call.h"

namespace tilewright::lowering {

std::array<ViewId, 2> TileKernel::operands_of(int index) const {
  const op::Mma& mma = product();
  std::array both{mma.lhs, mma.rhs};
  if (index > 0) both.at(product_plan().twin_side) = mma.twin;
  return both;
}

const View& TileKernel::operand(int tensor) const {
  const op::Mma& mma = product();
  if (tensor == workload().twin()) return views[mma.twin];
  return views[views[mma.lhs].tensor == tensor ? mma.lhs : mma.rhs];
}

const View& TileKernel::epilogue_input(int tensor) const {
  const auto staged = std::ranges::find_if(
      views, [&](const View& view) { return view.for_epilogue && view.tensor == tensor; });
  return staged != views.end() ? *staged : views[tensor];
}

bool TileKernel::starts_early() const {
  return overlaps_other_calls() ||
         (overlaps_launch() && std::ranges::count(nest().caches, Scope::Global, &Cache::scope) > 0);
}

bool TileKernel::read_by_descriptor(ViewId id) const {
  const op::Mma& mma = product();
  const bool is_read = std::ranges::any_of(std::array{mma.lhs, mma.rhs, mma.twin}, [&](ViewId operand) {
    return operand != kNoView && (id == operand || id == views[operand].low);
  });
  return mma.atom != nullptr && views[id].scope == Scope::Shared && is_read;
}

bool TileKernel::repeats(int depth) const {
  return std::any_of(chain.begin() + 1, chain.begin() + depth + 1,
                     [](const ChainLoop& outer) { return outer.loop.end->range.max > 1; });
}

std::int64_t TileKernel::at_sample(const Expr& expr) const {
  ir::Bindings sample;
  for (const Axis axis : kAxes) {
    const Expr& size = nest().sizes[axis];
    sample.emplace_back(size, std::max(workload().sizes[axis].value, size->range.min));
  }
  const ir::Arguments arguments = ir::sample_arguments(workload(), workload().sample_sizes());
  for (std::size_t tensor = 0; tensor < workload().tensors.size(); ++tensor) {
    for (std::size_t axis = 0; const Expr& stride : views[tensor].strides) {
      const std::int64_t value = arguments.strides[tensor][axis++];
      visit(stride, [&](const Expr& node) {
        if (node->op == ir::Op::Var) sample.emplace_back(node, value);
      });
    }
  }
  return evaluate(nest().groups ? nest().groups->table.at_most(expr) : expr, sample);
}

PerAxis<Expr> element_indices(const Context& context, const View& tensor, const LoopValues& values) {
  PerAxis<Expr> indices = context.tree().indices(tensor.axes, values);
  for (const Axis axis : tensor.axes)
    indices[axis] = indices[axis] / context.workload().tensors[tensor.tensor].blocks[axis];
  return indices;
}

Expr extent_of(const Context& context, const View& tensor, Axis axis) {
  const Expr& size = context.nest().sizes[axis];
  if (tensor.interleaved && axis == Axis::K)
    return ir::round_up(size, elements_in(kWidestAccess, tensor.type));
  return ceil_div(size, context.workload().tensors[tensor.tensor].blocks[axis]);
}

IterationPoint TileKernel::point_of(const op::Copy& copy) const {
  IterationPoint point{values};
  for (Expr& value : point.values) {
    if (value.defined()) value = substitute(value, copy.ahead);
  }
  return point;
}

ViewId TileKernel::add(View view) {
  views.push_back(std::move(view));
  return static_cast<ViewId>(views.size()) - 1;
}

ir::Origin TileKernel::new_operation(const std::vector<int>& steps) {
  ir::Origin origin = origin_of(steps);
  origin.operation = operations_++;
  return origin;
}

}  // namespace tilewright::lowering
