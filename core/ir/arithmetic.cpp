// Integer operators, each simplifying its result from the ranges and multiples of its operands.

#include <algorithm>
#include <bit>
#include <numeric>

#include "ir/expr.h"
#include "ir/linear.h"
#include "ir/node.h"
#include "support/diagnostic.h"

namespace tilewright::ir {
namespace {

Expr scaled_sum(const Expr& a, const Expr& b, std::int64_t factor) {
  Linear sum(a);
  sum.add(b, factor);
  return sum.build();
}

Expr scale(const Expr& a, std::int64_t factor) {
  if (factor == 1) return a;
  Linear sum;
  sum.add(a, factor);
  return sum.build();
}

Linear::Term as_term(const Expr& a) {
  if (a->op == Op::Sum && a->value == 0 && a->operands.size() == 1) return {a->operands[0], a->factors[0]};
  return {a, 1};
}

bool is_zero(const Linear& sum) { return sum.terms.empty() && sum.constant == 0; }

/// The greatest divisor of `c` that can be divided out of the sum as it is written.
std::int64_t common_factor(const Linear& sum, std::int64_t c) {
  c = std::gcd(c, sum.constant);
  for (const Linear::Term& term : sum.terms) c = std::gcd(c, term.factor);
  return c;
}

Expr divide_out(Linear sum, std::int64_t factor) {
  sum.constant /= factor;
  for (Linear::Term& term : sum.terms) term.factor /= factor;
  return sum.build();
}

/// For a sum whose terms are all multiples of `c`, by their factors or by their atoms.
Expr divide_exactly(const Linear& sum, std::int64_t c) {
  Expr quotient = sum.constant / c;
  for (const Linear::Term& term : sum.terms) {
    const std::int64_t shared = std::gcd(term.factor, c);
    quotient = quotient + (term.atom / (c / shared) * (term.factor / shared));
  }
  return quotient;
}

std::optional<std::int64_t> constant_divisor(const Expr& a, Op op) {
  return a->op == op && a->operands[0]->range.min >= 0 ? a->operands[1].constant() : std::nullopt;
}

/// a / c for a ≥ 0 and c > 1.
Expr divide(const Expr& a, std::int64_t c) {
  const Range range{a->range.min / c, a->range.max == Range::kHuge ? Range::kHuge : a->range.max / c};
  if (range.min == range.max) return range.min;
  if (const auto d = constant_divisor(a, Op::Div)) return a->operands[0] / saturating_multiply(*d, c);
  if (const auto d = constant_divisor(a, Op::Mod); d && *d % c == 0) return a->operands[0] / c % (*d / c);
  if (a->op == Op::Sum) {
    const Linear sum(a);
    if (const Parted parts = part_by(sum, c); !is_zero(parts.coarse) && parts.fine.range().min >= 0) {
      return divide_exactly(parts.coarse, c) + parts.fine.build() / c;
    }
    if (const Parted parts = part_without_carry(sum, c);
        !is_zero(parts.fine) && parts.coarse.range().min >= 0) {
      return parts.coarse.build() / c;
    }
    if (const std::int64_t factor = common_factor(sum, c); factor > 1)
      return divide_out(sum, factor) / (c / factor);
  }
  return make_node(Op::Div, Type::Int, {a, c}, range, a->multiple % c == 0 ? a->multiple / c : 1);
}

/// a % c for a ≥ 0 and c > 1.
Expr remainder(const Expr& a, std::int64_t c) {
  if (a->multiple % c == 0) return 0;
  if (a->range.max < Range::kHuge && a->range.min / c == a->range.max / c) return a - (a->range.min / c * c);
  if (const auto d = constant_divisor(a, Op::Mod); d && *d % c == 0) return a->operands[0] % c;
  if (a->op == Op::Sum) {
    const Linear sum(a);
    if (const Parted parts = part_by(sum, c); !is_zero(parts.coarse) && parts.fine.range().min >= 0) {
      return parts.fine.build() % c;
    }
    if (const Parted parts = part_without_carry(sum, c);
        !is_zero(parts.fine) && parts.coarse.range().min >= 0) {
      return (parts.coarse.build() % c) + parts.fine.build();
    }
    if (const std::int64_t factor = common_factor(sum, c); factor > 1) {
      return divide_out(sum, factor) % (c / factor) * factor;
    }
  }
  const std::int64_t multiple = std::gcd(a->multiple, c);
  return make_node(Op::Mod, Type::Int, {a, c}, {0, c - multiple}, multiple);
}

}  // namespace

Expr operator+(const Expr& a, const Expr& b) {
  if (is_data(a->type)) return make_node(Op::RealAdd, a->type, {a, b});
  if (a.is(0)) return b;
  return b.is(0) ? a : scaled_sum(a, b, 1);
}

Expr operator-(const Expr& a, const Expr& b) {
  if (is_data(a->type)) return make_node(Op::RealSub, a->type, {a, b});
  return b.is(0) ? a : scaled_sum(a, b, -1);
}

Expr operator*(const Expr& a, const Expr& b) {
  if (is_data(a->type)) return make_node(Op::RealMul, a->type, {a, b});
  if (const auto c = b.constant()) return scale(a, *c);
  if (const auto c = a.constant()) return scale(b, *c);
  const Linear::Term x = as_term(a);
  const Linear::Term y = as_term(b);
  const std::int64_t multiple = saturating_multiply(x.atom->multiple, y.atom->multiple);
  const Expr product = make_node(Op::Mul, Type::Int, {x.atom, y.atom}, x.atom->range * y.atom->range,
                                 multiple < Range::kHuge ? multiple : 1);
  return scale(product, saturating_multiply(x.factor, y.factor));
}

Expr operator/(const Expr& a, const Expr& b) {
  const auto c = b.constant();
  if (c && *c <= 0) internal_error("a divisor is not positive");
  if (c == 1 || a.is(0)) return a;
  if (c && a->range.min >= 0) return divide(a, *c);
  const std::int64_t least = std::max<std::int64_t>(b->range.min, 1);
  const std::int64_t most = std::max<std::int64_t>(b->range.max, 1);
  const auto quotient = [](std::int64_t x, std::int64_t y) {
    return std::abs(x) == Range::kHuge ? x : x / y;
  };
  return make_node(Op::Div, Type::Int, {a, b},
                   {quotient(a->range.min, a->range.min < 0 ? least : most),
                    quotient(a->range.max, a->range.max < 0 ? most : least)});
}

Expr operator%(const Expr& a, const Expr& b) {
  const auto c = b.constant();
  if (c && *c <= 0) internal_error("a divisor is not positive");
  if (c == 1 || a.is(0)) return 0;
  if (c && a->range.min >= 0) return remainder(a, *c);
  if (a->range.min >= 0 && a->range.max < b->range.min) return a;
  const std::int64_t most = std::max<std::int64_t>(b->range.max - 1, 0);
  return make_node(
      Op::Mod, Type::Int, {a, b},
      {std::clamp<std::int64_t>(a->range.min, -most, 0), std::clamp<std::int64_t>(a->range.max, 0, most)});
}

Expr operator^(const Expr& a, const Expr& b) {
  ensure(a->range.min >= 0 && b->range.min >= 0, "xor of a negative number");
  if (a.is(0)) return b;
  if (b.is(0)) return a;
  if (a->op == Op::Const && b->op == Op::Const) return a->value ^ b->value;
  const auto [small, large] = std::minmax(a->range.max, b->range.max);
  const auto touched = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(small) + 1) - 1);
  const std::int64_t multiple = std::gcd(a->multiple, b->multiple);
  return make_node(Op::Xor, Type::Int, {a, b}, {0, large | touched}, multiple & -multiple);
}

