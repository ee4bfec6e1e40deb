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
  add_factors(workload, workload.product.formula_of(tensor), false, found);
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

/// The wider operand's type. Two narrow ones meet in 8 bits if nothing is lost by that, and else in bf16.
DataType meeting_type(const Workload& workload, const Factored& a, const Factored& b) {
  const auto either_is = [&](DataType type) { return a.stored == type || b.stored == type; };
  for (const DataType type : {DataType::F32, DataType::TF32X3, DataType::TF32}) {
    if (either_is(type)) return type;
  }
  const DataType wider = bits_of(a.stored) >= bits_of(b.stored) ? a.stored : b.stored;
  // Neither 16-bit type holds the other.
  if (bits_of(wider) == 16)
    return bits_of(a.stored) == bits_of(b.stored) && a.stored != b.stored ? DataType::TF32 : wider;
  const DataType narrow = is_packed(wider) ? DataType::I8 : wider;
  const auto suits = [&](const Factored& operand) {
    return fits_exactly(operand, narrow) && has_whole_scales(workload, operand, narrow);
  };
  return suits(a) && suits(b) ? narrow : DataType::BF16;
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

Formula with_scaled_product(Formula formula, const std::vector<Factor>& factors) {
  if (formula.kind == Formula::Kind::Product) return times(std::move(formula), factors);
  for (Formula& operand : formula.operands) operand = with_scaled_product(std::move(operand), factors);
  return formula;
}

}  // namespace

Formula OperandPlan::term() const { return scale ? times(formula, Factor{*scale}) : formula; }

bool OperandPlan::is_rounded() const {
  return formula.kind != Formula::Kind::Tensor && (bits_of(type) == 16 || type == DataType::TF32);
}

std::optional<Formula> ProductPlan::scale() const {
  std::vector<Factor> factors;
  for (const OperandPlan& each : operands) {
    if (each.scale) factors.push_back({*each.scale});
  }
  return product_of(factors);
}

std::vector<int> ProductPlan::scale_tensors() const {
  std::vector<int> all = times(operands[0].term(), Factor{operands[1].term()}).tensors();
  std::erase_if(all,
                [&](int tensor) { return tensor == operands[0].tensor || tensor == operands[1].tensor; });
  return all;
}

DataType ProductPlan::accumulator_type() const {
  return operands[0].scale || operands[1].scale ? DataType::F32
                                                : info(type()).accumulator.value_or(DataType::F32);
}

ProductPlan plan_product(const Workload& workload) {
  const Factored a = factored(workload, workload.product.lhs);
  const Factored b = factored(workload, workload.product.rhs);
  const DataType type = meeting_type(workload, a, b);
  std::vector<Factor> others = a.others;
  others.insert(others.end(), b.others.begin(), b.others.end());
  return {{plan_operand(workload, a, type), plan_operand(workload, b, type)},
          with_scaled_product(workload.formula, others)};
}

const MmaAtom* find_atom(std::string_view name, const ProductPlan& plan) {
  if (plan.type() == DataType::TF32X3) return find_atom(name, DataType::TF32, DataType::TF32);
  return find_atom(name, plan.operands[0].type, plan.operands[1].type);
}

}  // namespace tilewright
