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
#include "schedule/products.h"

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

/// Values are written out wherever they are used, which could double a formula's length with each line.
constexpr int kMostTermsOfValues = 4096;

class FormulaReader {
 public:
  FormulaReader(Scope& scope, Workload& workload) : scope_(scope), workload_(workload) {}

  /// Leaves the workload as it was if it refuses.
  void read_statements() {
    const language::SyntaxTree& tree = scope_.tree();
    const std::vector<int> tensors = result_tensors(scope_, workload_);
    written_ = {tensors.begin(), tensors.end()};
    std::vector<ResultFormula> results;
    for (const language::ComputeStatement& statement : tree.computes) {
      result_ = tensors[results.size()];
      used_.insert(statement.result.text);
      has_product_ = false;
      results.push_back({result_, read(statement.formula)});
      if (!has_product_) throw Refusal(statement.formula.span, "the formula must hold the product A @ B");
    }
    products_.write_to(workload_);
    for (ResultFormula& result : results) {
      if (result.tensor == kTensorC) {
        workload_.formula = std::move(result.formula);
      } else {
        workload_.further_results.push_back(std::move(result));
      }
    }
    std::ranges::sort(workload_.further_results, {}, &ResultFormula::tensor);
    for (const auto& group : tree.groups) used_.insert(group.ends.text);
    for (const auto& tensor : tree.tensors) warn_if_unused(tensor.name);
    for (const auto& scalar : tree.scalars) warn_if_unused(scalar.name);
    for (const auto& value : tree.values) warn_if_unused(value.name);
  }

 private:
  void warn_if_unused(const language::Name& name) {
    if (!used_.contains(name.text))
      scope_.warn(name.span, fmt::format("'compute' does not use {}", name.text));
  }

  Formula read(const Expression& expression) {
    if (!open_values_.empty() && ++terms_of_values_ > kMostTermsOfValues) {
      throw Refusal(
          scope_.tree().values[open_values_.front()].span,
          fmt::format("with its values written out, the formula has over {} terms; use each less often",
                      with_commas(kMostTermsOfValues)));
    }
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
      for (const Symbol::Kind kind : {Symbol::Kind::Scalar, Symbol::Kind::Formula})
        std::ranges::copy(scope_.names_of(kind), std::back_inserter(known));
      language::refuse_unknown(
          expression.span, expression.text, known,
          fmt::format("there is no tensor or scalar '{}'", expression.text),
          fmt::format("declare it, as in scalar {0} = 1.0 or tensor {0}[n] f32", expression.text));
    }
    used_.insert(expression.text);
    if (symbol->kind == Symbol::Kind::Scalar) return {.kind = Formula::Kind::Scalar, .index = symbol->index};
    if (symbol->kind == Symbol::Kind::Formula) return read_value(expression, symbol->index);
    if (symbol->kind != Symbol::Kind::Tensor) return number(evaluate_real(expression, scope_));
    if (operand_) {
      check_in_operand(expression, symbol->index, *operand_);
    } else {
      check_in_epilogue(expression, symbol->index);
    }
    return {.kind = Formula::Kind::Tensor, .index = symbol->index};
  }

  Formula read_value(const Expression& use, int index) {
    if (std::ranges::count(open_values_, index) > 0)
      throw Refusal(use.span,
                    fmt::format("the value {} is defined by itself; give each part its own name", use.text));
    open_values_.push_back(index);
    Formula formula = read(scope_.tree().values[index].formula);
    open_values_.pop_back();
    return formula;
  }

  void check_in_epilogue(const Expression& use, int index) const {
    if (index < kTensorC) {
      throw Refusal(use.span,
                    fmt::format("{0} can stand only in the product A @ B. '@' binds tighter than '*', so a "
                                "formula of {0} needs brackets, as in (A * a_scale) @ (B * b_scale)",
                                use.text));
    }
    if (index != result_ && written_.contains(index)) {
      throw Refusal(
          use.span,
          fmt::format("{0} is a result, which only its own formula may read, as it was before the call; "
                      "name what {0} and {1} share, as in value x = A @ B",
                      use.text, workload_.tensors[result_].name));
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
    if (written_.contains(index)) {
      throw Refusal(use.span, fmt::format("{} cannot stand in the formula of {}; use it outside the product",
                                          use.text, own.name));
    }
    const Tensor& tensor = workload_.tensors[index];
    for (const Axis axis : tensor.axes) {
      if (own.has(axis) || (axis == Axis::B && own.has(Axis::M) && workload_.grouped())) continue;
      std::string way_out = fmt::format("give {} that axis too", own.name);
      if (axis != Axis::B) {
        way_out = fmt::format("index it by {} instead, or apply it to {}", own.has(Axis::M) ? "m" : "n",
                              own.has(Axis::M) ? "B" : "A");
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

  /// Adds the tensors that an expression names, also through values, in their order.
  void find_tensors(const Expression& expression, std::set<int>& values, std::vector<int>& found) const {
    for (const Expression& operand : expression.operands) find_tensors(operand, values, found);
    const Symbol* symbol = expression.is_word() ? scope_.peek(expression.text) : nullptr;
    if (symbol == nullptr) return;
    if (symbol->kind == Symbol::Kind::Tensor) found.push_back(symbol->index);
    if (symbol->kind == Symbol::Kind::Formula && values.insert(symbol->index).second)
      find_tensors(scope_.tree().values[symbol->index].formula, values, found);
  }

  /// What one side of a product multiplies: `usual`, or where that is absent, a tensor with its axes.
  [[nodiscard]] int operand_in(const Expression& side, int usual) const {
    std::set<int> values;
    std::vector<int> named;
    find_tensors(side, values, named);
    const auto like_it = std::ranges::find_if(named, [&](int index) {
      const Tensor& tensor = workload_.tensors[index];
      return tensor.has(usual == kTensorA ? Axis::M : Axis::N) && tensor.has(Axis::K) && !tensor.has_blocks();
    });
    return like_it == named.end() || std::ranges::count(named, usual) > 0 ? usual : *like_it;
  }

  Formula read_product(const Expression& expression) {
    if (operand_)
      throw Refusal(expression.span,
                    "a product cannot be an operand of another; compute it in a kernel of its own");
    has_product_ = true;
    const auto is = [&](int i, std::string_view tensor) {
      return expression.operands[i].is_word() && expression.operands[i].text == tensor;
    };
    if (is(0, "B") || is(1, "A")) refuse_order(expression.span);
    Contraction product{operand_in(expression.operands[0], kTensorA),
                        operand_in(expression.operands[1], kTensorB)};
    product.lhs_formula = read_operand(expression.operands[0], product.lhs);
    product.rhs_formula = read_operand(expression.operands[1], product.rhs);
    return {.index = products_.add(workload_, product, expression.span)};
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
  Workload& workload_;
  ProductList products_;
  std::set<int> written_;
  int result_ = kTensorC;         ///< The tensor that is being computed.
  std::vector<int> open_values_;  ///< Those that are being read, outermost first.
  int terms_of_values_ = 0;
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
  for (int index = 0; const language::ValueStatement& statement : tree.values) {
    scope.declare(statement.name, [&] { return Symbol{Symbol::Kind::Formula, index}; });
    ++index;
  }
  if (std::ranges::count(tree.broken, "compute", &language::BrokenDeclaration::keyword) > 0)
    throw AlreadyRefused();
  if (tree.computes.empty())
    throw Refusal({}, "the schedule does not say what to compute; add a line such as: compute C = A @ B");
  FormulaReader(scope, workload).read_statements();
}

}  // namespace tilewright
