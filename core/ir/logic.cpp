// Conditions, each decided at once where ranges allow.

#include <algorithm>
#include <numeric>

#include "ir/expr.h"
#include "ir/linear.h"
#include "ir/node.h"

namespace tilewright::ir {
namespace {

bool has_conjunct(const Expr& condition, const Expr& wanted) {
  if (condition->op != Op::And) return same(condition, wanted);
  return has_conjunct(condition->operands[0], wanted) || has_conjunct(condition->operands[1], wanted);
}

}  // namespace

Expr less(const Expr& a, const Expr& b) {
  const Range gap = (b - a)->range;
  if (gap.min > 0 || gap.max <= 0) return boolean(gap.min > 0);
  // Low digits that cannot carry do not matter against a multiple: 4·x + lane < 64 is 4·x < 64.
  const Expr coarse =
      a->op == Op::Sum && b->multiple > 1 ? part_without_carry(Linear(a), b->multiple).coarse.build() : a;
  return make_node(Op::Less, Type::Bool, {coarse, b});
}

Expr equal(const Expr& a, const Expr& b) {
  const Expr gap = b - a;
  if (gap->range.min > 0 || gap->range.max < 0 || gap.is(0)) return boolean(gap.is(0));
  return make_node(Op::Equal, Type::Bool, {a, b});
}

Expr is_zero(const Expr& real) {
  return real->op == Op::Const ? boolean(real->real == 0) : make_node(Op::IsZero, Type::Bool, {real});
}

Expr negate(const Expr& condition) {
  if (const auto known = condition.constant()) return boolean(*known == 0);
  return condition->op == Op::Not ? condition->operands[0] : make_node(Op::Not, Type::Bool, {condition});
}

Expr logical_and(const Expr& a, const Expr& b) {
  if (b->op == Op::And) return logical_and(logical_and(a, b->operands[0]), b->operands[1]);
  if (a.is(0) || b.is(1) || has_conjunct(a, b)) return a;
  if (b.is(0) || a.is(1)) return b;
  return make_node(Op::And, Type::Bool, {a, b});
}

Expr logical_or(const Expr& a, const Expr& b) {
  if (a.is(1) || b.is(0) || same(a, b)) return a;
  if (b.is(1) || a.is(0)) return b;
  return make_node(Op::Or, Type::Bool, {a, b});
}

Expr edge(const Expr& condition) {
  if (condition->op == Op::Const || condition->op == Op::Edge) return condition;
  if (condition->op == Op::And)
    return logical_and(edge(condition->operands[0]), edge(condition->operands[1]));
  return make_node(Op::Edge, Type::Bool, {condition});
}

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  if (const auto known = condition.constant()) return *known != 0 ? then : otherwise;
  if (same(then, otherwise)) return then;
  return make_node(
      Op::Select, then->type, {condition, then, otherwise},
      {std::min(then->range.min, otherwise->range.min), std::max(then->range.max, otherwise->range.max)},
      std::gcd(then->multiple, otherwise->multiple));
}

}  // namespace tilewright::ir
