#include <algorithm>

#include "ir/node.h"
#include "lower/passes.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// Whether the loop at that depth adds to the same accumulators in each iteration.
bool adds_up(const TileKernel& kernel, int depth) {
  const LoopId id = kernel.chain[depth].origin.loop;
  return id != kNoLoop && kernel.loop(id).reducing() &&
         !kernel.accumulators().shape.dimensions.front().has(id);
}

/// The terms of k that one run of the body at that depth adds to an accumulator.
std::int64_t terms_within(const TileKernel& kernel, int depth) {
  std::int64_t terms = kernel.atom().depth();
  for (int inner = depth + 1; inner < std::ssize(kernel.chain); ++inner) {
    if (adds_up(kernel, inner))
      terms = saturating_multiply(terms, kernel.chain[inner].loop.var->range.max + 1);
  }
  return terms;
}

/// As far out as the limit allows, so that promotions are few. But inside any loop that would only make the
/// second accumulators larger.
int depth_to_promote_at(const TileKernel& kernel) {
  int depth = kernel.accumulators().depth;
  while (terms_within(kernel, depth) > kPromotionDepth) ++depth;
  while (terms_within(kernel, depth) > kernel.atom().depth() &&
         terms_within(kernel, depth + 1) == terms_within(kernel, depth))
    ++depth;
  return depth;
}

/// The first instruction can overwrite its accumulators, which spares clearing them, if it is sure to run.
bool can_overwrite(const TileKernel& kernel, int depth) {
  const auto always_runs = [](const ChainLoop& link) {
    return !link.loop.var.defined() || (link.loop.begin.is(0) && link.loop.end.constant());
  };
  return kernel.atom().is_asynchronous && kernel.tree().avoids_overruns(kAxes, kernel.values).is(1) &&
         std::all_of(kernel.chain.begin() + depth + 1, kernel.chain.end(), always_runs);
}

View accumulators_at(const TileKernel& kernel, int depth) {
  View view = kernel.accumulators();
  view.name = "part";
  view.depth = depth;
  for (int outer = 1; outer <= depth; ++outer) view.free[kernel.chain[outer].origin.loop] = false;
  Dimension partial_sums = view.shape.dimensions.front();
  std::erase_if(partial_sums.indices, [&](const TileIndex& index) { return !view.free[index.loop]; });
  view.shape = shape_of(kernel.nest(), kernel.tree(), view.axes, view.free);
  view.shape.dimensions.insert(view.shape.dimensions.begin(), std::move(partial_sums));
  for (Dimension& dimension : view.shape.dimensions)
    std::erase_if(dimension.indices,
                  [&](const TileIndex& index) { return kernel.in_instruction(index.loop); });
  return view;
}

}  // namespace

std::int64_t promotion_depth(const TileKernel& kernel) {
  if (!kernel.tensorized() || !kernel.atom().sum_bits) return 0;
  return std::min(terms_within(kernel, kernel.views[kernel.product().d].depth), kLargestSize);
}

TileKernel promote_accumulators(TileKernel kernel) {
  if (kernel.nest().fast_accumulation_step >= 0 || promotion_depth(kernel) <= kPromotionDepth) return kernel;
  const int depth = depth_to_promote_at(kernel);
  View view = accumulators_at(kernel, depth);
  const Origin origin = view.origin = kernel.new_operation({kernel.instruction().step});
  const ViewId part = kernel.add(std::move(view));

  Expr accumulate;
  ChainLoop& link = kernel.chain[depth];
  link.before += tile(op::Declare{part}, origin);
  if (can_overwrite(kernel, depth)) {
    Expr steps = 0;
    for (int inner = depth + 1; inner < std::ssize(kernel.chain); ++inner) {
      if (adds_up(kernel, inner)) steps = steps + kernel.chain[inner].loop.var;
    }
    accumulate = less(0, steps);
  } else {
    link.before += tile(op::Clear{part}, origin);
  }
  link.after = tile(op::Promote{kernel.product().d, part}, origin) + link.after;
  edit_op<op::Mma>(kernel.chain, [&](op::Mma& mma, const Origin&) {
    mma.d = part;
    mma.accumulate = accumulate;
  });
  return kernel;
}

}  // namespace tilewright::lowering
