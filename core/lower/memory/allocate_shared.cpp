#include <algorithm>
#include <limits>

#include "lower/memory/budget.h"
#include "lower/memory/reductions.h"
#include "lower/passes.h"
#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr int kLargestAlignment = 1024;
constexpr int kMostBlocksWorthRoom = 6;

/// The bytes that one more phase may take, and those of them that cost no occupancy.
struct Room {
  std::int64_t most = 0;
  std::int64_t free = 0;
};

Room room_beside(const TileKernel& kernel) {
  const std::int64_t taken = lay_out_shared(kernel).bytes;
  // Mbarriers and flags come last, and the next buffer may need aligning.
  const std::int64_t limit = shared_limit(kernel) - kLargestAlignment;
  // Shared memory is free up to the share of each of the blocks that registers leave room for.
  const std::int64_t registers = accumulator_registers(kernel) + kComfortableSpareRegisters;
  const std::int64_t blocks = std::clamp<std::int64_t>(
      kRegistersPerSm / (registers * kernel.threads.in_block()), 1, kMostBlocksWorthRoom);
  const std::int64_t share =
      (kernel.target().shared_bytes_per_sm / blocks) - kReservedSharedBytesPerBlock - kLargestAlignment;
  if (phases_overlap(kernel)) {
    std::int64_t kept = 0;
    for (const SharedBuffer& shared : shared_buffers(kernel))
      kept += shared.phase == Phase::EpilogueInputs ? round_up(shared.bytes(), kLargestAlignment) : 0;
    return {limit - kept, std::min(limit, std::max(taken, share)) - kept};
  }
  return {limit - taken, std::min(limit - taken, std::max(share - taken, share / 4))};
}

/// As many of the accumulators of `holders` threads as fit the free room, and `most_bytes`.
op::Scratch scratch_for(const TileKernel& kernel, const View& accumulators, int holders,
                        std::int64_t most_bytes) {
  const std::int64_t budget = elements_in(std::min(room_beside(kernel).free, most_bytes), accumulators.type);
  const std::int64_t threads = std::int64_t{holders} * kernel.threads.groups;
  const std::int64_t count = accumulators.reduced().slot_size();
  const int width = reduction_width(accumulators);
  std::int64_t span = count;
  while (span > width && (count % span != 0 || span * threads > budget)) span -= width;
  return {{make_buffer({"partial_sums", Scope::Shared, accumulators.type, span * threads}),
           kernel.threads.group * (span * holders)},
          span};
}

void allocate_output_tile(const TileKernel& kernel, op::Store& store) {
  const Threads& threads = kernel.threads;
  const View& result = kernel.views[store.to];
  op::OutputTile& tile = store.tile.value();
  const int teams_in_group = kernel.tensorized() ? threads.warps() : 1;
  const std::int64_t size = std::int64_t{threads.groups} * teams_in_group * tile.geometry.size;
  // Each result has a tile, and they share the room.
  std::int64_t bytes = 0;
  for (const int tensor : kernel.workload().tensors_like(kTensorC))
    bytes += size * bytes_of(kernel.views[tensor].type);
  const std::int64_t fitting = room_beside(kernel).most / bytes;
  // With a buffer for each piece, none waits for TMA to read another. That is free in the place of dead
  // caches.
  const bool one_each = phases_overlap(kernel) && tile.pieces() * bytes <= lay_out_shared(kernel).bytes &&
                        tile.pieces() <= fitting;
  const int in_turn = tile.pieces() % 2 == 0 && fitting >= 2 ? 2 : 1;
  if (store.how.via_tma) tile.buffers = one_each ? static_cast<int>(tile.pieces()) : in_turn;
  const Expr team = (threads.group * teams_in_group) + (kernel.tensorized() ? threads.warp : 0);
  tile.start = {make_buffer({result.name + "_shared", Scope::Shared, stored_as(result.type),
                             tile.buffers * size, tile.geometry.alignment}),
                team * (tile.buffers * tile.geometry.size)};
}

/// In the order in which they run, each in the room that the earlier ones leave.
TileKernel allocate_in_order(TileKernel kernel, std::int64_t most_scratch_bytes) {
  const Threads& threads = kernel.threads;
  edit_op<op::ReduceThreads>(kernel.chain, [&](op::ReduceThreads& reduce, const Origin&) {
    if (reduce.through_shared.empty()) return;
    reduce.scratch = scratch_for(kernel, kernel.views[reduce.view], threads.consumers, most_scratch_bytes);
  });
  edit_op<op::ReduceCluster>(kernel.chain, [&](op::ReduceCluster& reduce, const Origin&) {
    const int senders = (extent_of(reduce.blocks) - 1) * holders_owned_by(reduce, 0);
    reduce.scratch = scratch_for(kernel, kernel.views[reduce.view], senders, most_scratch_bytes);
    reduce.mbarriers = make_buffer({"met", Scope::Shared, DataType::Mbarrier,
                                    std::int64_t{op::ReduceCluster::kMbarriers} * threads.groups, 8});
    reduce.round = make_var("met_round", {0, 3});
  });
  edit_op<op::FixUp>(kernel.chain, [&](op::FixUp& fix_up, const Origin&) {
    fix_up.is_last =
        make_buffer({"arrived", Scope::Shared, DataType::I32, std::int64_t{2} * threads.groups, 4});
  });
  edit_op<op::Store>(kernel.chain, [&](op::Store& store, const Origin&) {
    if (store.tile) allocate_output_tile(kernel, store);
  });
  return kernel;
}

}  // namespace

TileKernel allocate_shared(const TileKernel& kernel) {
  // A reduction's scratch takes the room that is free. It gives way, by halves, to what follows and does not
  // fit.
  for (std::int64_t most = std::numeric_limits<std::int64_t>::max();;) {
    TileKernel allocated = allocate_in_order(kernel, most);
    std::int64_t scratch = 0;
    for (const SharedBuffer& shared : shared_buffers(allocated))
      scratch = std::max(scratch, shared.is_scratch() ? shared.bytes() : 0);
    const bool can_shrink = scratch > 0 && scratch <= most && !phases_overlap(kernel);
    if (!can_shrink || lay_out_shared(allocated).bytes <= shared_limit(kernel)) return allocated;
    most = scratch / 2;
  }
}

}  // namespace tilewright::lowering
