#include "tile/context.h"

#include <algorithm>

namespace tilewright::lowering {

const Tensorization& Context::instruction() const {
  if (!nest().tensorization) internal_error("the nest is not tensorized");
  return *nest().tensorization;
}

bool Context::in_instruction(LoopId id) const {
  return tensorized() &&
         (id == instruction().rows || id == instruction().columns || id == instruction().depth);
}

int Context::row_operand() const {
  const Contraction& product = workload().product;
  return touches(instruction().rows, product.lhs) ? product.lhs : product.rhs;
}

bool Context::touches(LoopId id, int tensor) const {
  return std::ranges::any_of(workload().tensors[tensor].axes, [&](Axis axis) { return loop(id).axes[axis]; });
}

const Pipeline* Context::pipeline_at(LoopId id) const {
  const auto found = std::ranges::find(nest().pipelines, id, &Pipeline::loop);
  return found != nest().pipelines.end() ? &*found : nullptr;
}

int Context::specialize_step() const {
  for (const Pipeline& pipeline : nest().pipelines) {
    if (pipeline.specialize_step >= 0) return pipeline.specialize_step;
  }
  return -1;
}

ir::Origin origin_of(const std::vector<int>& steps, LoopId loop) {
  ir::Origin origin{.loop = loop};
  for (const int step : steps) {
    if (step >= 0 && std::ranges::find(origin.steps, step) == origin.steps.end())
      origin.steps.push_back(step);
  }
  return origin;
}

}  // namespace tilewright::lowering
