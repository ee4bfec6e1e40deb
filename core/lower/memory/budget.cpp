#include "lower/memory/budget.h"

#include <algorithm>

#include "lower/select/select.h"

namespace tilewright::lowering {
namespace {

constexpr int kProducerRegisters = 40;
constexpr int kMostHandedRegisters = 240;

/// What wgmma's register operands take, with those of the batch in flight.
std::int64_t fragment_registers(const TileKernel& kernel) {
  std::int64_t bytes = 0;
  for (const View& view : kernel.views) {
    if (view.scope == Scope::Local && view.conversion)
      bytes += bytes_for(view.stages * view.slot_size(), view.type);
  }
  return bytes / 4 * (kernel.fragments_take_turns() ? 2 : 1);
}

}  // namespace

std::vector<SharedBuffer> shared_buffers(const TileKernel& kernel) {
  std::vector<SharedBuffer> all;
  const auto add = [&](const ir::Buffer& buffer, Phase phase, const ir::Origin& origin) {
    if (buffer && buffer->scope == Scope::Shared) all.push_back({buffer, phase, origin});
  };
  for (const CopyPipeline& pipeline : kernel.pipelines) {
    for (const ViewId id : pipeline.views) {
      const View& view = kernel.views[id];
      if (view.host != kNoView) continue;
      add(view.buffer, view.for_epilogue ? Phase::EpilogueInputs : Phase::Caches, view.origin);
    }
    add(pipeline.full, Phase::Always, pipeline.origin);
    add(pipeline.empty, Phase::Always, pipeline.origin);
  }
  if (const std::optional<RowTiles>& groups = kernel.nest().groups) {
    add(groups->table.first_rows, Phase::Always, {});
    add(groups->table.first_tiles, Phase::Always, {});
  }
  for (const ir::Stmt& stmt : kernel.chain[kernel.accumulators().depth].after) {
    if (const auto* threads = as_op<op::ReduceThreads>(stmt)) {
      add(threads->scratch.start.buffer, Phase::ThreadReduction, stmt->origin);
    } else if (const auto* cluster = as_op<op::ReduceCluster>(stmt)) {
      add(cluster->scratch.start.buffer, Phase::ClusterReduction, stmt->origin);
      add(cluster->mbarriers, Phase::Always, stmt->origin);
    } else if (const auto* fix_up = as_op<op::FixUp>(stmt)) {
      add(fix_up->is_last, Phase::Always, stmt->origin);
    } else if (const auto* store = as_op<op::Store>(stmt); store != nullptr && store->tile) {
      add(store->tile->start.buffer, Phase::Output, stmt->origin);
    }
  }
  return all;
}

bool phases_overlap(const TileKernel& kernel) { return !kernel.repeats(kernel.accumulators().depth); }

SharedLayout lay_out_shared(std::vector<SharedBuffer> buffers, bool overlap) {
  std::ranges::stable_sort(buffers, {}, [](const SharedBuffer& shared) {
    return std::pair(shared.phase, -shared.buffer->alignment);
  });
  SharedLayout layout;
  std::int64_t end = 0;
  Phase phase = Phase::Caches;
  for (const SharedBuffer& shared : buffers) {
    if (shared.phase != phase) end = shared.phase < Phase::EpilogueInputs && overlap ? 0 : layout.bytes;
    phase = shared.phase;
    layout.placements.push_back({shared.buffer, round_up(end, shared.buffer->alignment), shared.origin});
    end = layout.placements.back().offset + shared.bytes();
    layout.bytes = std::max(layout.bytes, end);
  }
  return layout;
}

SharedLayout lay_out_shared(const TileKernel& kernel) {
  return lay_out_shared(shared_buffers(kernel), phases_overlap(kernel));
}

std::int64_t blocks_wanted(const Context& context) {
  return std::max<std::int64_t>(context.nest().occupancy.value, 1);
}

std::int64_t shared_limit(const Context& context) {
  const Target& target = context.target();
  return std::min(target.shared_bytes_per_block,
                  (target.shared_bytes_per_sm / blocks_wanted(context)) - kReservedSharedBytesPerBlock);
}

std::int64_t accumulator_registers(const TileKernel& kernel) {
  std::int64_t count = 0;
  for (const View& view : kernel.views) {
    if (view.scope == Scope::Local && !view.is_cache()) count += view.slot_size();
  }
  return count;
}

int register_cap(const Threads& threads, std::int64_t blocks) {
  // Warps are dealt to four schedulers, each with a quarter of the registers.
  const std::int64_t warps = round_up(round_up(threads.in_block(), kWarpSize) / kWarpSize * blocks, 4);
  return static_cast<int>(
      std::min<std::int64_t>(kRegistersPerSm / (warps * kWarpSize) / 8 * 8, kMaxRegistersPerThread));
}

std::optional<HandOver> register_hand_over(const TileKernel& kernel) {
  const Threads& threads = kernel.threads;
  const int cap = register_cap(threads, blocks_wanted(kernel));
  // Registers change hands by whole warpgroups.
  if (threads.producers == 0 || kernel.product_threads() != kWarpgroupSize ||
      !producer_is_one_thread(kernel) ||
      accumulator_registers(kernel) + fragment_registers(kernel) + kComfortableSpareRegisters <= cap) {
    return std::nullopt;
  }
  const int pool = (cap / 8 * 8 * threads.in_block()) - (kProducerRegisters * threads.producers);
  const int each = std::min(pool / (threads.consumers * threads.groups) / 8 * 8, kMostHandedRegisters);
  return each > cap ? std::optional(HandOver{kProducerRegisters, each}) : std::nullopt;
}

}  // namespace tilewright::lowering
