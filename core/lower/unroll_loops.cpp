#include <algorithm>

#include "ir/node.h"
#include "lower/passes.h"
#include "lower/select.h"

namespace tilewright::lowering {
namespace {

/// A loop that indexes registers is unrolled unasked, or they would live in memory; but only up to this many
/// products.
constexpr std::int64_t kMostProductsUnasked = 4096;
constexpr std::int64_t kMostInstructionsUnasked = 256;
/// The fill of a ring or of a shared tile branches, and NVRTC takes minutes over some hundreds of them.
constexpr std::int64_t kMostFillsUnasked = 64;

bool indexes_registers(const Lowering& state, LoopId id) {
  for (const View& view : state.views) {
    if (view.scope != Scope::Local || !may_fit_registers(view)) continue;
    for (const Dimension& dimension : view.shape.dimensions) {
      for (const Digit& digit : dimension.digits) {
        const std::vector<LoopId> leaves = state.tree.leaves(digit.loop);
        if (std::ranges::find(leaves, id) != leaves.end()) return true;
      }
    }
  }
  return false;
}

bool fills(const Lowering& state, int level, Scope scope) {
  return std::ranges::any_of(state.views, [&](const View& view) {
    return view.scope == scope && view.level == level && view.source != kNoView;
  });
}

}  // namespace

void unroll_loops(Lowering& state) {
  const std::int64_t unasked = state.tensorized() ? kMostInstructionsUnasked : kMostProductsUnasked;
  std::int64_t products = 1;
  std::int64_t branching_fills = 0;
  bool is_inner_nest = true;
  bool has_barriers = false;
  for (int i = static_cast<int>(state.spine.size()) - 2; i > 0; --i) {
    Level& level = state.spine[i];
    const LoopId id = level.origin.loop;
    const Loop& loop = state.loop(id);
    has_barriers = has_barriers || fills(state, i, Scope::Shared) || is_block(loop.binding);
    level.loop.unroll = has_barriers ? 1 : 0;
    const bool is_counted = level.loop.begin.is(0) && level.loop.step.is(1) && level.loop.end.constant();
    const std::int64_t unrolled = ir::saturating_multiply(products, level.loop.end->range.max);
    branching_fills += fills(state, i, Scope::Shared) || state.pipeline_at(id) != nullptr ? 1 : 0;
    const std::int64_t unrolled_fills = ir::saturating_multiply(branching_fills, level.loop.end->range.max);
    const bool is_small = unrolled <= unasked && unrolled_fills <= kMostFillsUnasked;
    is_inner_nest = is_inner_nest && is_counted;
    const bool automatic = is_inner_nest && unrolled <= state.nest.auto_unroll.value;
    // Between two barriers, the loops round instructions and register caches are short, and meant to be
    // straight code.
    const bool is_straight = is_inner_nest && !has_barriers &&
                             i > state.views[state.accumulators].level + 1 &&
                             (state.tensorized() || fills(state, i, Scope::Local));
    if (loop.unroll_step >= 0 && loop.unroll > 0) {
      level.loop.unroll = loop.unroll;
    } else if (is_counted &&
               (loop.unroll_step >= 0 || automatic ||
                (is_small && (is_straight || loop.vectorize_step >= 0 || indexes_registers(state, id))))) {
      level.loop.unroll = ir::For::kFully;
      products = unrolled;
      branching_fills = unrolled_fills;
      if (automatic) level.origin.steps.push_back(state.nest.auto_unroll.step);
    }
    is_inner_nest = is_inner_nest && level.loop.unroll == ir::For::kFully;
  }
}

}  // namespace tilewright::lowering
