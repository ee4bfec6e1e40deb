#include <fmt/core.h>

#include <algorithm>

#include "lower/passes.h"
#include "lower/select.h"

namespace tilewright::lowering {
namespace {

/// What a thread needs beside its accumulators: ptxas cannot assemble a wgmma with less, and is cramped below
/// the second.
constexpr int kFewestSpareRegisters = 26;
constexpr int kComfortableSpareRegisters = 48;
constexpr int kProducerRegisters = 40;
constexpr int kMostHandedRegisters = 240;
constexpr int kLargestAlignment = 1024;
constexpr int kMostBlocksWorthRoom = 6;

std::int64_t size_of(const SharedBuffer& shared) {
  return shared.buffer->count * bytes_of(shared.buffer->element);
}

std::int64_t blocks_wanted(const Lowering& state) {
  return std::max<std::int64_t>(state.nest.occupancy.value, 1);
}

std::int64_t shared_limit(const Lowering& state) {
  const Target& target = state.target;
  return std::min(target.shared_bytes_per_block,
                  (target.shared_bytes_per_sm / blocks_wanted(state)) - kReservedSharedBytesPerBlock);
}

bool phases_overlap(const Lowering& state) { return !state.repeats(state.views[state.accumulators].level); }

/// The registers that launch bounds leave each thread of that many blocks. Warps are dealt to four
/// schedulers, each with a quarter.
int register_cap(const Lowering& state, std::int64_t blocks) {
  const std::int64_t warps = round_up(round_up(state.kernel.threads(), kWarpSize) / kWarpSize * blocks, 4);
  return static_cast<int>(
      std::min<std::int64_t>(kRegistersPerSm / (warps * kWarpSize) / 8 * 8, kMaxRegistersPerThread));
}

int register_cap(const Lowering& state) { return register_cap(state, blocks_wanted(state)); }

/// Without which a thread's wgmma cannot be assembled; 0 for any other product.
int fewest_registers(const Lowering& state) {
  if (!state.uses_wgmma()) return 0;
  return state.views[state.accumulators].fragment + kFewestSpareRegisters +
         (state.views[state.operands[state.row_operand()]].scope == Scope::Local ? 4 : 0);
}

/// Places the buffers, and returns the bytes that they take. `fewer` is how many slots to leave out of
/// `ring`'s level.
std::int64_t place(const Lowering& state, std::vector<ir::SharedPlacement>& placed,
                   const Ring* ring = nullptr, int fewer = 0) {
  std::vector<SharedBuffer> buffers = state.shared;
  std::ranges::stable_sort(buffers, {}, [](const SharedBuffer& shared) {
    return std::pair(shared.phase, -shared.buffer->alignment);
  });
  std::int64_t total = 0;
  std::int64_t end = 0;
  Phase phase = Phase::Caches;
  for (const SharedBuffer& shared : buffers) {
    if (shared.phase != phase) end = shared.phase != Phase::Always && phases_overlap(state) ? 0 : total;
    phase = shared.phase;
    placed.push_back({shared.buffer, round_up(end, shared.buffer->alignment), shared.origin});
    const bool shrinks =
        ring != nullptr && std::ranges::any_of(state.views, [&](const View& view) {
          return view.buffer == shared.buffer && view.level == ring->level && view.stages == ring->stages;
        });
    end = placed.back().offset +
          (shrinks ? size_of(shared) / ring->stages * (ring->stages - fewer) : size_of(shared));
    total = std::max(total, end);
  }
  return total;
}

bool is_scratch(const SharedBuffer& shared) {
  return shared.phase == Phase::ThreadSum || shared.phase == Phase::ClusterSum;
}

std::string limit_text(const Lowering& state) {
  const std::string limit = with_commas(shared_limit(state));
  if (blocks_wanted(state) == 1) return fmt::format("the {} B of {}", limit, state.target.name);
  return fmt::format("the {} B that each of {} blocks has on {}", limit, blocks_wanted(state),
                     state.target.name);
}

/// The largest buffer that the user can make smaller, or null.
const SharedBuffer* blame_shared_memory(const Lowering& state) {
  const SharedBuffer* largest = nullptr;
  for (const SharedBuffer& shared : state.shared) {
    if (is_scratch(shared) || shared.phase == Phase::Always) continue;
    if (largest == nullptr || size_of(shared) > size_of(*largest)) largest = &shared;
  }
  return largest;
}

[[noreturn]] void refuse_shared_memory(const Lowering& state) {
  std::string parts;
  std::int64_t tiles = 0;
  const SharedBuffer* largest = &state.shared.front();
  for (const SharedBuffer& shared : state.shared) {
    largest = size_of(shared) > size_of(*largest) ? &shared : largest;
  }
  for (const SharedBuffer& shared : state.shared) {
    if (shared.phase == Phase::Always || (phases_overlap(state) && shared.phase != largest->phase)) continue;
    parts +=
        fmt::format("{}{} {}", parts.empty() ? "" : ", ", shared.buffer->name, with_commas(size_of(shared)));
    tiles += size_of(shared);
  }
  // Barriers and alignment are worth a mention only where they tip the balance.
  if (tiles <= shared_limit(state)) {
    parts += fmt::format(", barriers and alignment {}", with_commas(state.kernel.shared_bytes - tiles));
    tiles = state.kernel.shared_bytes;
  }
  const std::string need =
      fmt::format("{} B of shared memory ({}), over {}", with_commas(tiles), parts, limit_text(state));

  for (const Ring& ring : state.rings) {
    const Pipeline* pipeline = state.pipeline_at(state.views[ring.views.front()].cache.at);
    for (int fewer = 1; fewer < ring.stages && pipeline != nullptr; ++fewer) {
      std::vector<ir::SharedPlacement> placed;
      if (place(state, placed, &ring, fewer) > shared_limit(state)) continue;
      const std::string stages = std::to_string(ring.stages - fewer);
      throw Refusal({{state.span_of(pipeline->step),
                      fmt::format("{} stages need {}; try {}", ring.stages, need, stages),
                      Severity::Error,
                      {{fmt::format("Use {} stages", stages), pipeline->stages_span, stages}}}});
    }
  }
  // The scratch has a place for each thread, and too many have been objected to already.
  if (is_scratch(*largest) && state.kernel.threads() > kMaxThreadsPerBlock) throw Refusal(state.errors);
  if (is_scratch(*largest)) largest = phases_overlap(state) ? nullptr : blame_shared_memory(state);
  if (largest == nullptr) {
    state.refuse(state.nest.occupancy.step, fmt::format("a block needs {}; ask for fewer blocks", need));
  }
  const bool is_output = largest->phase == Phase::Output;
  state.refuse(
      largest->origin.steps.empty() ? -1 : (is_output ? state.output.step : largest->origin.steps.front()),
      fmt::format("a block needs {}; {}", need,
                  is_output ? "send fewer columns at a time with chunk=N, or use cache_write(C, local)"
                            : fmt::format("make the tile smaller, or place {} at an inner loop",
                                          largest->buffer->name)));
}

/// The most blocks that threads, registers and shared memory all leave room for, or 1.
std::int64_t most_blocks(const Lowering& state) {
  const Target& target = state.target;
  auto blocks = std::min<std::int64_t>(
      {target.threads_per_sm / round_up(state.kernel.threads(), kWarpSize), target.blocks_per_sm,
       target.shared_bytes_per_sm / (state.kernel.shared_bytes + kReservedSharedBytesPerBlock)});
  while (blocks > 1 && register_cap(state, blocks) < fewest_registers(state)) --blocks;
  return std::max<std::int64_t>(blocks, 1);
}

void check_occupancy(const Lowering& state) {
  const Target& target = state.target;
  const std::int64_t threads = round_up(state.kernel.threads(), kWarpSize);
  const std::int64_t blocks = blocks_wanted(state);
  if (blocks == 1 || blocks <= std::min<std::int64_t>(target.threads_per_sm / threads, target.blocks_per_sm))
    return;
  state.refuse(
      state.nest.occupancy.step,
      fmt::format(
          "a multiprocessor of {} holds {} threads in at most {} blocks, so not {} blocks of {}; try {}",
          target.name, target.threads_per_sm, target.blocks_per_sm, blocks, threads, most_blocks(state)));
}

void check_registers(Lowering& state) {
  // Too many threads have been objected to already.
  if (fewest_registers(state) <= register_cap(state) || state.kernel.threads() > kMaxThreadsPerBlock) return;
  const bool is_crowded = blocks_wanted(state) > 1 && fewest_registers(state) <= register_cap(state, 1);
  state.object(
      is_crowded ? state.nest.occupancy.step : state.instruction().step,
      fmt::format(
          "a wgmma {} wide needs {} registers a thread, and {} threads on a multiprocessor have {} each; "
          "make {} narrower, or {}",
          state.views[state.accumulators].fragment * 2, fewest_registers(state),
          state.kernel.threads() * blocks_wanted(state), register_cap(state),
          state.loop(state.instruction().columns).name,
          is_crowded ? fmt::format("try occupancy({})", most_blocks(state)) : "use fewer threads"));
}

}  // namespace

Room shared_room(const Lowering& state) {
  std::vector<ir::SharedPlacement> placed;
  const std::int64_t taken = place(state, placed);
  // Mbarriers and flags come last, and the next buffer may need aligning.
  const std::int64_t limit = shared_limit(state) - kLargestAlignment;
  // Shared memory is free up to the share of each of the blocks that registers leave room for.
  const std::int64_t registers = state.views[state.accumulators].buffer->count + kComfortableSpareRegisters;
  const std::int64_t blocks = std::clamp<std::int64_t>(kRegistersPerSm / (registers * state.kernel.threads()),
                                                       1, kMostBlocksWorthRoom);
  const std::int64_t share =
      (state.target.shared_bytes_per_sm / blocks) - kReservedSharedBytesPerBlock - kLargestAlignment;
  if (phases_overlap(state)) return {limit, std::min(limit, std::max(taken, share))};
  return {limit - taken, std::min(limit - taken, std::max(share - taken, share / 4))};
}

std::optional<HandOver> register_hand_over(const Lowering& state) {
  const Threads& threads = state.threads;
  const int consumers = threads.workers * threads.sets;
  const int cap = register_cap(state);
  if (threads.producers == 0 || !state.uses_wgmma() || !producer_is_one_thread(state) ||
      state.views[state.accumulators].buffer->count + kComfortableSpareRegisters <= cap) {
    return std::nullopt;
  }
  const int pool = (cap / 8 * 8 * state.kernel.threads()) - (kProducerRegisters * threads.producers);
  const int each = std::min(pool / consumers / 8 * 8, kMostHandedRegisters);
  return each > cap ? std::optional(HandOver{kProducerRegisters, each}) : std::nullopt;
}

void limit_scratch(Lowering& state) {
  const auto shares_a_sum = [&](const std::vector<Place>& places) {
    return std::ranges::any_of(places, [&](const Place& place) { return state.loop(place.loop).reducing(); });
  };
  const int sums =
      (shares_a_sum(state.threads.places) ? 1 : 0) + (shares_a_sum(state.threads.cluster_places) ? 1 : 0);
  const bool is_followed = sums == 2 || (sums == 1 && state.output.scope == Scope::Shared);
  for (bool may_shrink = is_followed && !phases_overlap(state); may_shrink;) {
    Lowering trial = state;
    select_instructions(trial);
    std::vector<ir::SharedPlacement> placed;
    if (place(trial, placed) <= shared_limit(trial)) return;
    std::int64_t scratch = 0;
    for (const SharedBuffer& shared : trial.shared)
      scratch = std::max(scratch, is_scratch(shared) ? size_of(shared) : 0);
    may_shrink = scratch > 0 && scratch <= state.most_scratch_bytes.value_or(scratch);
    state.most_scratch_bytes = scratch / 2;
  }
}

void plan_resources(Lowering& state) {
  ir::Kernel& kernel = state.kernel;
  kernel.shared_bytes = place(state, kernel.shared);
  check_occupancy(state);
  check_registers(state);
  if (kernel.shared_bytes > shared_limit(state)) refuse_shared_memory(state);
  // Without a second bound ptxas saves registers for an occupancy that large tiles do not want.
  const bool is_large = state.tensorized() || state.views[state.accumulators].buffer->count >= 32;
  if (state.nest.occupancy.step >= 0 || is_large)
    kernel.blocks_per_sm = static_cast<int>(blocks_wanted(state));
}

}  // namespace tilewright::lowering
