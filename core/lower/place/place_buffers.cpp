#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "lower/passes.h"
#include "lower/place/tiles.h"
#include "schedule/epilogue_inputs.h"

namespace tilewright::lowering {
namespace {

bool is_within_block(Binding binding) {
  return is_thread(binding) || binding == Binding::Warp || binding == Binding::Warpgroup;
}

void build_chain(TileKernel& kernel) {
  kernel.values.assign(kernel.nest().loops.size(), {});
  kernel.chain.emplace_back();
  for (const LoopId id : kernel.nest().order) {
    const Loop& loop = kernel.loop(id);
    // An unsplit axis would share its name with its run-time size.
    const Var var =
        ir::make_var(loop.extent->name == loop.name ? loop.name + "_i" : loop.name, range_below(loop.extent));
    kernel.values[id] = loop.extent.is(1) ? 0 : var;
    if (kernel.in_instruction(id)) continue;
    const Pipeline* pipeline = kernel.pipeline_at(id);
    kernel.chain.push_back({.loop = {var, 0, loop.extent, 1},
                            .origin = origin_of({loop.step, loop.bind_step, loop.rfactor_step,
                                                 loop.unroll_step, loop.zigzag_step, loop.vectorize_step,
                                                 pipeline != nullptr ? pipeline->step : -1},
                                                id)});
  }
  kernel.chain.emplace_back();
}

/// Of the innermost loop, or 0.
int innermost_depth(const TileKernel& kernel) { return static_cast<int>(kernel.chain.size()) - 2; }

LoopId vector_loop(const TileKernel& kernel) {
  for (const LoopId id : kernel.nest().order) {
    if (kernel.loop(id).vectorize_step >= 0 && !kernel.in_instruction(id)) return id;
  }
  return kNoLoop;
}

/// Registers hold an instruction's tile as a fragment, so its loops are no indices of theirs.
void leave_to_fragment(const TileKernel& kernel, View& view, std::int64_t elements) {
  view.fragment = static_cast<int>(elements);
  for (Dimension& dimension : view.shape.dimensions) {
    std::erase_if(dimension.indices,
                  [&](const TileIndex& index) { return kernel.in_instruction(index.loop); });
  }
}

/// A piece of a fused loop need not move every one of its axes. The cache then holds no copy for each of its
/// values.
void drop_idle_indices(const TileKernel& kernel, View& view) {
  const PerAxis<Expr> position = kernel.tree().indices(view.axes, kernel.values);
  for (Dimension& dimension : view.shape.dimensions) {
    for (TileIndex& index : dimension.indices) {
      const Expr& var = kernel.values[index.loop];
      if (!var.defined() || kernel.in_instruction(index.loop)) continue;
      if (std::ranges::none_of(position.values, [&](const Expr& along) { return uses(along, var); }))
        index.extent = 1;
    }
  }
}

/// What the product reads of a tensor whose last cache is `source`. An instruction takes its operands from
/// registers, and so does a vectorized loop.
ViewId stage_in_registers(TileKernel& kernel, ViewId source) {
  const View& last = kernel.views[source];
  const int tensor = last.tensor;
  if (last.scope == Scope::Local) return source;
  const std::string& name = kernel.workload().tensors[tensor].name;
  if (kernel.tensorized()) {
    if (kernel.atom().reads_shared && (last.scope == Scope::Shared || !kernel.along_rows(tensor)))
      return source;
    // As far out as the fragment stays the same, so that it is read once for all the instructions that use
    // it.
    const int depth = steady_depth(kernel, tensor, last.depth);
    return place_cache(kernel,
                       {.name = name + "_fragment",
                        .step = kernel.instruction().step,
                        .tensor = tensor,
                        .scope = Scope::Local},
                       source, depth);
  }
  const LoopId vector = vector_loop(kernel);
  if (vector == kNoLoop || !kernel.loop(vector).axes[last.axes.back()] ||
      last.depth >= depth_at(kernel, vector))
    return source;
  const auto lanes = static_cast<int>(kernel.loop(vector).extent.constant().value_or(1));
  return place_cache(kernel,
                     {.name = name + "_vector",
                      .step = kernel.loop(vector).vectorize_step,
                      .tensor = tensor,
                      .scope = Scope::Local,
                      .vector = std::min(lanes & -lanes, elements_in(16, last.type))},
                     source, depth_at(kernel, vector) - 1);
}

/// A cache of A or B, as its twin has it: Bs becomes Us.
Cache for_twin(const Workload& workload, Cache cache) {
  const std::string& model = workload.tensors[cache.tensor].name;
  const Tensor& twin = workload.tensors[cache.tensor = workload.twin()];
  cache.name = cache.name.starts_with(model) ? twin.name + cache.name.substr(model.size())
                                             : cache.name + "_" + twin.name;
  cache.vector = std::min(cache.vector, elements_in(kWidestAccess, twin.type));
  return cache;
}

int accumulator_depth(const TileKernel& kernel) {
  for (int depth = 1; depth <= innermost_depth(kernel); ++depth) {
    const Loop& loop = kernel.loop(kernel.chain[depth].origin.loop);
    if (loop.binding == Binding::Serial && (loop.reducing() || loop.vectorize_step >= 0)) return depth - 1;
  }
  return innermost_depth(kernel);
}

/// As cache_write says; a vectorized loop along the result's rows stores vectors too.
Output output_of(const TileKernel& kernel, const View& result) {
  Output output = kernel.nest().output;
  const LoopId vector = vector_loop(kernel);
  if (output.vector == 0 && vector != kNoLoop && kernel.loop(vector).axes[result.axes.back()])
    output.vector =
        static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(kernel.loop(vector).extent->range.max)));
  return output;
}

