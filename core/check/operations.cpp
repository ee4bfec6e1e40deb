#include "check/operations.h"

#include <algorithm>
#include <numeric>

namespace tilewright::check {
namespace {

class Flattener {
 public:
  Flattener(const Workload& workload, const ir::Arguments& arguments, const std::function<double(int)>& read)
      : workload_(workload), arguments_(arguments), read_(read) {}

  /// The steps of one part, which use `slots` slots and leave its value in the first.
  struct Run : Operations {
    int slots = 1;
  };

  [[nodiscard]] Run flatten(const Formula& part) const {
    if (vanishes(part)) return {{{{Operation::Code::Number}}, {&part}}};
    std::vector<Run> operands;
    operands.reserve(part.operands.size());
    for (const Formula& operand : part.operands) operands.push_back(flatten(operand));
    std::vector<int> order(operands.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int i) { return std::pair(-operands[i].slots, i); });

    Run run;
    Operation last = operation_of(part);
    for (int slot = 0; slot < std::ssize(order); ++slot) {
      const Run& operand = operands[order[slot]];
      for (Operation step : operand.steps) {
        step.to += slot;
        for (unsigned char& from : step.from) from += slot;
        run.steps.push_back(step);
      }
      run.parts.insert(run.parts.end(), operand.parts.begin(), operand.parts.end());
      run.slots = std::max(run.slots, slot + operand.slots);
      last.from[order[slot]] = slot;
    }
    ensure(run.slots <= kSlots, "the formula is too large for the check");
    run.steps.push_back(last);
    run.parts.push_back(&part);
    return run;
  }

 private:
  [[nodiscard]] Operation operation_of(const Formula& part) const {
    using Code = Operation::Code;
    switch (part.kind) {
      case Formula::Kind::Product: return {.code = Code::Product, .index = part.index};
      case Formula::Kind::Number: return {.code = Code::Number, .number = part.number};
      case Formula::Kind::Scalar: return {.code = Code::Number, .number = arguments_.scalars[part.index]};
      case Formula::Kind::Tensor: return {.code = Code::Tensor, .index = part.index};
      case Formula::Kind::Add: return {.code = Code::Add};
      case Formula::Kind::Subtract: return {.code = Code::Subtract};
      case Formula::Kind::Multiply: return {.code = Code::Multiply};
      case Formula::Kind::Function: return {.code = Code::Function, .index = part.index};
    }
    internal_error("an unknown formula");
  }

  [[nodiscard]] bool vanishes(const Formula& term) const {
    return !workload_.is_scalar(term) && std::ranges::any_of(term.factors(), [&](const Formula* factor) {
      if (factor->kind == Formula::Kind::Product) {
        const Contraction& product = workload_.product_at(factor->index);
        return vanishes(product.lhs_formula) || vanishes(product.rhs_formula);
      }
      if (!workload_.is_scalar(*factor)) return false;
      const std::vector<Operation> steps = flatten(*factor).steps;
      const Rules rules{static_cast<int>(steps.size()), format_of(DataType::F32)};
      const Expected value = expect(rules, steps.data(), {}, read_);
      return value.value == 0 && value.tolerance == 0;
    });
  }

  const Workload& workload_;
  const ir::Arguments& arguments_;
  const std::function<double(int)>& read_;
};

}  // namespace

Operations operations_of(const Workload& workload, const Formula& formula, const ir::Arguments& arguments,
                         const std::function<double(int tensor)>& read) {
  Flattener::Run run = Flattener(workload, arguments, read).flatten(formula);
  return {std::move(run.steps), std::move(run.parts)};
}

}  // namespace tilewright::check
