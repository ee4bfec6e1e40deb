// Leaves, reals, and walks over expressions. Integer algebra is in arithmetic.cpp, conditions in logic.cpp.

#include "ir/expr.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>

#include "ir/node.h"
#include "support/diagnostic.h"
#include "support/interruption.h"

namespace tilewright::ir {
namespace {

__extension__ using Wide = __int128;

std::int64_t saturate(Wide value) {
  return static_cast<std::int64_t>(std::clamp<Wide>(value, -Range::kHuge, Range::kHuge));
}

std::size_t mix(std::size_t hash, std::size_t value) {
  return (std::rotl(hash, 23) ^ value) * 0x9e3779b97f4a7c15U;
}

Var make_variable(ExprNode node) {
  static std::atomic<std::int64_t> serial = 0;
  node.op = Op::Var;
  node.value = ++serial;
  return seal(std::move(node));
}

}  // namespace

std::int64_t saturating_add(std::int64_t a, std::int64_t b) { return saturate(static_cast<Wide>(a) + b); }
std::int64_t saturating_multiply(std::int64_t a, std::int64_t b) {
  return saturate(static_cast<Wide>(a) * b);
}

Range operator+(Range a, Range b) { return {saturating_add(a.min, b.min), saturating_add(a.max, b.max)}; }

Range operator*(Range a, Range b) {
  const auto [least, most] =
      std::minmax({saturating_multiply(a.min, b.min), saturating_multiply(a.min, b.max),
                   saturating_multiply(a.max, b.min), saturating_multiply(a.max, b.max)});
  return {least, most};
}

Expr seal(ExprNode node) {
  interruption_point();
  std::size_t hash = mix(static_cast<std::size_t>(node.op) + 1, node.value);
  hash = mix(hash, std::bit_cast<std::uint32_t>(node.real));
  for (const Expr& operand : node.operands) hash = mix(hash, operand->hash);
  for (const std::int64_t factor : node.factors) hash = mix(hash, factor);
  node.hash = hash;
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

Expr make_node(Op op, Type type, std::vector<Expr> operands, Range range, std::int64_t multiple) {
  if (type == Type::Int && range.min == range.max && std::abs(range.min) < Range::kHuge) return range.min;
  return seal(
      {.op = op, .type = type, .operands = std::move(operands), .range = range, .multiple = multiple});
}

Expr::Expr(std::int64_t value)
    : Expr(seal({.value = value, .range = {value, value}, .multiple = std::abs(value)})) {}

std::optional<std::int64_t> Expr::constant() const {
  if (!node_ || node_->op != Op::Const || is_data(node_->type)) return std::nullopt;
  return node_->value;
}

Var make_var(std::string name, Range range, std::int64_t multiple) {
  return make_variable({.name = std::move(name), .range = range, .multiple = multiple});
}

Var make_real_var(std::string name) { return make_variable({.type = Type::Real, .name = std::move(name)}); }

Var make_builtin(Builtin builtin, Range range) {
  static constexpr std::array kNames{"",           "threadIdx.x", "threadIdx.y", "threadIdx.z",
                                     "blockIdx.x", "blockIdx.y",  "blockIdx.z",  "gridDim.x",
                                     "gridDim.y",  "gridDim.z",   "elect_one()"};
  return make_variable({.type = builtin == Builtin::Elected ? Type::Bool : Type::Int,
                        .builtin = builtin,
                        .name = kNames.at(static_cast<int>(builtin)),
                        .range = range});
}

Expr real(float value) { return seal({.type = Type::Real, .real = value}); }

Expr boolean(bool value) {
  const std::int64_t bit = value ? 1 : 0;
  return seal({.type = Type::Bool, .value = bit, .range = {bit, bit}});
}

Expr named(std::string name, const Expr& value, Range range) {
  // The hardware's indices are unsigned in CUDA, so they are named, and thereby made ints, like any
  // expression.
  const bool has_name = value->op == Op::Named || (value->op == Op::Var && value->builtin == Builtin::None);
  if (value->op == Op::Const || has_name) return value;
  return seal({.op = Op::Named,
               .type = value->type,
               .operands = {value},
               .name = std::move(name),
               .range = {std::max(range.min, value->range.min), std::min(range.max, value->range.max)},
               .multiple = value->multiple});
}

Expr load(Buffer buffer, const Expr& index) {
  const Type type = is_integer(buffer->element) ? Type::Word : Type::Real;
  return seal({.op = Op::Load, .type = type, .operands = {index}, .buffer = std::move(buffer)});
}

Expr load_index(Buffer buffer, const Expr& index) {
  ensure(buffer->element == DataType::I32, "an index is loaded from a buffer of another type");
  return seal(
      {.op = Op::Load,
       .operands = {index},
       .buffer = std::move(buffer),
       .range = {std::numeric_limits<std::int32_t>::min(), std::numeric_limits<std::int32_t>::max()}});
}

Expr search(Buffer buffer, const Expr& count, const Expr& key) {
  if (count.is(1)) return 0;
  const Range range{0, count->range.max - 1};
  return seal({.op = Op::Search, .operands = {count, key}, .buffer = std::move(buffer), .range = range});
}

Expr zero(DataType type) { return seal({.type = is_integer(type) ? Type::Word : Type::Real}); }

Expr to_real(const Expr& data) {
  return data->type == Type::Real ? data : make_node(Op::ToReal, Type::Real, {data});
}

Expr unpack(DataType type, const Expr& byte, const Expr& which) {
  return seal(
      {.op = Op::Unpack, .type = Type::Real, .value = static_cast<int>(type), .operands = {byte, which}});
}

Expr to_tf32(const Expr& value) { return make_node(Op::ToTf32, Type::Real, {value}); }

Expr fma(const Expr& a, const Expr& b, const Expr& addend) {
  return a->type == Type::Word ? addend + (a * b) : make_node(Op::Fma, Type::Real, {a, b, addend});
}

Expr apply_function(int function, std::vector<Expr> arguments) {
  return seal({.op = Op::Function, .type = Type::Real, .value = function, .operands = std::move(arguments)});
}

bool same(const Expr& a, const Expr& b) {
  if (a.get() == b.get()) return true;
  if (!a.defined() || !b.defined() || a->hash != b->hash) return false;
  return a->op == b->op && a->type == b->type && a->value == b->value && a->real == b->real &&
         a->buffer == b->buffer && a->factors == b->factors &&
         std::ranges::equal(a->operands, b->operands, same);
}

Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& replace) {
  if (Expr replaced = replace(expr); replaced.defined()) return replaced;
  if (expr->operands.empty()) return expr;
  std::vector<Expr> operands;
  operands.reserve(expr->operands.size());
  bool changed = false;
  for (const Expr& operand : expr->operands) {
    operands.push_back(rewrite(operand, replace));
    changed = changed || operands.back().get() != operand.get();
  }
  return changed ? with_operands(expr, operands) : expr;
}

Expr substitute(const Expr& expr, const Substitution& values) {
  return rewrite(expr, [&](const Expr& node) -> Expr {
    if (node->op != Op::Var) return {};
    for (const auto& [var, value] : values) {
      if (var.get() == node.get()) return value;
    }
    return node;
  });
}

void visit(const Expr& expr, const std::function<void(const Expr&)>& visitor) {
  for (const Expr& operand : expr->operands) visit(operand, visitor);
  visitor(expr);
}

bool uses(const Expr& expr, const Var& var) {
  return expr.get() == var.get() ||
         std::ranges::any_of(expr->operands, [&](const Expr& operand) { return uses(operand, var); });
}

std::int64_t evaluate(const Expr& expr, const Bindings& bindings) {
  const auto at = [&](int index) { return evaluate(expr->operands[index], bindings); };
  const auto truth = [](bool holds) -> std::int64_t { return holds ? 1 : 0; };
  switch (expr->op) {
    case Op::Const: return expr->value;
    case Op::Var:
      for (const auto& [var, value] : bindings) {
        if (var.get() == expr.get()) return value;
      }
      internal_error("no value for " + expr->name);
    case Op::Named:
    case Op::Edge: return at(0);
    case Op::Sum: {
      std::int64_t total = expr->value;
      for (int i = 0; i < std::ssize(expr->factors); ++i) {
        total = saturating_add(total, saturating_multiply(expr->factors[i], at(i)));
      }
      return total;
    }
    case Op::Mul: return saturating_multiply(at(0), at(1));
    case Op::Div:
    case Op::Mod: {
      const std::int64_t divisor = at(1);
      if (divisor <= 0) internal_error("a divisor is not positive");
      return expr->op == Op::Div ? at(0) / divisor : at(0) % divisor;
    }
    case Op::Min: return std::min(at(0), at(1));
    case Op::Max: return std::max(at(0), at(1));
    case Op::Xor: return at(0) ^ at(1);
    case Op::Shl: return at(0) << at(1);
    case Op::Less: return truth(at(0) < at(1));
    case Op::Equal: return truth(at(0) == at(1));
    case Op::Not: return truth(at(0) == 0);
    case Op::And: return truth(at(0) != 0 && at(1) != 0);
    case Op::Or: return truth(at(0) != 0 || at(1) != 0);
    case Op::Select: return at(at(0) != 0 ? 1 : 2);
    default: internal_error("not an integer expression");
  }
}

}  // namespace tilewright::ir
