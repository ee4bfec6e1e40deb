#include <algorithm>

#include "lower/passes.h"
#include "lower/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

using Kind = TileOp::Kind;

Body clear(const Lowering& state, ViewId id) {
  const Buffer& buffer = state.views[id].buffer;
  const Body zeros =
      repeat("i", buffer->count, [&](const Expr& i) { return just(Store{{buffer, i}, {real(0)}}); }, 1, 1024);
  return state.uses_wgmma() && id == state.accumulators ? zeros + just(PinRegisters{buffer}) : zeros;
}

Body shift(const View& view) {
  const std::int64_t size = slot_size(view);
  const int width = width_for(elements_in(16, view.type), size);
  const auto move = [&](const Expr& i) {
    return just(Move{{view.buffer, i}, {view.buffer, i + size}, width});
  };
  return repeat("i", (view.stages - 1) * size, move, width);
}

Body select_operation(Lowering& state, const TileOp& op, const Origin& origin) {
  switch (op.kind) {
    case Kind::Declare:
      return state.views[op.subject].scope == Scope::Local ? just(Alloc{state.views[op.subject].buffer})
                                                           : Body{};
    case Kind::Clear: return clear(state, op.subject);
    case Kind::Copy:
    case Kind::Fetch:
    case Kind::Prefetch:
    case Kind::Deposit: return select_copy(state, op);
    case Kind::Shift: return shift(state.views[op.subject]);
    case Kind::Product: return select_product(state);
    case Kind::SumRegisters: return select_register_sum(state);
    case Kind::SumThreads: return select_thread_sum(state, origin);
    case Kind::SumCluster: return select_cluster_sum(state, origin);
    case Kind::SumSegments: return select_segment_sum(state, origin);
    case Kind::Output: return select_output(state, origin);
    default: return select_ring(state, op);
  }
}

Body start_block(const Lowering& state) {
  Body body;
  if (!state.mbarriers.empty()) {
    Body initialise;
    for (const auto& [buffer, arrivals] : state.mbarriers) {
      initialise += repeat("slot", buffer->count,
                           [&](const Expr& slot) { return just(MbarrierInit{{buffer, slot}, arrivals}); });
    }
    if (state.target.has_tma) initialise += just(Sync{Sync::Kind::MbarrierInitFence});
    body += when(equal(state.threads.thread, 0), initialise) + just(Barrier{});
    if (state.signals_cluster) body += just(Sync{Sync::Kind::ClusterRelaxed});
  }
  // A kernel that starts early has time to spare for this.
  Body maps;
  for (int map = 0; state.kernel.overlaps_predecessor && map < std::ssize(state.plan.tensor_maps); ++map)
    maps += just(TmaPrefetch{map});
  return state.threads.block_ids + when(equal(state.threads.thread, 0), maps) + body;
}

Body start(const Lowering& state, Role role) {
  if (role == Role::Block) return start_block(state);
  const std::optional<HandOver> registers = register_hand_over(state);
  if (role == Role::Producer) {
    return (registers ? just(Sync{Sync::Kind::ShrinkRegisters, registers->producer}) : Body{}) +
           state.threads.producer_ids;
  }
  return (registers ? just(Sync{Sync::Kind::GrowRegisters, registers->consumer}) : Body{}) +
         state.threads.worker_ids + state.worker_start;
}

Body finish(const Lowering& state, Role role) {
  if (role == Role::Workers) return state.worker_end;
  if (role == Role::Producer) {
    if (producer_is_one_thread(state)) return {};
    return just(Sync{Sync::Kind::AsyncCommit}) + just(Sync{Sync::Kind::AsyncWait, 0});
  }
  if (!state.signals_cluster) return {};
  return just(Comment{"the blocks of a cluster end together"}) + just(Sync{Sync::Kind::ClusterRelaxed});
}

bool is_of_role(const TileOp& op) { return op.kind == Kind::Start || op.kind == Kind::Finish; }

}  // namespace

void select_instructions(Lowering& state) {
  Kernel& kernel = state.kernel;
  kernel.body = rewrite(kernel.body, [&](const Stmt& stmt) -> Body {
    const TileOp* op = as_tile(stmt);
    if (op == nullptr || is_of_role(*op)) return {stmt};
    return stamp(select_operation(state, *op, stmt->origin), stmt->origin);
  });
  // The roles come second: they set up what the operations have asked for.
  kernel.body = rewrite(kernel.body, [&](const Stmt& stmt) -> Body {
    if (const TileOp* op = as_tile(stmt)) {
      const auto role = static_cast<Role>(op->subject);
      return stamp(op->kind == Kind::Start ? start(state, role) : finish(state, role), stmt->origin);
    }
    const auto* loop = stmt->as<For>();
    if (loop == nullptr) return {stmt};
    const auto bound =
        std::ranges::find(state.bound, loop->var.get(), [](const auto& entry) { return entry.first.get(); });
    return bound == state.bound.end() ? Body{stmt}
                                      : just(Let{loop->var, bound->second}, stmt->origin) + loop->body;
  });
}

}  // namespace tilewright::lowering
