#include "lower/pipeline/idle_warpgroups.h"

#include <algorithm>

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// Whether all that a warpgroup owes the others, and its own next tile, is to free the slots of one loop.
bool can_sit_out_a_tile(const TileKernel& kernel) {
  if (!kernel.nest().groups || !kernel.multiplies_asynchronously() || kernel.tile_loop == 0 ||
      kernel.threads.groups > 1 || kernel.accumulators().depth != kernel.tile_loop ||
      kernel.pipelines.empty())
    return false;
  const auto is_simple = [&](const CopyPipeline& pipeline) {
    return pipeline.kind == CopyPipeline::Kind::Registers ||
           (pipeline.specialized && pipeline.depth == kernel.tile_loop + 1 &&
            !kernel.views[pipeline.views.front()].for_epilogue);
  };
  bool is_alone = std::ranges::all_of(kernel.pipelines, is_simple);
  // A copy before the first tile means that each tile starts on the next one's.
  visit(kernel.chain.front().before,
        [&](const Stmt& stmt) { is_alone = is_alone && as_op<op::Copy>(stmt) == nullptr; });
  visit(assemble(kernel.chain, kernel.tile_loop), [&](const Stmt& stmt) {
    is_alone = is_alone && stmt->as<Barrier>() == nullptr && as_op<op::ReduceThreads>(stmt) == nullptr &&
               as_op<op::ReduceCluster>(stmt) == nullptr && as_op<op::FixUp>(stmt) == nullptr;
  });
  return is_alone;
}

/// Undefined if every warpgroup starts on its tile's first row.
Expr has_rows(const TileKernel& kernel) {
  LoopValues first = kernel.values;
  bool starts_later = false;
  for (const LoopId id : kernel.nest().order) {
    const Loop& loop = kernel.loop(id);
    if (loop.binding == Binding::Warpgroup || loop.binding == Binding::Cluster) {
      starts_later = starts_later || (loop.axes[Axis::M] && !loop.extent.is(1));
    } else if (kernel.accumulators().free[id]) {
      first[id] = 0;
    }
  }
  return starts_later ? kernel.tree().within_edges(std::array{Axis::M}, first) : Expr{};
}

}  // namespace

LoopChain with_idle_warpgroups(const TileKernel& kernel) {
  LoopChain chain = kernel.chain;
  const Expr works = can_sit_out_a_tile(kernel) ? has_rows(kernel) : Expr{};
  if (!works.defined()) return chain;
  const For& steps = chain[kernel.tile_loop + 1].loop;
  For idle{make_var("idle_step", steps.var->range), steps.begin, steps.end, steps.step, {}, 1};
  for (int i = 0; i < std::ssize(kernel.pipelines); ++i) {
    if (!kernel.pipelines[i].specialized) continue;
    using Action = op::Stage::Action;
    const auto stage = [&](Action action) { return tile(op::Stage{action, i}, kernel.pipelines[i].origin); };
    // One lane frees the slot, so the others must have seen it full.
    idle.body += stage(Action::Wait) + statement(Sync{Sync::Kind::Warp}) + stage(Action::Release) +
                 stage(Action::AdvanceReader);
  }
  const Body sit_out = statement(Comment{"all its rows are padding"}) + statement(idle);
  const Body one_tile = assemble(chain, kernel.tile_loop);
  chain.resize(kernel.tile_loop + 1);
  chain.back().before = with_origin(when(works, one_tile, sit_out), origin_of({kernel.specialize_step()}));
  chain.back().after = {};
  return chain;
}

}  // namespace tilewright::lowering
