#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "numeric/functions.h"
#include "schedule/declarations.h"
#include "schedule/evaluate.h"

namespace tilewright {
namespace {

using language::Expression;

double constant(const Expression& expression, const Scope& scope) {
  if (expression.kind == Expression::Kind::Real) return expression.real;
  const bool arithmetic =
      expression.kind == Expression::Kind::Operation && expression.text.find_first_of("+-*/") == 0;
  if (!arithmetic) return static_cast<double>(evaluate_integer(expression, scope));
  const double a = constant(expression.operands[0], scope);
  if (expression.operands.size() == 1) return expression.text == "-" ? -a : a;
  const double b = constant(expression.operands[1], scope);
  if (expression.text == "+") return a + b;
  if (expression.text == "-") return a - b;
  if (expression.text == "*") return a * b;
  if (b == 0) throw Refusal(expression.span, "this divides by zero");
  return a / b;
}

/// Functions whose names are one letter apart are different functions, as elu, selu and relu6 are. So a name
/// is taken for a slip only if it has another's very letters, or nearly all of a long one's.
[[noreturn]] void refuse_function(const Expression& call) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kSynonyms{
      {{"swish", "silu"},
       {"gelu_tanh", "gelu"},
       {"gelu_new", "gelu"},
       {"expit", "sigmoid"},
       {"fabs", "abs"},
       {"maximum", "max"},
       {"minimum", "min"},
       {"clip", "clamp"},
       {"relu6", "clamp(x, 0, 6)"}}};
  const std::string problem = fmt::format("there is no function '{}'", call.text);
  for (const auto& [theirs, ours] : kSynonyms) {
    if (!language::same_ignoring_case(theirs, call.text)) continue;
    const std::string message = fmt::format("{}; {} does its job", problem, ours);
    if (!find_element_function(ours)) throw Refusal(call.name_span, message);
    throw language::refusal_with_fix(call.name_span, message, call.name_span, std::string(ours));
  }
  const auto letters = [](std::string_view name) {
    std::set<int> all;
    for (const unsigned char letter : name) all.insert(std::tolower(letter));
    return all;
  };
  const language::Words functions = element_function_names();
  language::Words slips;
  std::ranges::copy_if(functions, std::back_inserter(slips), [&](std::string_view name) {
    return letters(name) == letters(call.text) || (name.size() > 5 && name.size() == call.text.size() + 1);
  });
  language::refuse_unknown(call.name_span, call.text, slips, problem,
                           "there are " + language::listed(functions, "and"));
}

class FormulaReader {
 public:
  FormulaReader(Scope& scope, const Workload& workload) : scope_(scope), workload_(workload) {}

  [[nodiscard]] const Contraction& product() const { return product_; }

  Formula read_statement(const language::ComputeStatement& statement) {
    if (statement.result.text != "C") {
      throw language::refusal_with_fix(statement.result.span, "the result is called C", statement.result.span,
                                       "C");
    }
    Formula formula = read(statement.formula);
    if (!has_product_) throw Refusal(statement.formula.span, "the formula must hold the product A @ B");
    for (const auto& tensor : scope_.tree().tensors) warn_if_unused(tensor.name);
    for (const auto& scalar : scope_.tree().scalars) warn_if_unused(scalar.name);
    return formula;
  }

 private:
  void warn_if_unused(const language::Name& name) {
    if (!used_.contains(name.text))
      scope_.warn(name.span, fmt::format("'compute' does not use {}", name.text));
  }

  Formula read(const Expression& expression) {
    switch (expression.kind) {
      case Expression::Kind::Integer:
      case Expression::Kind::Real: return number(evaluate_real(expression, scope_));
      case Expression::Kind::Operation: return operation(expression);
      case Expression::Kind::Call: return function(expression);
      case Expression::Kind::Name:
      case Expression::Kind::Quoted: break;
    }
    return name(expression);
  }

  static Formula number(float value) { return {.kind = Formula::Kind::Number, .number = value}; }

  static Formula node(Formula::Kind kind, Formula first, std::optional<Formula> second = std::nullopt) {
    Formula formula{.kind = kind};
    formula.operands.push_back(std::move(first));
    if (second) formula.operands.push_back(std::move(*second));
    return formula;
  }

  Formula name(const Expression& expression) {
    const Symbol* symbol = scope_.find(expression.text);
    if (symbol == nullptr) {
      language::Words known = scope_.names_of(Symbol::Kind::Tensor);
      for (const std::string_view scalar : scope_.names_of(Symbol::Kind::Scalar)) known.push_back(scalar);
      language::refuse_unknown(
          expression.span, expression.text, known,
          fmt::format("there is no tensor or scalar '{}'", expression.text),
          fmt::format("declare it, as in scalar {0} = 1.0 or tensor {0}[n] f32", expression.text));
    }
    used_.insert(expression.text);
    if (symbol->kind == Symbol::Kind::Scalar) return {.kind = Formula::Kind::Scalar, .index = symbol->index};
    if (symbol->kind != Symbol::Kind::Tensor) return number(evaluate_real(expression, scope_));
    if (operand_) {
      check_in_operand(expression, symbol->index, *operand_);
    } else {
      check_in_epilogue(expression, symbol->index);
    }
    return {.kind = Formula::Kind::Tensor, .index = symbol->index};
  }

