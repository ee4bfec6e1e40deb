#include "schedule/epilogue_inputs.h"

#include <algorithm>
#include <set>

#include "ir/operands.h"

namespace tilewright {
namespace {

void collect_inputs(const Workload& workload, const Formula& part, std::set<int>& inputs) {
  const auto may_be_zero = [&](const Formula* factor) {
    return workload.is_scalar(*factor) && (factor->kind != Formula::Kind::Number || factor->number == 0);
  };
  if (part.kind == Formula::Kind::Product || std::ranges::any_of(part.factors(), may_be_zero)) return;
  if (part.kind == Formula::Kind::Tensor) inputs.insert(part.index);
  for (const Formula& operand : part.operands) collect_inputs(workload, operand, inputs);
}

}  // namespace

std::vector<int> epilogue_inputs(const Workload& workload) {
  std::set<int> inputs;
  for (const ResultFormula& result : plan_product(workload).results())
    collect_inputs(workload, result.formula, inputs);
  std::erase_if(inputs, [&](int index) {
    return workload.tensors[index].has_blocks() || is_packed(workload.tensors[index].type);
  });
  return {inputs.begin(), inputs.end()};
}

}  // namespace tilewright
