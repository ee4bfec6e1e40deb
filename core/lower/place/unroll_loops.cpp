#include <algorithm>

#include "ir/node.h"
#include "lower/passes.h"
#include "lower/select/select.h"

namespace tilewright::lowering {
namespace {

/// A loop that indexes registers is unrolled unasked, or they would live in memory; but only up to this many
/// products.
constexpr std::int64_t kMostProductsUnasked = 4096;
constexpr std::int64_t kMostInstructionsUnasked = 256;
/// The fill of a pipeline or of a shared tile branches, and NVRTC takes minutes over some hundreds of them.
constexpr std::int64_t kMostFillsUnasked = 64;

bool indexes_registers(const TileKernel& kernel, LoopId id) {
  for (const View& view : kernel.views) {
    if (view.scope != Scope::Local || !may_fit_registers(view)) continue;
    for (const Dimension& dimension : view.shape.dimensions) {
      for (const TileIndex& index : dimension.indices) {
        const std::vector<LoopId> leaves = kernel.tree().leaves(index.loop);
        if (std::ranges::find(leaves, id) != leaves.end()) return true;
      }
    }
  }
  return false;
}

bool fills(const TileKernel& kernel, int depth, Scope scope) {
  return std::ranges::any_of(kernel.views, [&](const View& view) {
    return view.scope == scope && view.depth == depth && view.is_cache();
  });
}

}  // namespace

TileKernel unroll_loops(TileKernel kernel) {
  const std::int64_t unasked = kernel.tensorized() ? kMostInstructionsUnasked : kMostProductsUnasked;
  std::int64_t products = 1;
  std::int64_t branching_fills = 0;
  bool is_inner_nest = true;
  bool has_barriers = false;
  for (int i = static_cast<int>(kernel.chain.size()) - 2; i > 0; --i) {
    ChainLoop& link = kernel.chain[i];
    const LoopId id = link.origin.loop;
    const Loop& loop = kernel.loop(id);
    has_barriers = has_barriers || fills(kernel, i, Scope::Shared) || is_block(loop.binding);
    link.loop.unroll = has_barriers ? 1 : 0;
    const bool is_counted = link.loop.begin.is(0) && link.loop.step.is(1) && link.loop.end.constant();
    const std::int64_t unrolled = ir::saturating_multiply(products, link.loop.end->range.max);
    branching_fills += fills(kernel, i, Scope::Shared) || kernel.pipeline_at(id) != nullptr ? 1 : 0;
    const std::int64_t unrolled_fills = ir::saturating_multiply(branching_fills, link.loop.end->range.max);
    const bool is_small = unrolled <= unasked && unrolled_fills <= kMostFillsUnasked;
    is_inner_nest = is_inner_nest && is_counted;
    const bool automatic = is_inner_nest && unrolled <= kernel.nest().auto_unroll.value;
    // Between two barriers, the loops round instructions and register caches are short, and meant to be
    // straight code.
    const bool is_straight = is_inner_nest && !has_barriers && i > kernel.accumulators().depth + 1 &&
                             (kernel.tensorized() || fills(kernel, i, Scope::Local));
    if (loop.unroll_step >= 0 && loop.unroll > 0) {
      link.loop.unroll = loop.unroll;
    } else if (is_counted &&
               (loop.unroll_step >= 0 || automatic ||
                (is_small && (is_straight || loop.vectorize_step >= 0 || indexes_registers(kernel, id))))) {
      link.loop.unroll = ir::For::kFully;
      products = unrolled;
      branching_fills = unrolled_fills;
      if (automatic) link.origin.steps.push_back(kernel.nest().auto_unroll.step);
    }
    is_inner_nest = is_inner_nest && link.loop.unroll == ir::For::kFully;
  }
  return kernel;
}

}  // namespace tilewright::lowering