/// Whether there are enough accumulators for their products to bound a kernel, and few enough for the
/// registers.
bool is_register_tile(const View& accumulators) {
  constexpr std::int64_t kFewest = 32;
  return accumulators.slot_size() >= kFewest && accumulators.slot_size() <= kMaxRegistersPerThread;
}

ViewId place_accumulators(TileKernel& kernel) {
  const Workload& workload = kernel.workload();
  const int depth = accumulator_depth(kernel);
  View view{.name = "acc",
            .tensor = workload.result,
            .scope = Scope::Local,
            .type = workload.accumulator_type(),
            .axes = kernel.views[workload.result].axes,
            .depth = depth};
  view.products = workload.products();
  view.free = free_loops(kernel, depth, Scope::Local);
  view.shape = shape_of(kernel.nest(), kernel.tree(), view.axes, view.free);
  if (kernel.tensorized()) {
    leave_to_fragment(kernel, view,
                      kernel.loop(kernel.instruction().columns).extent->range.max * kernel.atom().rows /
                          kernel.atom().threads);
  }

  Dimension partial_sums{Axis::K, {}};
  std::vector<int> in_registers;
  std::vector<int> in_threads;
  std::vector<int> in_cluster;
  for (const LoopId id : kernel.nest().order) {
    const Loop& loop = kernel.loop(id);
    if (!loop.reducing() || loop.extent.is(1) || kernel.in_instruction(id) || is_block(loop.binding))
      continue;
    if (loop.binding == Binding::Serial && loop.rfactor_step < 0) continue;
    const bool is_local = loop.binding == Binding::Serial || loop.binding == Binding::VirtualThread;
    if (is_local) partial_sums.indices.push_back({id, loop.extent.constant().value_or(0)});
    std::vector<int>& elsewhere = loop.binding == Binding::Cluster ? in_cluster : in_threads;
    std::vector<int>& steps = is_local ? in_registers : elsewhere;
    steps.insert(steps.end(), {loop.rfactor_step, loop.bind_step});
  }
  // First, so that the full sums end up at the start of the buffer.
  view.shape.dimensions.insert(view.shape.dimensions.begin(), std::move(partial_sums));
  view.origin = kernel.new_operation(in_registers);

  ChainLoop& here = kernel.chain[depth];
  const ViewId id = kernel.add(view);
  here.before += tile(op::Declare{id}, view.origin) + tile(op::Clear{id}, view.origin);
  if (!kernel.tensorized() && view.type == DataType::F32 && is_register_tile(view))
    here.after += tile(op::Detach{id}, view.origin);
  if (!in_registers.empty()) here.after += tile(op::ReduceRegisters{id}, kernel.new_operation(in_registers));
  if (!in_threads.empty()) here.after += tile(op::ReduceThreads{id}, kernel.new_operation(in_threads));
  if (!in_cluster.empty()) here.after += tile(op::ReduceCluster{id}, kernel.new_operation(in_cluster));
  for (const auto& [tensor, formula] : kernel.product_plan().results()) {
    const Output output = output_of(kernel, kernel.views[tensor]);
    here.after += tile(op::Store{tensor, id, formula, output}, kernel.new_operation({output.step}));
  }
  return id;
}

