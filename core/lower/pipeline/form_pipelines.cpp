#include <algorithm>
#include <map>
#include <tuple>

#include "lower/conversion.h"
#include "lower/passes.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// How many of the view's sources are filled at its own depth: it cannot run ahead of those. The
/// epilogue's inputs are a generation of their own.
int generation_of(const TileKernel& kernel, const View& view) {
  if (view.for_epilogue) return -1;
  std::vector<ViewId> sources = view.conversion ? view.conversion->scales : std::vector<ViewId>{};
  sources.push_back(view.source);
  int generation = 0;
  for (const ViewId id : sources) {
    const View& source = kernel.views[id];
    if (source.scope != Scope::Global && source.depth == view.depth)
      generation = std::max(generation, generation_of(kernel, source) + 1);
  }
  return generation;
}

CopyPipeline pipeline_for(const TileKernel& kernel, const View& view) {
  const Pipeline* asked = view.cache.at == kNoLoop ? nullptr : kernel.pipeline_at(view.cache.at);
  CopyPipeline pipeline{.depth = view.depth};
  const bool from_global = kernel.views[view.source].scope == Scope::Global;
  if (asked != nullptr && generation_of(kernel, view) == 0) {
    pipeline.specialized = asked->specialize_step >= 0 && view.scope == Scope::Shared && from_global;
    pipeline.origin = origin_of({asked->step, pipeline.specialized ? asked->specialize_step : -1});
    // With no loop to run ahead in, more stages would stay empty.
    if (view.depth >= (pipeline.specialized ? 1 : kernel.first_whole_loop())) pipeline.stages = asked->stages;
  }
  if (view.spread && view.depth >= kernel.first_whole_loop()) pipeline.stages = view.stages;
  if (view.scope == Scope::Local) {
    pipeline.kind = CopyPipeline::Kind::Registers;
  } else if (view.cache.via == Via::Tma) {
    pipeline.kind = CopyPipeline::Kind::Tma;
  } else {
    pipeline.kind = pipeline.specialized ? CopyPipeline::Kind::Producer : CopyPipeline::Kind::Threads;
  }
  return pipeline;
}

/// Whether the tensor cores may still read what the pipeline gave them while its loop's next iteration
/// starts.
bool can_spare_a_slot(const TileKernel& kernel, const CopyPipeline& pipeline) {
  if (pipeline.kind != CopyPipeline::Kind::Registers)
    return pipeline.stages >= (pipeline.has_mbarriers() ? 2 : 3);
  const auto is_operand = [&](ViewId id) { return !kernel.views[id].spread; };
  return std::ranges::none_of(pipeline.views, is_operand);
}

/// The depth of the loop in whose body the innermost fragments take turns, if they do: unrolled, each of its
/// batches has registers of its own, so that one is loaded and converted while the one before multiplies.
std::optional<int> depth_of_turns(const TileKernel& kernel) {
  const int inner = kernel.pipelines.back().depth;
  const auto branches = [&](int tensor) { return branches_at_edge(kernel, kernel.operand(tensor)); };
  if (!kernel.tree().avoids_overruns(kAxes, kernel.values).is(1) ||
      std::ranges::any_of(kernel.workload().tensors_like(kernel.row_operand()), branches))
    return std::nullopt;
  int outer = kernel.views[kernel.product().d].depth;
  for (const CopyPipeline& pipeline : kernel.pipelines) {
    if (pipeline.depth < inner) outer = std::max(outer, pipeline.depth);
    if (pipeline.depth == inner && (pipeline.kind != CopyPipeline::Kind::Registers || pipeline.stages > 1))
      return std::nullopt;
  }
  bool has_turns = false;
  for (int depth = outer + 1; depth <= inner; ++depth) {
    const For& loop = kernel.chain[depth].loop;
    if (!loop.var.defined() || loop.unroll != For::kFully) return std::nullopt;
    has_turns = has_turns || !loop.end.is(1);
  }
  return has_turns ? std::optional(outer) : std::nullopt;
}

