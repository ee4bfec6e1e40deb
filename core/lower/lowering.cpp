#include "lower/lowering.h"

#include <algorithm>

#include "ir/call.h"

namespace tilewright::lowering {
namespace {

/// TMA reads whole lines best.
constexpr std::int64_t kScratchAlignment = 256;

}  // namespace

Lowering::Lowering(const Schedule& given, const Target& chosen)
    : schedule(given),
      nest(given.nest),
      target(chosen),
      tree(given.nest),
      formula(given.workload.formula),
      output(given.nest.output) {}

const Tensorization& Lowering::instruction() const {
  if (!nest.tensorization) internal_error("the nest is not tensorized");
  return *nest.tensorization;
}

bool Lowering::uses_wgmma() const { return tensorized() && instruction().atom->reads_shared; }

bool Lowering::in_instruction(LoopId id) const {
  return tensorized() &&
         (id == instruction().rows || id == instruction().columns || id == instruction().depth);
}

bool Lowering::touches(LoopId id, int tensor) const {
  return std::ranges::any_of(schedule.workload.tensors[tensor].axes,
                             [&](Axis axis) { return loop(id).axes[axis]; });
}

int Lowering::row_operand() const { return touches(instruction().rows, kTensorA) ? kTensorA : kTensorB; }

const Pipeline* Lowering::pipeline_at(LoopId id) const {
  const auto found = std::ranges::find(nest.pipelines, id, &Pipeline::loop);
  return found != nest.pipelines.end() ? &*found : nullptr;
}

int Lowering::specialize_step() const {
  for (const Pipeline& pipeline : nest.pipelines) {
    if (pipeline.specialize_step >= 0) return pipeline.specialize_step;
  }
  return -1;
}

bool Lowering::read_by_wgmma(ViewId id) const {
  return uses_wgmma() && views[id].scope == Scope::Shared && (id == operands[0] || id == operands[1]);
}

bool Lowering::repeats(int level) const {
  return std::any_of(spine.begin() + 1, spine.begin() + level + 1,
                     [](const Level& outer) { return outer.loop.end->range.max > 1; });
}

std::int64_t Lowering::at_sample(const Expr& expr) const {
  ir::Bindings sample;
  for (const Axis axis : kAxes) {
    sample.emplace_back(nest.sizes[axis],
                        std::max(schedule.workload.sizes[axis].value, nest.sizes[axis]->range.min));
  }
  const ir::Arguments arguments = ir::sample_arguments(schedule.workload, schedule.workload.sample_sizes());
  for (std::size_t tensor = 0; tensor < plan.tensors.size(); ++tensor) {
    for (std::size_t axis = 0; const Var& stride : plan.tensors[tensor].strides)
      sample.emplace_back(stride, arguments.strides[tensor][axis++]);
  }
  return evaluate(expr, sample);
}

ir::Origin origin_of(const std::vector<int>& steps, LoopId loop) {
  ir::Origin origin{.loop = loop};
  for (const int step : steps) {
    if (step >= 0 && std::ranges::find(origin.steps, step) == origin.steps.end())
      origin.steps.push_back(step);
  }
  return origin;
}

ir::Origin Lowering::new_operation(const std::vector<int>& steps) {
  ir::Origin origin = origin_of(steps);
  origin.operation = operations++;
  return origin;
}

ViewId Lowering::add(View view) {
  views.push_back(std::move(view));
  return static_cast<ViewId>(views.size()) - 1;
}

ir::Buffer Lowering::add_shared(ir::BufferNode node, Phase phase, const ir::Origin& origin) {
  node.scope = Scope::Shared;
  shared.push_back({make_buffer(std::move(node)), phase, origin});
  return shared.back().buffer;
}

ir::Buffer Lowering::add_scratch(std::string name, DataType element, const Expr& count) {
  const Expr bytes = count * bytes_of(element);
  plan.scratch.push_back(
      {ir::make_buffer({std::move(name), Scope::Global, element}), plan.workspace_bytes, bytes});
  plan.workspace_bytes = plan.workspace_bytes + ir::round_up(bytes, kScratchAlignment);
  return plan.scratch.back().buffer;
}

}  // namespace tilewright::lowering