/// Split-K across blocks leaves the epilogue to a kernel of its own, which reads each element once.
void place_epilogue_inputs(TileKernel& kernel, int depth) {
  const Nest& nest = kernel.nest();
  const auto splits_sum = [&](LoopId id) {
    return kernel.loop(id).reducing() && is_block(kernel.loop(id).binding) &&
           !max(kernel.loop(id).extent, 1).is(1);
  };
  if (nest.cache_epilogue_step < 0 || std::ranges::any_of(nest.order, splits_sum)) return;
  for (const int tensor : epilogue_inputs(kernel.workload())) {
    const Cache cache{.name = kernel.views[tensor].name + "_tile",
                      .step = nest.cache_epilogue_step,
                      .tensor = tensor,
                      .vector = elements_in(kWidestAccess, kernel.views[tensor].type),
                      .via = Via::Async};
    const ViewId id = place_cache(kernel, cache, tensor, depth);
    kernel.views[id].for_epilogue = true;
  }
}

}  // namespace

int depth_at(const TileKernel& kernel, LoopId loop) {
  if (loop == kNoLoop) return 0;
  const int depth = depth_of(kernel.chain, loop);
  return depth >= 0 ? depth : innermost_depth(kernel);
}

int steady_depth(const TileKernel& kernel, int tensor, int least) {
  int depth = innermost_depth(kernel);
  for (; depth > least; --depth) {
    const LoopId id = kernel.chain[depth].origin.loop;
    if (kernel.loop(id).binding == Binding::Serial && kernel.touches(id, tensor)) break;
  }
  return depth;
}

void fill_at_its_depth(TileKernel& kernel, ViewId id) {
  const View& view = kernel.views[id];
  if (view.scope == Scope::Global) return;
  kernel.chain[view.depth].before +=
      tile(op::Declare{id}, view.origin) + tile(op::Copy{id, view.source}, view.origin);
}

LoopSet free_loops(const TileKernel& kernel, int depth, Scope scope) {
  LoopSet free(kernel.nest().loops.size());
  for (const LoopId id : kernel.nest().order) {
    const Binding binding = kernel.loop(id).binding;
    free[id] = binding == Binding::Serial ? kernel.in_instruction(id) || depth_at(kernel, id) > depth
                                          : binding == Binding::VirtualThread ||
                                                (scope == Scope::Shared && is_within_block(binding));
  }
  return free;
}

ViewId place_cache(TileKernel& kernel, const Cache& cache, ViewId source, int depth) {
  View view{.name = cache.name,
            .tensor = cache.tensor,
            .scope = cache.scope,
            .type = kernel.views[source].type,
            .axes = cache.storage_order.empty() ? kernel.views[source].axes : cache.storage_order,
            .origin = kernel.new_operation(
                {cache.step, cache.at_step, cache.storage_order_step, cache.align_step, cache.swizzle_step}),
            .depth = depth,
            .source = source,
            .cache = cache};
  if (cache.scope == Scope::Local) {
    std::ranges::stable_partition(view.axes, [&](Axis axis) { return axis != cache.along; });
  }
  if (cache.scope != Scope::Global) {
    view.shape = shape_of(kernel.nest(), kernel.tree(), view.axes, free_loops(kernel, depth, cache.scope));
    drop_idle_indices(kernel, view);
  }
  if (cache.scope == Scope::Local && kernel.tensorized()) {
    const MmaAtom& atom = kernel.atom();
    leave_to_fragment(kernel, view,
                      (kernel.along_rows(cache.tensor) ? atom.rows_per_warp() : MmaAtom::kColumnStep) *
                          atom.depth() / kWarpSize);
  }
  const ViewId id = kernel.add(std::move(view));
  fill_at_its_depth(kernel, id);
  return id;
}

TileKernel place_buffers(TileKernel kernel) {
  build_chain(kernel);
  const Workload& workload = kernel.workload();
  const Contraction& product = workload.product;
  op::Mma mma{.atom = kernel.tensorized() ? &kernel.atom() : nullptr, .lhs = product.lhs, .rhs = product.rhs};
  if (workload.second_product) mma.twin = workload.twin();
  for (const Cache& cache : kernel.nest().caches) {
    ViewId& operand = cache.tensor == product.lhs ? mma.lhs : mma.rhs;
    operand = place_cache(kernel, cache, operand, depth_at(kernel, cache.at));
    if (cache.tensor == workload.role_of(workload.twin()))
      mma.twin = place_cache(kernel, for_twin(workload, cache), mma.twin, depth_at(kernel, cache.at));
  }
  mma.lhs = stage_in_registers(kernel, mma.lhs);
  mma.rhs = stage_in_registers(kernel, mma.rhs);
  if (mma.twin != kNoView) mma.twin = stage_in_registers(kernel, mma.twin);
  place_epilogue_inputs(kernel, accumulator_depth(kernel));
  mma.d = place_accumulators(kernel);
  kernel.chain.back().before =
      tile(mma, kernel.new_operation({kernel.tensorized() ? kernel.instruction().step : -1}));
  return kernel;
}

}  // namespace tilewright::lowering
