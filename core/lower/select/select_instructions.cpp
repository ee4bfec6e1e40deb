#include <algorithm>
#include <ranges>

#include "lower/memory/budget.h"
#include "lower/passes.h"
#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

Body select_op(const TileKernel& kernel, const op::Declare& declare) {
  const View& view = kernel.views[declare.view];
  return view.scope == Scope::Local ? statement(Alloc{view.buffer}) : Body{};
}

Body select_op(const TileKernel& kernel, const op::Clear& clear) {
  const Buffer& buffer = kernel.views[clear.view].buffer;
  const Expr value = buffer->element == DataType::I32 ? zero(buffer->element) : real(0);
  const Body zeros = repeat(
      "i", buffer->count, [&](const Expr& i) { return statement(Store{{buffer, i}, {value}}); }, 1, 1024);
  const bool is_lent = kernel.multiplies_asynchronously() && clear.view == kernel.product().d;
  return is_lent ? zeros + statement(PinRegisters{buffer}) : zeros;
}

Body select_op(const TileKernel& kernel, const op::Shift& shift) {
  const View& view = kernel.views[shift.view];
  const std::int64_t size = view.slot_size();
  const int width = width_for(elements_in(kWidestAccess, view.type), size);
  const auto move = [&](const Expr& i) {
    return statement(Move{{view.buffer, i}, {view.buffer, i + size}, width});
  };
  return repeat("i", (view.stages - 1) * size, move, width);
}

/// The statement of the cluster's reduction if that goes through mbarriers, else null.
const Stmt* reduction_by_mbarriers(const TileKernel& kernel) {
  const Stmt* stmt = find_statement<op::ReduceCluster>(kernel.chain);
  return stmt != nullptr && as_op<op::ReduceCluster>(*stmt)->mbarriers ? stmt : nullptr;
}

/// Whether blocks arrive at each other's mbarriers.
bool signals_cluster(const TileKernel& kernel) {
  const auto is_multicast = [&](const CopyPipeline& pipeline) {
    return multicast_writers(kernel, pipeline) > 0;
  };
  return reduction_by_mbarriers(kernel) != nullptr || std::ranges::any_of(kernel.pipelines, is_multicast);
}

Body prefetch_tensor_maps(const TileKernel& kernel) {
  Body body;
  for (const View& view : kernel.views) {
    if (view.boxes) body += statement(TmaPrefetch{view.boxes->map});
  }
  const op::Store& store = kernel.store();
  return store.tile && store.how.via_tma ? body + statement(TmaPrefetch{store.tile->map}) : body;
}

Body start_block(const TileKernel& kernel) {
  const Expr is_first = equal(kernel.threads.thread, 0);
  Body body = kernel.threads.block_ids;
  // A kernel that starts early has time to spare for this.
  if (kernel.overlaps_launch()) body += when(is_first, prefetch_tensor_maps(kernel));

  Body initialise;
  for (const CopyPipeline& pipeline : std::views::reverse(kernel.pipelines))
    initialise += initialise_mbarriers(kernel, pipeline);
  if (const Stmt* reduce = reduction_by_mbarriers(kernel))
    initialise += initialise_mbarriers(as_op<op::ReduceCluster>(*reduce)->mbarriers, kernel.threads.cluster);
  if (initialise.empty()) return body;
  if (kernel.target().has_tma) initialise += statement(Sync{Sync::Kind::MbarrierInitFence});
  body += when(is_first, initialise) + statement(Barrier{});
  return signals_cluster(kernel) ? body + statement(Sync{Sync::Kind::ClusterRelaxed}) : body;
}

Body select_op(const TileKernel& kernel, const op::Start& start) {
  if (start.role == op::Role::Block) return start_block(kernel);
  const std::optional<HandOver> registers = register_hand_over(kernel);
  if (start.role == op::Role::Producer) {
    return (registers ? statement(Sync{Sync::Kind::ShrinkRegisters, registers->producer}) : Body{}) +
           kernel.threads.producer_ids;
  }
  Body body = (registers ? statement(Sync{Sync::Kind::GrowRegisters, registers->consumer}) : Body{}) +
              kernel.threads.consumer_ids;
  if (const Stmt* reduce = reduction_by_mbarriers(kernel))
    body += statement(Let{.var = as_op<op::ReduceCluster>(*reduce)->phase, .value = 0, .assignable = true},
                      (*reduce)->origin);
  return body;
}

Body select_op(const TileKernel& kernel, const op::Finish& finish) {
  if (finish.role == op::Role::Consumers)
    return with_origin(await_stores(kernel, kernel.store()),
                       (*find_statement<op::Store>(kernel.chain))->origin);
  if (finish.role == op::Role::Producer) {
    if (producer_is_one_thread(kernel)) return {};
    return statement(Sync{Sync::Kind::AsyncCommit}) + statement(Sync{Sync::Kind::AsyncWait, 0});
  }
  if (!signals_cluster(kernel)) return {};
  return statement(Comment{"the blocks of a cluster end together"}) +
         statement(Sync{Sync::Kind::ClusterRelaxed});
}

}  // namespace

Body select_instructions(const TileKernel& kernel, const Body& body) {
  const Substitution& bound = kernel.threads.bound;
  return rewrite(body, [&](const Stmt& stmt) -> Body {
    if (const op::Any* any = as_tile(stmt))
      return with_origin(std::visit([&](const auto& one) { return select_op(kernel, one); }, *any),
                         stmt->origin);
    const auto* loop = stmt->as<For>();
    if (loop == nullptr) return {stmt};
    const auto index =
        std::ranges::find(bound, loop->var.get(), [](const auto& entry) { return entry.first.get(); });
    return index == bound.end() ? Body{stmt}
                                : statement(Let{loop->var, index->second}, stmt->origin) + loop->body;
  });
}

}  // namespace tilewright::lowering
