#include "lower/passes.h"
#include "lower/pipeline/idle_warpgroups.h"
#include "lower/pipeline/lookahead.h"
#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

Body as_role(op::Role role, const Body& body, const Origin& origin) {
  return tile(op::Start{role}, origin) + body + tile(op::Finish{role}, origin);
}

/// Two consumer groups take alternate tiles. They also take turns at the pipelines: a wait on a phase's
/// parity cannot tell it from the phase two before.
Body take_turns(const TileKernel& kernel) {
  LoopChain chain = kernel.chain;
  const Threads& threads = kernel.threads;
  ChainLoop& tiles = chain[kernel.tile_loop];
  const For& walk = tiles.loop;
  const Origin origin = origin_of({kernel.nest().consumers.step});
  const Var turn = make_var("turn", {0, 1});
  const auto barrier = [&](const Expr& group, bool wait) {
    return statement(Barrier{kFirstTurnBarrier + group, 2 * threads.consumers, wait});
  };
  tiles.before =
      with_origin(when(less(walk.begin, walk.var), barrier(threads.group, true)), origin) + tiles.before;
  tiles.after =
      with_origin(when(less(walk.var + walk.step, walk.end), barrier(1 - threads.group, false)), origin) +
      tiles.after;

  Body skip;
  for (int i = 0; i < std::ssize(kernel.pipelines); ++i) {
    if (!kernel.pipelines[i].specialized) continue;
    Expr count = 1;
    for (int depth = kernel.tile_loop + 1; depth <= kernel.pipelines[i].depth; ++depth)
      count = count * max(chain[depth].loop.end - chain[depth].loop.begin, 0);
    skip += tile(op::Stage{op::Stage::Action::Skip, i, count}, origin);
  }
  const Body one_tile = assemble(chain, kernel.tile_loop);
  tiles.before = with_origin(
      when(equal(turn, threads.group), one_tile, skip) + statement(Assign{turn, turn ^ 1}), origin);
  tiles.after = {};
  chain.resize(kernel.tile_loop + 1);
  return statement(Let{.var = turn, .value = 0, .assignable = true}, origin) + assemble(chain);
}

/// Nothing may touch global memory before the kernel before has ended. Prefetching is safe, as L2 is
/// coherent.
Body await_predecessor(const TileKernel& kernel) {
  const Origin origin = origin_of({kernel.nest().overlap_launch_step});
  const bool has_sum_kernel = kernel.store().to != kernel.workload().result;
  Body release;
  if (kernel.overlaps_other_calls() || (kernel.overlaps_launch() && has_sum_kernel))
    release = statement(Sync{Sync::Kind::ReleaseSuccessor}, origin);
  if (!kernel.starts_early()) return release;
  Body prefetches;
  for (const CopyPipeline& pipeline : kernel.pipelines) {
    if (pipeline.kind != CopyPipeline::Kind::Tma || pipeline.depth == 0 || kernel.nest().prefetch == 0 ||
        kernel.nest().groups || kernel.views[pipeline.views.front()].for_epilogue)
      continue;
    const auto prefetch = [&](const Substitution& ahead) {
      Body body;
      for (const ViewId id : pipeline.views) {
        const View& view = kernel.views[id];
        const bool is_repacked = kernel.views[view.source].is_cache();
        if (!is_repacked)
          body += tile(op::Copy{id, view.source, op::Copy::Part::Prefetch, 0, ahead}, view.origin);
      }
      return body;
    };
    const Lookahead ahead(std::span(kernel.chain).subspan(1, pipeline.depth));
    const auto early = [&](const Expr& index) { return ahead.early(index, prefetch); };
    prefetches += ahead.start() + repeat("early", kernel.nest().prefetch, early, 1, 0);
  }
  return with_origin(when(equal(kernel.threads.thread, 0), prefetches) +
                         statement(Sync{Sync::Kind::AwaitPredecessor}) + release,
                     origin);
}

}  // namespace

Body split_roles(const TileKernel& kernel) {
  const Threads& threads = kernel.threads;
  const Origin origin = origin_of({kernel.specialize_step()});
  Body body =
      as_role(op::Role::Consumers,
              inside(threads.thread_loops,
                     threads.groups > 1 ? take_turns(kernel) : assemble(with_idle_warpgroups(kernel))),
              origin);
  if (threads.producers > 0) {
    const Body copies = when(producer_is_one_thread(kernel) ? leading_producer(kernel) : boolean(true),
                             assemble(kernel.producer_chain));
    body = with_origin(when(less(threads.block_warp, threads.producers / kWarpSize),
                            statement(Comment{"producer: keeps the slots full"}) +
                                as_role(op::Role::Producer, copies, origin),
                            statement(Comment{"consumers: multiply and store"}) + body),
                       origin);
  }
  // The ends are in global memory, and no tile is known without them.
  if (kernel.nest().groups) {
    return as_role(op::Role::Block,
                   kernel.declarations + await_predecessor(kernel) + kernel.opening +
                       inside(threads.block_loops, when(kernel.has_tiles, body)),
                   {});
  }
  return as_role(op::Role::Block,
                 kernel.declarations + inside(threads.block_loops, await_predecessor(kernel) + body), {});
}

}  // namespace tilewright::lowering
