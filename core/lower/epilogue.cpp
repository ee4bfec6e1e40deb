#include "lower/access.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// A formula at one element, in f32.
struct Evaluation {
  const TileKernel& kernel;
  const std::vector<Expr>& sums;
  const ElementReader& read;

  [[nodiscard]] Expr multiplied(const Formula& part) const {
    if (part.kind != Formula::Kind::Multiply) return of(part);
    return multiplied(part.operands[0]) * multiplied(part.operands[1]);
  }

  [[nodiscard]] Expr called(const Formula& function) const {
    std::vector<Expr> arguments;
    arguments.reserve(function.operands.size());
    for (const Formula& argument : function.operands) arguments.push_back(of(argument));
    return apply_function(function.index, std::move(arguments));
  }

  [[nodiscard]] Expr unless_a_factor_is_zero(const Formula& formula, const Expr& term) const {
    const Workload& workload = kernel.workload();
    Expr vanishes = boolean(false);
    for (const Formula* factor : formula.factors()) {
      if (workload.is_scalar(*factor) && !workload.is_scalar(formula))
        vanishes = logical_or(vanishes, is_zero(of(*factor)));
    }
    return select(vanishes, real(0), term);
  }

  [[nodiscard]] Expr of(const Formula& formula) const {
    const auto operand = [&](int i) { return of(formula.operands[i]); };
    switch (formula.kind) {
      case Formula::Kind::Product: return to_real(sums.at(formula.index));
      case Formula::Kind::Number: return real(formula.number);
      case Formula::Kind::Scalar: return kernel.scalars[formula.index];
      case Formula::Kind::Tensor: return read(formula.index);
      case Formula::Kind::Add: return operand(0) + operand(1);
      case Formula::Kind::Subtract: return operand(0) - operand(1);
      case Formula::Kind::Multiply: return unless_a_factor_is_zero(formula, multiplied(formula));
      case Formula::Kind::Function: return unless_a_factor_is_zero(formula, called(formula));
    }
    internal_error("an unknown formula");
  }
};

}  // namespace

Expr evaluate(const TileKernel& kernel, const Formula& formula, const ElementReader& read) {
  return Evaluation{kernel, {}, read}.of(formula);
}

Expr epilogue(const TileKernel& kernel, const Formula& formula, const View& result,
              const std::vector<Expr>& sums, const ElementReader& read) {
  // An integer sum that is stored as it is stays exact.
  if (formula.kind == Formula::Kind::Product && result.type == kernel.product_plan().accumulator_type())
    return sums.at(formula.index);
  return Evaluation{kernel, sums, read}.of(formula);
}

}  // namespace tilewright::lowering
