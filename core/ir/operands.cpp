#include "ir/operands.h"

#include <algorithm>
#include <cmath>

#include "numeric/functions.h"

namespace tilewright {
namespace {

struct Factor {
  Formula formula;
  bool divides = false;
};

/// An operand's formula as a core, which holds its tensor, times factors that do not.
struct Factored {
  int tensor = kTensorA;
  DataType stored = DataType::F32;
  Formula core;
  std::vector<Factor> along_k;
  std::vector<Factor> others;

  [[nodiscard]] bool is_bare() const { return core.kind == Formula::Kind::Tensor; }
};

/// Whether each stretch of `depth` terms that starts on a multiple of it sees one value of the formula.
bool is_constant_over(const Workload& workload, const Formula& formula, int depth) {
  return std::ranges::all_of(formula.tensors(), [&](int index) {
    const Tensor& tensor = workload.tensors[index];
    return !tensor.has(Axis::K) || tensor.blocks[Axis::K] % depth == 0;
  });
}

void add_factors(const Workload& workload, const Formula& part, bool divides, Factored& found) {
  const auto holds_tensor = [&](const Formula& side) { return side.reads(found.tensor); };
  const bool is_chain = part.kind == Formula::Kind::Multiply
                            ? !std::ranges::all_of(part.operands, holds_tensor)
                            : part.is_quotient() && !holds_tensor(part.operands[1]);
  if (is_chain && !divides) {
    add_factors(workload, part.operands[0], false, found);
    add_factors(workload, part.operands[1], part.is_quotient(), found);
  } else if (holds_tensor(part)) {
    found.core = part;
  } else {
    const bool varies =
        std::ranges::any_of(part.tensors(), [&](int index) { return workload.tensors[index].has(Axis::K); });
    (varies ? found.along_k : found.others).push_back({part, divides});
  }
}

Factored factored(const Workload& workload, int tensor) {
  Factored found{tensor, workload.tensors[tensor].type};
  add_factors(workload, workload.formula_of(tensor), false, found);
  return found;
}

Formula times(Formula formula, const Factor& factor) {
  if (!factor.divides)
    return {.kind = Formula::Kind::Multiply, .operands = {std::move(formula), factor.formula}};
  return {.kind = Formula::Kind::Function,
          .index = find_element_function("/").value(),
          .operands = {std::move(formula), factor.formula}};
}

Formula times(Formula formula, const std::vector<Factor>& factors) {
  for (const Factor& factor : factors) formula = times(std::move(formula), factor);
  return formula;
}

std::optional<Formula> product_of(const std::vector<Factor>& factors) {
  if (factors.empty()) return std::nullopt;
  if (factors.front().divides) return times({.kind = Formula::Kind::Number, .number = 1}, factors);
  return times(factors.front().formula, std::vector(factors.begin() + 1, factors.end()));
}

/// What a core adds to its tensor, if that is all that it does.
std::optional<float> offset_of(const Formula& core) {
  if (core.kind == Formula::Kind::Tensor) return 0.0F;
  const bool adds = core.kind == Formula::Kind::Add || core.kind == Formula::Kind::Subtract;
  if (!adds || core.operands[0].kind != Formula::Kind::Tensor ||
      core.operands[1].kind != Formula::Kind::Number)
    return std::nullopt;
  return core.kind == Formula::Kind::Add ? core.operands[1].number : -core.operands[1].number;
}

/// Whether 8-bit tensor cores of that type can take the core with no bit lost.
bool fits_exactly(const Factored& operand, DataType type) {
  if (!is_packed(operand.stored)) return operand.is_bare() && can_multiply(operand.stored, type);
  const std::optional<float> offset = offset_of(operand.core);
  if (!offset || *offset != std::round(*offset) || (*offset != 0 && !is_integer(operand.stored)))
    return false;
  for (unsigned bits = 0; bits <= format_of(operand.stored).mask(); ++bits) {
    const float value = decode(format_of(operand.stored), bits) + *offset;
    if (std::abs(value) > kLargestWidenedNibble || round_to(type, value) != value) return false;
  }
  return true;
}

bool has_whole_scales(const Workload& workload, const Factored& operand, DataType type) {
  return std::ranges::all_of(operand.along_k, [&](const Factor& factor) {
    return is_constant_over(workload, factor.formula, elements_in(MmaAtom::kDepthBytes, type));
  });
}

/// The widest operand's type. Narrow ones meet in 8 bits if nothing is lost by that, and else in bf16.
DataType meeting_type(const Workload& workload, const std::vector<Factored>& operands) {
  for (const DataType type : {DataType::F32, DataType::TF32X3, DataType::TF32}) {
    if (std::ranges::count(operands, type, &Factored::stored) > 0) return type;
  }
  const DataType widest =
      std::ranges::max(operands, {}, [](const Factored& operand) { return bits_of(operand.stored); }).stored;
  // Neither 16-bit type holds the other.
  const auto is_other = [&](const Factored& operand) {
    return bits_of(operand.stored) == 16 && operand.stored != widest;
  };
  if (bits_of(widest) == 16) return std::ranges::any_of(operands, is_other) ? DataType::TF32 : widest;
  const DataType narrow = is_packed(widest) ? DataType::I8 : widest;
  const auto suits = [&](const Factored& operand) {
    return fits_exactly(operand, narrow) && has_whole_scales(workload, operand, narrow);
  };
  return std::ranges::all_of(operands, suits) ? narrow : DataType::BF16;
}

OperandPlan plan_operand(const Workload& workload, const Factored& operand, DataType type) {
  const bool is_taken = operand.is_bare() && type != DataType::TF32X3 && can_multiply(operand.stored, type);
  const bool scales_sums = type != DataType::F32 && has_whole_scales(workload, operand, type);
  // Once an operand is converted anyway, its scale costs less there than second accumulators do.
  if (bits_of(type) == 8 || (is_taken && (operand.along_k.empty() || scales_sums)))
    return {operand.tensor, is_taken ? operand.stored : type, operand.core, !is_taken,
            product_of(operand.along_k)};
  return {operand.tensor, type, times(operand.core, operand.along_k), true, std::nullopt};
}

/// The factors that do not vary with k.
std::vector<Factor> outer_factors(const Workload& workload, const Contraction& product) {
  std::vector<Factor> all = factored(workload, product.lhs).others;
  for (Factor& factor : factored(workload, product.rhs).others) all.push_back(std::move(factor));
  return all;
}

Formula with_scaled_products(const Workload& workload, Formula formula) {
  if (formula.kind == Formula::Kind::Product)
    return times(formula, outer_factors(workload, workload.product_at(formula.index)));
  for (Formula& operand : formula.operands) operand = with_scaled_products(workload, std::move(operand));
  return formula;
}

}  // namespace

Formula OperandPlan::term() const { return scale ? times(formula, Factor{*scale}) : formula; }

bool OperandPlan::is_rounded() const {
  return formula.kind != Formula::Kind::Tensor && (bits_of(type) == 16 || type == DataType::TF32);
}

std::array<OperandPlan, 2> ProductPlan::operands_of(int product) const {
  std::array<OperandPlan, 2> both = operands;
  if (product > 0 && twin) both.at(twin_side) = *twin;
  return both;
}

std::vector<OperandPlan> ProductPlan::all_operands() const {
  std::vector<OperandPlan> all(operands.begin(), operands.end());
  if (twin) all.push_back(*twin);
  return all;
}

std::vector<ResultFormula> ProductPlan::results() const {
  std::vector<ResultFormula> all{{kTensorC, epilogue}};
  all.insert(all.end(), further_results.begin(), further_results.end());
  return all;
}

std::optional<Formula> ProductPlan::scale(int product) const {
  std::vector<Factor> factors;
  for (const OperandPlan& each : operands_of(product)) {
    if (each.scale) factors.push_back({*each.scale});
  }
  return product_of(factors);
}

std::vector<int> ProductPlan::tensors_in_scales() const {
  return times(scale(0).value_or(Formula{}), Factor{scale(1).value_or(Formula{})}).tensors();
}

std::vector<int> ProductPlan::scale_tensors() const {
  Formula terms;
  for (const OperandPlan& each : all_operands()) terms = times(std::move(terms), Factor{each.term()});
  std::vector<int> all = terms.tensors();
  std::erase_if(all, [&](int tensor) { return operand(tensor).tensor == tensor; });
  return all;
}

DataType ProductPlan::accumulator_type() const {
  return operands[0].scale || operands[1].scale ? DataType::F32
                                                : info(type()).accumulator.value_or(DataType::F32);
}

ProductPlan plan_product(const Workload& workload) {
  std::vector operands{factored(workload, workload.product.lhs), factored(workload, workload.product.rhs)};
  if (workload.second_product) operands.push_back(factored(workload, workload.twin()));
  const DataType type = meeting_type(workload, operands);
  ProductPlan plan{{plan_operand(workload, operands[0], type), plan_operand(workload, operands[1], type)},
                   with_scaled_products(workload, workload.formula)};
  for (const auto& [tensor, formula] : workload.further_results)
    plan.further_results.push_back({tensor, with_scaled_products(workload, formula)});
  if (!workload.second_product) return plan;
  plan.twin = plan_operand(workload, operands.back(), type);
  plan.twin_side = workload.role_of(workload.twin()) == workload.product.lhs ? 0 : 1;
  if (plan.scale(1) && !plan.scale(0))
    plan.operands.at(plan.twin_side).scale = Formula{.kind = Formula::Kind::Number, .number = 1};
  return plan;
}

const MmaAtom* find_atom(std::string_view name, const ProductPlan& plan) {
  if (plan.type() == DataType::TF32X3) return find_atom(name, DataType::TF32, DataType::TF32);
  return find_atom(name, plan.operands[0].type, plan.operands[1].type);
}

}  // namespace tilewright