/// One batch of instructions stays in flight while the next is prepared, wherever there is room for both.
void choose_in_flight(TileKernel& kernel) {
  if (!kernel.multiplies_asynchronously() || kernel.pipelines.empty()) return;
  const int sums = kernel.views[kernel.product().d].depth;
  const int innermost = kernel.pipelines.back().depth;
  const int depth = depth_of_turns(kernel).value_or(std::max(sums, innermost));
  kernel.drain_depth = depth;
  const auto can_spare = [&](const CopyPipeline& pipeline) {
    return pipeline.depth != depth || can_spare_a_slot(kernel, pipeline);
  };
  if (depth <= sums || !std::ranges::all_of(kernel.pipelines, can_spare)) return;
  kernel.drain_depth = depth - 1;
  for (CopyPipeline& pipeline : kernel.pipelines)
    pipeline.in_flight = pipeline.depth == depth && pipeline.kind != CopyPipeline::Kind::Registers ? 1 : 0;
}

PipelineState make_state(const CopyPipeline& pipeline, const std::string& prefix) {
  PipelineState state;
  if (pipeline.kind != CopyPipeline::Kind::Registers) state.slot = counter(prefix + "slot", pipeline.stages);
  if (pipeline.has_mbarriers()) state.phase = make_var(prefix + "phase", {0, 1});
  return state;
}

void allocate(TileKernel& kernel, CopyPipeline& pipeline) {
  // What consumers fill for themselves, each group has its own of.
  const int groups = pipeline.specialized ? 1 : kernel.threads.groups;
  pipeline.groups_alternate = groups > 1 && pipeline.kind == CopyPipeline::Kind::Tma &&
                              kernel.views[pipeline.views.front()].for_epilogue &&
                              pipeline.depth == kernel.tile_loop;
  pipeline.read = make_state(pipeline, "");
  pipeline.write = make_state(pipeline, "fill_");
  std::vector<int> steps = pipeline.origin.steps;
  for (const ViewId id : pipeline.views) {
    View& view = kernel.views[id];
    steps.push_back(view.cache.step);
    pipeline.name += (pipeline.name.empty() ? "" : ", ") + view.name;
    view.stages = pipeline.stages;
    view.slot = pipeline.read.slot;
    if (view.host != kNoView) {
      view.buffer = kernel.views[view.host].buffer;
      view.base = kernel.views[view.host].base + view.base;
      continue;
    }
    const std::int64_t size = pipeline.stages * view.slot_size();
    const int copies = view.scope == Scope::Shared && !pipeline.groups_alternate ? groups : 1;
    if (copies > 1) view.base = kernel.threads.group * size;
    view.buffer = buffer_of(view.name, view.scope, view.type, copies * size, view.geometry.alignment);
  }
  pipeline.origin = kernel.new_operation(steps);
  if (!pipeline.has_mbarriers()) return;
  const auto mbarriers = [&](const char* name) {
    return make_buffer({name, Scope::Shared, DataType::Mbarrier, std::int64_t{groups} * pipeline.stages, 8});
  };
  pipeline.full = mbarriers("full");
  pipeline.empty = mbarriers("empty");
}

}  // namespace

TileKernel form_pipelines(TileKernel kernel) {
  std::map<std::tuple<int, int, CopyPipeline::Kind, int, bool>, CopyPipeline> pipelines;
  for (ViewId id = 0; id < std::ssize(kernel.views); ++id) {
    const View& view = kernel.views[id];
    if (view.scope == Scope::Global || !view.is_cache()) continue;
    const CopyPipeline pipeline = pipeline_for(kernel, view);
    const std::tuple key(view.depth, generation_of(kernel, view), pipeline.kind, pipeline.stages,
                         pipeline.specialized);
    pipelines.try_emplace(key, pipeline).first->second.views.push_back(id);
  }
  for (auto& [key, pipeline] : pipelines) kernel.pipelines.push_back(std::move(pipeline));
  choose_in_flight(kernel);
  for (CopyPipeline& pipeline : kernel.pipelines) allocate(kernel, pipeline);
  for (View& view : kernel.views) {
    if (!view.buffer) view.buffer = make_buffer({view.name, view.scope, view.type, view.slot_size()});
  }
  return kernel;
}

}  // namespace tilewright::lowering