  void check_in_epilogue(const Expression& use, int index) const {
    if (index < kTensorC) {
      throw Refusal(use.span,
                    fmt::format("{0} can stand only in the product A @ B. '@' binds tighter than '*', so a "
                                "formula of {0} needs brackets, as in (A * a_scale) @ (B * b_scale)",
                                use.text));
    }
    const Tensor& tensor = workload_.tensors[index];
    if (!tensor.has(Axis::K)) return;
    throw Refusal(
        use.span,
        fmt::format(
            "{} varies with k, which is summed away outside the product; apply it to an operand, as in {}",
            use.text, tensor.has(Axis::M) ? "(A * " + use.text + ") @ B" : "A @ (B * " + use.text + ")"));
  }

  void check_in_operand(const Expression& use, int index, int operand) const {
    if (index == operand) return;
    const Tensor& own = workload_.tensors[operand];
    if (index < kTensorC) refuse_order(use.span);
    if (index == kTensorC)
      throw Refusal(use.span,
                    fmt::format("C cannot stand in the formula of {}; use it outside the product", own.name));
    const Tensor& tensor = workload_.tensors[index];
    for (const Axis axis : tensor.axes) {
      if (own.has(axis)) continue;
      std::string way_out = fmt::format("give {} that axis too", own.name);
      if (axis != Axis::B) {
        way_out = fmt::format("index it by {} instead, or apply it to {}", operand == kTensorA ? "m" : "n",
                              workload_.tensors[product_.other_than(operand)].name);
      }
      throw Refusal(use.span, fmt::format("{} has the axis {}, which {} lacks; {}", tensor.name,
                                          name_of(axis), own.name, way_out));
    }
  }

  [[noreturn]] static void refuse_order(Span span) {
    throw Refusal(span, "the product is written A @ B; the order of a tensor's axes transposes it");
  }

  Formula function(const Expression& call) {
    const std::optional<int> found = find_element_function(call.text);
    if (!found) refuse_function(call);
    const int arity = element_functions()[*found].arity;
    if (std::ssize(call.operands) != arity) {
      constexpr std::array kCounts{"one argument", "two arguments", "three arguments"};
      throw Refusal(call.span, fmt::format("{} takes {}", call.text, kCounts.at(arity - 1)));
    }
    Formula formula{.kind = Formula::Kind::Function, .index = *found};
    for (const Expression& operand : call.operands) formula.operands.push_back(read(operand));
    if (formula.is_quotient() && formula.operands[1].kind == Formula::Kind::Number &&
        formula.operands[1].number == 0)
      throw Refusal(call.span, "this divides by zero");
    return formula;
  }

  Formula read_operand(const Expression& expression, int tensor) {
    operand_ = tensor;
    Formula formula = read(expression);
    operand_.reset();
    if (formula.reads(tensor)) return formula;
    throw Refusal(
        expression.span,
        fmt::format(
            "the product is written A @ B, and this side lacks {0}; a formula of {0} needs brackets, as "
            "in (A * a_scale) @ (B * b_scale)",
            workload_.tensors[tensor].name));
  }

  Formula read_product(const Expression& expression) {
    if (std::exchange(has_product_, true))
      throw Refusal(expression.span, "A @ B can stand only once in the formula");
    const auto is = [&](int i, std::string_view tensor) {
      return expression.operands[i].is_word() && expression.operands[i].text == tensor;
    };
    if (is(0, "B") || is(1, "A")) refuse_order(expression.span);
    product_.lhs_formula = read_operand(expression.operands[0], product_.lhs);
    product_.rhs_formula = read_operand(expression.operands[1], product_.rhs);
    return {};
  }

  Formula operation(const Expression& expression) {
    const std::string& op = expression.text;
    if (op == "@") return read_product(expression);
    if (find_element_function(op)) return function(expression);
    if (op != "+" && op != "-" && op != "*")
      throw Refusal(expression.span, fmt::format("a formula has + - * and /, but no '{}'", op));
    Formula first = read(expression.operands[0]);
    if (expression.operands.size() == 1) {
      if (op == "+") return first;
      if (first.kind == Formula::Kind::Number) return number(-first.number);
      return node(Formula::Kind::Multiply, number(-1), std::move(first));
    }
    Formula::Kind kind = Formula::Kind::Multiply;
    if (op != "*") kind = op == "+" ? Formula::Kind::Add : Formula::Kind::Subtract;
    return node(kind, std::move(first), read(expression.operands[1]));
  }

  Scope& scope_;
  const Workload& workload_;
  Contraction product_;
  std::optional<int> operand_;  ///< The tensor whose formula is being read.
  bool has_product_ = false;
  std::set<std::string> used_{"A", "B", "C"};
};

}  // namespace

float evaluate_real(const Expression& expression, const Scope& scope) {
  const double value = constant(expression, scope);
  if (std::isnan(value) || std::abs(value) > std::numeric_limits<float>::max()) {
    throw Refusal(expression.span,
                  fmt::format("{} is beyond the range of f32", scope.source(expression.span)));
  }
  return static_cast<float>(value);
}

void read_formula(Scope& scope, Workload& workload) {
  const language::SyntaxTree& tree = scope.tree();
  if (tree.computes.empty()) {
    if (std::ranges::count(tree.broken, "compute", &language::BrokenDeclaration::keyword) > 0)
      throw AlreadyRefused();
    throw Refusal({}, "the schedule does not say what to compute; add a line such as: compute C = A @ B");
  }
  if (tree.computes.size() > 1) {
    throw Refusal(tree.computes[1].span, fmt::format("C is already computed on line {}; write one formula",
                                                     tree.computes[0].span.line));
  }
  FormulaReader reader(scope, workload);
  workload.formula = reader.read_statement(tree.computes[0]);
  workload.product = reader.product();
}

}  // namespace tilewright
