#include "ir/workload.h"

#include <fmt/core.h>

#include "ir/operands.h"
#include "numeric/functions.h"

namespace tilewright {

std::string Tensor::index_text(Axis axis) const {
  return blocks[axis] == 1 ? std::string(name_of(axis)) : fmt::format("{}/{}", name_of(axis), blocks[axis]);
}

bool Formula::operator==(const Formula& other) const {
  return kind == other.kind && number == other.number && index == other.index && operands == other.operands;
}

std::vector<int> Formula::tensors() const {
  if (kind == Kind::Tensor) return {index};
  std::vector<int> all;
  for (const Formula& operand : operands) {
    for (const int tensor : operand.tensors()) {
      if (std::ranges::find(all, tensor) == all.end()) all.push_back(tensor);
    }
  }
  return all;
}

DataType Workload::accumulator_type() const {
  if (is_plain_product()) return info(input_type()).accumulator.value_or(DataType::F32);
  return plan_product(*this).accumulator_type();
}

bool Workload::is_plain_product() const {
  return !product.has_formulas() && can_multiply(input_type(), tensors[product.rhs].type);
}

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
  const auto operand = [&](const Formula& side) {
    const std::string text = formula_text(workload, side);
    return side.kind == Formula::Kind::Tensor ? text : "(" + text + ")";
  };
  return formula_text(formula, [&](const Formula& leaf) {
    if (leaf.kind == Formula::Kind::Product)
      return operand(workload.product.lhs_formula) + " @ " + operand(workload.product.rhs_formula);
    return leaf.kind == Formula::Kind::Scalar ? workload.scalars[leaf.index].name
                                              : workload.tensors[leaf.index].name;
  });
}

}  // namespace tilewright
