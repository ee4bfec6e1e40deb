#include "ir/workload.h"

#include <fmt/core.h>

#include "numeric/functions.h"

namespace tilewright {

bool Formula::is_quotient() const { return kind == Kind::Function && element_functions()[index].name == "/"; }

std::string formula_text(const Formula& formula, const std::function<std::string(const Formula&)>& leaf) {
  using Kind = Formula::Kind;
  const auto is_term = [](const Formula& part) { return part.kind == Kind::Multiply || part.is_quotient(); };
  const auto operand = [&](int index) {
    const Formula& inner = formula.operands[index];
    const std::string text = formula_text(inner, leaf);
    const bool is_sum = inner.kind == Kind::Add || inner.kind == Kind::Subtract;
    const bool is_product =
        is_term(inner) || (inner.kind == Kind::Product && text.find('@') != std::string::npos);
    const bool needs_brackets =
        index == 0 ? is_sum && is_term(formula) : is_sum || (is_product && is_term(formula));
    return needs_brackets ? "(" + text + ")" : text;
  };
  switch (formula.kind) {
    case Kind::Number: return fmt::format("{}", formula.number);
    case Kind::Product:
    case Kind::Scalar:
    case Kind::Tensor: return leaf(formula);
    case Kind::Add: return operand(0) + " + " + operand(1);
    case Kind::Subtract: return operand(0) + " - " + operand(1);
    case Kind::Multiply: return operand(0) + " * " + operand(1);
    case Kind::Function: break;
  }
  if (formula.is_quotient()) return operand(0) + " / " + operand(1);
  std::string arguments;
  for (const Formula& inner : formula.operands)
    arguments += (arguments.empty() ? "" : ", ") + formula_text(inner, leaf);
  return fmt::format("{}({})", element_functions()[formula.index].name, arguments);
}

std::string formula_text(const Workload& workload, const Formula& formula) {
  return formula_text(formula, [&](const Formula& leaf) {
    if (leaf.kind == Formula::Kind::Product)
      return workload.tensors[workload.product.lhs].name + " @ " +
             workload.tensors[workload.product.rhs].name;
    return leaf.kind == Formula::Kind::Scalar ? workload.scalars[leaf.index].name
                                              : workload.tensors[leaf.index].name;
  });
}

}  // namespace tilewright
