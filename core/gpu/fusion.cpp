#include "gpu/fusion.h"

#include <algorithm>

#include "numeric/functions.h"

namespace tilewright::gpu {
namespace {

bool is_number(const Formula& part) { return part.kind == Formula::Kind::Number; }
bool is_number(const Formula& part, float value) { return is_number(part) && part.number == value; }
Formula number_formula(double value) {
  return {.kind = Formula::Kind::Number, .number = static_cast<float>(value)};
}

/// Of an operation whose operands are all numbers.
double constant_value(const Formula& part) {
  std::vector<double> x;
  x.reserve(part.operands.size());
  for (const Formula& operand : part.operands) x.push_back(operand.number);
  if (part.kind == Formula::Kind::Add) return x[0] + x[1];
  if (part.kind == Formula::Kind::Subtract) return x[0] - x[1];
  if (part.kind == Formula::Kind::Multiply) return x[0] * x[1];
  return element_functions()[part.index].reference(x.data());
}

class FusionMatcher {
 public:
  explicit FusionMatcher(const Workload& workload)
      : workload_(workload), result_axes_(workload.tensors[workload.result].axes) {}

  std::optional<Fusion> match(const Formula& formula) {
    const std::string_view function =
        formula.kind == Formula::Kind::Function ? element_functions()[formula.index].name : "";
    if (function == "relu") fusion_.activation = baseline::Activation::Relu;
    if (function == "gelu") fusion_.activation = baseline::Activation::Gelu;
    const Formula& sum = fusion_.activation == baseline::Activation::None ? formula : formula.operands[0];
    return add(sum, 1) && has_product_ ? std::optional(fusion_) : std::nullopt;
  }

 private:
  /// Multiplies the numbers of a term into `factor`, and lists its other factors.
  static void split(const Formula& term, float& factor, std::vector<const Formula*>& others) {
    if (is_number(term)) {
      factor *= term.number;
    } else if (term.kind == Formula::Kind::Multiply) {
      for (const Formula& operand : term.operands) split(operand, factor, others);
    } else if (term.is_quotient() && is_number(term.operands[1])) {
      factor /= term.operands[1].number;
      split(term.operands[0], factor, others);
    } else {
      others.push_back(&term);
    }
  }

  bool add(const Formula& term, float factor) {
    std::vector<const Formula*> parts;
    split(term, factor, parts);
    if (std::ranges::count(parts, Formula::Kind::Product, &Formula::kind) == 1)
      return add_product(parts, factor);
    if (parts.size() != 1) return false;
    const Formula& part = *parts[0];
    if (part.kind == Formula::Kind::Tensor) return add_tensor(part.index, factor);
    const bool subtracts = part.kind == Formula::Kind::Subtract;
    return (subtracts || part.kind == Formula::Kind::Add) && add(part.operands[0], factor) &&
           add(part.operands[1], subtracts ? -factor : factor);
  }

  bool add_product(const std::vector<const Formula*>& parts, float factor) {
    if (has_product_) return false;
    has_product_ = true;
    fusion_.alpha = factor;
    for (const Formula* part : parts) {
      if (part->kind == Formula::Kind::Product) continue;
      if (part->kind != Formula::Kind::Tensor || !is_fp8(workload_.input_type())) return false;
      const std::vector<Axis>& axes = workload_.tensors[part->index].axes;
      if (axes.size() > 1 || (axes.size() == 1 && axes[0] == Axis::B)) return false;
      fusion_.scales.push_back(part->index);
    }
    return true;
  }

  bool add_tensor(int tensor, float factor) {
    const std::vector<Axis>& axes = workload_.tensors[tensor].axes;
    if (axes.size() == 1 && axes[0] == result_axes_.back() && factor == 1 && !fusion_.bias) {
      fusion_.bias = tensor;
      return true;
    }
    if (fusion_.addend || axes.size() < 2 || !std::equal(axes.end() - 2, axes.end(), result_axes_.end() - 2))
      return false;
    fusion_.addend = tensor;
    fusion_.beta = factor;
    return true;
  }

  const Workload& workload_;
  const std::vector<Axis>& result_axes_;
  Fusion fusion_;
  bool has_product_ = false;
};

}  // namespace

Formula with_scalars(const Formula& formula, std::span<const float> scalars) {
  using Kind = Formula::Kind;
  if (formula.kind == Kind::Scalar) return number_formula(scalars[formula.index]);
  if (formula.operands.empty() || formula.kind == Kind::Product) return formula;
  Formula part = formula;
  for (Formula& operand : part.operands) operand = with_scalars(operand, scalars);
  if (std::ranges::all_of(part.operands, [](const Formula& operand) { return is_number(operand); }))
    return number_formula(constant_value(part));
  if (std::ranges::any_of(part.factors(), [](const Formula* factor) { return is_number(*factor, 0); }))
    return number_formula(0);
  if (part.kind == Kind::Function) return part;
  const float neutral = part.kind == Kind::Multiply ? 1 : 0;
  if (is_number(part.operands[1], neutral)) return part.operands[0];
  if (is_number(part.operands[0], neutral) && part.kind != Kind::Subtract) return part.operands[1];
  return part;
}

std::optional<Fusion> fusion_of(const Workload& workload, const Formula& formula) {
  return FusionMatcher(workload).match(formula);
}

bool is_fp8(DataType type) { return bits_of(type) == 8 && !is_integer(type); }

}  // namespace tilewright::gpu
