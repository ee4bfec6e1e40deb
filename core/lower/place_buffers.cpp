#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "lower/passes.h"

namespace tilewright::lowering {
namespace {

using Kind = TileOp::Kind;

bool is_worker(Binding binding) {
  return is_thread(binding) || binding == Binding::Warp || binding == Binding::Warpgroup;
}

void build_spine(Lowering& state) {
  state.values.assign(state.nest.loops.size(), {});
  state.spine.emplace_back();
  for (const LoopId id : state.nest.order) {
    const Loop& loop = state.loop(id);
    // An unsplit axis would share its name with its run-time size.
    const Var var =
        ir::make_var(loop.extent->name == loop.name ? loop.name + "_i" : loop.name, range_below(loop.extent));
    state.values[id] = loop.extent.is(1) ? 0 : var;
    if (state.in_instruction(id)) continue;
    const Pipeline* pipeline = state.pipeline_at(id);
    state.spine.push_back({.loop = {var, 0, loop.extent, 1},
                           .origin = origin_of({loop.step, loop.bind_step, loop.rfactor_step,
                                                loop.unroll_step, loop.zigzag_step, loop.vectorize_step,
                                                pipeline != nullptr ? pipeline->step : -1},
                                               id)});
  }
  state.spine.emplace_back();
}

/// The last level that has a loop, or the first.
int innermost_level(const Lowering& state) { return static_cast<int>(state.spine.size()) - 2; }

int level_of(const Lowering& state, LoopId loop) {
  if (loop == kNoLoop) return 0;
  const auto found =
      std::ranges::find(state.spine, loop, [](const Level& level) { return level.origin.loop; });
  return std::min(static_cast<int>(found - state.spine.begin()), innermost_level(state));
}

LoopId vector_loop(const Lowering& state) {
  for (const LoopId id : state.nest.order) {
    if (state.loop(id).vectorize_step >= 0 && !state.in_instruction(id)) return id;
  }
  return kNoLoop;
}

/// The loops that vary within a tile which stands at `level`.
LoopSet free_loops(const Lowering& state, int level, Scope scope) {
  LoopSet free(state.nest.loops.size());
  for (const LoopId id : state.nest.order) {
    const Binding binding = state.loop(id).binding;
    free[id] = binding == Binding::Serial
                   ? state.in_instruction(id) || level_of(state, id) > level
                   : binding == Binding::VirtualThread || (scope == Scope::Shared && is_worker(binding));
  }
  return free;
}

/// Registers hold an instruction's tile as a fragment, so its loops are no digits of theirs.
void leave_to_fragment(const Lowering& state, View& view, std::int64_t elements) {
  view.fragment = static_cast<int>(elements);
  for (Dimension& dimension : view.shape.dimensions) {
    std::erase_if(dimension.digits, [&](const Digit& digit) { return state.in_instruction(digit.loop); });
  }
}

void place_cache(Lowering& state, const Cache& cache, int level) {
  const ViewId source = state.operands[cache.tensor];
  View view{.name = cache.name,
            .scope = cache.scope,
            .type = state.views[source].type,
            .axes = cache.storage_order.empty() ? state.views[source].axes : cache.storage_order,
            .origin = state.new_operation(
                {cache.step, cache.at_step, cache.storage_order_step, cache.align_step, cache.swizzle_step}),
            .source = source,
            .cache = cache,
            .level = level};
  if (cache.scope == Scope::Local) {
    std::ranges::stable_partition(view.axes, [&](Axis axis) { return axis != cache.along; });
  }
  if (cache.scope != Scope::Global) {
    view.shape = shape_of(state.nest, state.tree, view.axes, free_loops(state, level, cache.scope));
  }
  if (cache.scope == Scope::Local && state.tensorized()) {
    leave_to_fragment(state, view, (cache.tensor == state.row_operand() ? 16 : 8) / bytes_of(view.type));
  }
  const ir::Origin origin = view.origin;
  const ViewId id = state.operands[cache.tensor] = state.add(std::move(view));
  if (cache.scope == Scope::Global) return;
  state.spine[level].before += tile({Kind::Declare, id}, origin) + tile({Kind::Copy, id}, origin);
}

/// An instruction takes its operands from registers, and so does a vectorized loop.
void stage_in_registers(Lowering& state, int tensor) {
  const View& last = state.views[state.operands[tensor]];
  if (last.scope == Scope::Local) return;
  const std::string& name = state.schedule.workload.tensors[tensor].name;
  if (state.tensorized()) {
    if (state.uses_wgmma() && (last.scope == Scope::Shared || tensor != state.row_operand())) return;
    // As far out as the fragment stays the same, so that it is read once for all the instructions that use
    // it.
    int level = innermost_level(state);
    for (; level > last.level; --level) {
      const LoopId id = state.spine[level].origin.loop;
      if (state.loop(id).binding == Binding::Serial && state.touches(id, tensor)) break;
    }
    place_cache(state,
                {.name = name + "_fragment",
                 .step = state.instruction().step,
                 .tensor = tensor,
                 .scope = Scope::Local},
                level);
    return;
  }
  const LoopId vector = vector_loop(state);
  if (vector == kNoLoop || !state.loop(vector).axes[last.axes.back()] ||
      last.level >= level_of(state, vector))
    return;
  const auto lanes = static_cast<int>(state.loop(vector).extent.constant().value_or(1));
  place_cache(state,
              {.name = name + "_vector",
               .step = state.loop(vector).vectorize_step,
               .tensor = tensor,
               .scope = Scope::Local,
               .vector = std::min(lanes & -lanes, elements_in(16, last.type))},
              level_of(state, vector) - 1);
}

int accumulator_level(const Lowering& state) {
  for (int level = 1; level <= innermost_level(state); ++level) {
    const Loop& loop = state.loop(state.spine[level].origin.loop);
    if (loop.binding == Binding::Serial && (loop.reducing() || loop.vectorize_step >= 0)) return level - 1;
  }
  return innermost_level(state);
}

void place_accumulators(Lowering& state) {
  const int level = accumulator_level(state);
  View view{.name = "acc", .scope = Scope::Local, .axes = state.views[kTensorC].axes, .level = level};
  view.free = free_loops(state, level, Scope::Local);
  view.shape = shape_of(state.nest, state.tree, view.axes, view.free);
  if (state.tensorized()) {
    leave_to_fragment(state, view, state.loop(state.instruction().columns).extent.constant().value_or(0) / 2);
  }

  Dimension partial_sums{Axis::K, {}};
  std::vector<int> in_registers;
  std::vector<int> in_threads;
  std::vector<int> in_cluster;
  for (const LoopId id : state.nest.order) {
    const Loop& loop = state.loop(id);
    if (!loop.reducing() || loop.extent.is(1) || state.in_instruction(id) || is_block(loop.binding)) continue;
    if (loop.binding == Binding::Serial && loop.rfactor_step < 0) continue;
    const bool is_local = loop.binding == Binding::Serial || loop.binding == Binding::VirtualThread;
    if (is_local) partial_sums.digits.push_back({id, loop.extent.constant().value_or(0)});
    std::vector<int>& elsewhere = loop.binding == Binding::Cluster ? in_cluster : in_threads;
    std::vector<int>& steps = is_local ? in_registers : elsewhere;
    steps.insert(steps.end(), {loop.rfactor_step, loop.bind_step});
  }
  // First, so that the full sums end up at the start of the buffer.
  view.shape.dimensions.insert(view.shape.dimensions.begin(), std::move(partial_sums));
  view.origin = state.new_operation(in_registers);

  Level& here = state.spine[level];
  state.accumulators = state.add(view);
  here.before += tile({Kind::Declare, state.accumulators}, view.origin) +
                 tile({Kind::Clear, state.accumulators}, view.origin);
  if (!in_registers.empty()) here.after += tile({Kind::SumRegisters}, state.new_operation(in_registers));
  if (!in_threads.empty()) here.after += tile({Kind::SumThreads}, state.new_operation(in_threads));
  if (!in_cluster.empty()) here.after += tile({Kind::SumCluster}, state.new_operation(in_cluster));
  here.after += tile({Kind::Output}, state.new_operation({state.output.step}));
}

}  // namespace

void place_buffers(Lowering& state) {
  build_spine(state);
  for (const Cache& cache : state.nest.caches) place_cache(state, cache, level_of(state, cache.at));
  for (const int tensor : {kTensorA, kTensorB}) stage_in_registers(state, tensor);
  place_accumulators(state);
  state.spine.back().before =
      tile({Kind::Product}, state.new_operation({state.tensorized() ? state.instruction().step : -1}));

  const LoopId vector = vector_loop(state);
  if (state.output.vector == 0 && vector != kNoLoop &&
      state.loop(vector).axes[state.views[kTensorC].axes.back()]) {
    state.output.vector =
        static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(state.loop(vector).extent->range.max)));
  }
}

}  // namespace tilewright::lowering
