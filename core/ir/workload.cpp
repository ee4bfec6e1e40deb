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
  const auto is_plain = [&](const Contraction& each) {
    return !each.has_formulas() && can_multiply(tensors[each.lhs].type, tensors[each.rhs].type);
  };
  return is_plain(product) && is_plain(product_at(1));
}

int Workload::twin() const {
  if (!second_product) return kNoTensor;
  return second_product->lhs == product.lhs ? second_product->rhs : second_product->lhs;
}

int Workload::role_of(int tensor) const {
  if (!second_product || tensor != twin()) return tensor;
  return tensor == second_product->lhs ? product.lhs : product.rhs;
}

std::vector<int> Workload::tensors_like(int tensor) const {
  std::vector<int> all{tensor};
  if (second_product && tensor == role_of(twin())) all.push_back(twin());
  for (const ResultFormula& further : further_results) {
    if (tensor == result) all.push_back(further.tensor);
  }
  return all;
}

std::vector<ResultFormula> Workload::results() const {
  std::vector<ResultFormula> all{{result, formula}};
  all.insert(all.end(), further_results.begin(), further_results.end());
  return all;
}

bool Workload::is_result(int tensor) const {
  return tensor == result || std::ranges::count(further_results, tensor, &ResultFormula::tensor) > 0;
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
    if (leaf.kind == Formula::Kind::Product) {
      const Contraction& product = workload.product_at(leaf.index);
      return operand(product.lhs_formula) + " @ " + operand(product.rhs_formula);
    }
    return leaf.kind == Formula::Kind::Scalar ? workload.scalars[leaf.index].name
                                              : workload.tensors[leaf.index].name;
  });
}

std::string computes_text(const Workload& workload) {
  std::string text;
  for (const auto& [tensor, formula] : workload.results())
    text += fmt::format("compute {} = {}\n", workload.tensors[tensor].name, formula_text(workload, formula));
  return text;
}

}  // namespace tilewright