Expr operator<<(const Expr& a, const Expr& b) {
  ensure(a->range.min >= 0 && b->range.min >= 0 && b->range.max < 32, "a shift is out of range");
  if (const auto c = b.constant()) return a * (std::int64_t{1} << *c);
  return make_node(Op::Shl, Type::Int, {a, b}, a->range * Range{1, std::int64_t{1} << b->range.max});
}

Expr min(const Expr& a, const Expr& b) {
  const Range gap = (b - a)->range;
  if (gap.min >= 0) return a;
  if (gap.max <= 0) return b;
  return make_node(Op::Min, Type::Int, {a, b},
                   {std::min(a->range.min, b->range.min), std::min(a->range.max, b->range.max)},
                   std::gcd(a->multiple, b->multiple));
}

Expr max(const Expr& a, const Expr& b) {
  const Range gap = (a - b)->range;
  if (gap.min >= 0) return a;
  if (gap.max <= 0) return b;
  return make_node(Op::Max, Type::Int, {a, b},
                   {std::max(a->range.min, b->range.min), std::max(a->range.max, b->range.max)},
                   std::gcd(a->multiple, b->multiple));
}

Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }

Expr round_up(const Expr& a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

Expr with_operands(const Expr& expr, const std::vector<Expr>& operands) {
  const std::vector<Expr>& x = operands;
  switch (expr->op) {
    case Op::Const:
    case Op::Var: return expr;
    case Op::Named: return named(expr->name, x[0], expr->range);
    case Op::Sum: {
      Linear sum;
      sum.constant = expr->value;
      for (std::size_t i = 0; i < x.size(); ++i) sum.add(x[i], expr->factors[i]);
      return sum.build();
    }
    case Op::Mul: return x[0] * x[1];
    case Op::Div: return x[0] / x[1];
    case Op::Mod: return x[0] % x[1];
    case Op::Min: return min(x[0], x[1]);
    case Op::Max: return max(x[0], x[1]);
    case Op::Xor: return x[0] ^ x[1];
    case Op::Shl: return x[0] << x[1];
    case Op::Less: return less(x[0], x[1]);
    case Op::Equal: return equal(x[0], x[1]);
    case Op::IsZero: return is_zero(x[0]);
    case Op::Not: return negate(x[0]);
    case Op::And: return logical_and(x[0], x[1]);
    case Op::Or: return logical_or(x[0], x[1]);
    case Op::Edge: return edge(x[0]);
    case Op::Select: return select(x[0], x[1], x[2]);
    case Op::Unpack: return unpack(static_cast<DataType>(expr->value), x[0], x[1]);
    case Op::Function: return apply_function(static_cast<int>(expr->value), x);
    case Op::Search: return search(expr->buffer, x[0], x[1]);
    case Op::Load: return is_data(expr->type) ? load(expr->buffer, x[0]) : load_index(expr->buffer, x[0]);
    default: return make_node(expr->op, expr->type, x);
  }
}

}  // namespace tilewright::ir
