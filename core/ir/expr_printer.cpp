#include "ir/expr_printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "ir/linear.h"
#include "ir/node.h"
#include "numeric/functions.h"
#include "support/diagnostic.h"

namespace tilewright::ir {
namespace {

std::string spell_real(float value) {
  ensure(std::isfinite(value), "a constant is not finite");
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text + "f";
}

}  // namespace

std::string ExprPrinter::loaded(const Buffer& buffer, const std::string& index) {
  return fmt::format("{}[{}]", buffer->name, index);
}

std::string ExprPrinter::function(const Expr& call) {
  switch (call->op) {
    case Op::Min: return "min";
    case Op::Max: return "max";
    case Op::Search: return "search";
    case Op::Fma: return "fmaf";
    case Op::Unpack: return fmt::format("unpack_{}", name_of(static_cast<DataType>(call->value)));
    case Op::ToTf32: return "nearest_tf32";
    case Op::Function: return std::string(element_functions()[call->value].device_name);
    default: internal_error("not a function");
  }
}

std::string ExprPrinter::within(const Piece& piece, Grip least) {
  return piece.grip < least ? "(" + piece.text + ")" : piece.text;
}

ExprPrinter::Piece ExprPrinter::widened(Piece piece, bool needed) const {
  if (widths_ == Widths::Ignored || !needed || piece.wide) return piece;
  return {"(long long)" + within(piece, Grip::Atom), Grip::Atom, true};
}

ExprPrinter::Piece ExprPrinter::spell_sum(const Expr& expr) {
  const Linear sum(expr);
  Piece total;
  Range reached{0, 0};
  const auto append = [&](Piece term, Range range, bool negative) {
    reached = reached + range;
    term = widened(term, !reached.fits_32_bits() && !total.wide);
    if (total.text.empty()) {
      total = negative ? Piece{"-" + within(term, Grip::Product), Grip::Sum, term.wide} : term;
    } else {
      total = {within(total, Grip::Sum) + (negative ? " - " : " + ") + within(term, Grip::Product), Grip::Sum,
               total.wide || term.wide};
    }
  };
  const bool constant_leads = sum.constant > 0 && sum.terms.front().factor < 0;
  if (constant_leads) append(spell(sum.constant), {sum.constant, sum.constant}, false);
  for (const Linear::Term& term : sum.terms) {
    Piece piece = spell(term.atom);
    if (const std::int64_t size = std::abs(term.factor); size != 1) {
      piece = widened(piece, !(term.atom->range * Range{size, size}).fits_32_bits());
      piece = {fmt::format("{} * {}", within(piece, Grip::Product), size), Grip::Product, piece.wide};
    }
    append(piece, term.range(), term.factor < 0);
  }
  if (sum.constant != 0 && !constant_leads) {
    append(spell(std::abs(sum.constant)), {sum.constant, sum.constant}, sum.constant < 0);
  }
  return total;
}

ExprPrinter::Piece ExprPrinter::spell_binary(const Expr& expr, const char* symbol, Grip grip, Grip left,
                                             Grip right) {
  const bool is_int = expr->type == Type::Int;
  const Piece b = spell(expr->operands[1]);
  const Piece a = widened(spell(expr->operands[0]),
                          is_int && !expr->range.fits_32_bits() && (!b.wide || expr->op == Op::Shl));
  return {fmt::format("{} {} {}", within(a, left), symbol, within(b, right)), grip,
          is_int && (a.wide || b.wide)};
}

ExprPrinter::Piece ExprPrinter::spell_call(const Expr& expr) {
  std::vector<Piece> arguments;
  arguments.reserve(expr->operands.size());
  for (const Expr& operand : expr->operands) arguments.push_back(spell(operand));
  const bool wide = std::ranges::any_of(arguments, &Piece::wide);
  std::string text;
  for (const Piece& argument : arguments) text += (text.empty() ? "" : ", ") + widened(argument, wide).text;
  return {fmt::format("{}({})", function(expr), text), Grip::Atom, wide};
}

ExprPrinter::Piece ExprPrinter::spell_not(const Expr& condition) {
  if (condition->op == Op::Less) return spell_binary(condition, ">=", Grip::Compare, Grip::Sum, Grip::Sum);
  if (condition->op == Op::Equal) return spell_binary(condition, "!=", Grip::Compare, Grip::Sum, Grip::Sum);
  return {"!" + within(spell(condition), Grip::Atom)};
}

ExprPrinter::Piece ExprPrinter::spell(const Expr& expr) {
  const bool wide = expr->type == Type::Int && !expr->range.fits_32_bits();
  switch (expr->op) {
    case Op::Const:
      if (expr->type == Type::Real) return {spell_real(expr->real)};
      if (expr->type == Type::Bool) return {expr->value != 0 ? "true" : "false"};
      return {fmt::format("{}{}", expr->value, wide && widths_ == Widths::Exact ? "LL" : ""), Grip::Atom,
              wide};
    case Op::Var: return {variable(expr), Grip::Atom, wide};
    case Op::Named: return {named_value(expr), Grip::Atom, wide};
    case Op::Edge: return spell(expr->operands[0]);
    case Op::Sum: return spell_sum(expr);
    case Op::Mul:
    case Op::RealMul: return spell_binary(expr, "*", Grip::Product, Grip::Product, Grip::Atom);
    case Op::Div: return spell_binary(expr, "/", Grip::Product, Grip::Product, Grip::Atom);
    case Op::Mod: return spell_binary(expr, "%", Grip::Product, Grip::Product, Grip::Atom);
    case Op::Xor: return spell_binary(expr, "^", Grip::Bitwise, Grip::Product, Grip::Product);
    case Op::Shl: return spell_binary(expr, "<<", Grip::Bitwise, Grip::Product, Grip::Product);
    case Op::Less: return spell_binary(expr, "<", Grip::Compare, Grip::Sum, Grip::Sum);
    case Op::Equal: return spell_binary(expr, "==", Grip::Compare, Grip::Sum, Grip::Sum);
    case Op::IsZero: return {within(spell(expr->operands[0]), Grip::Sum) + " == 0.0f", Grip::Compare};
    case Op::ToReal: return {"(float)" + within(spell(expr->operands[0]), Grip::Atom)};
    case Op::Not: return spell_not(expr->operands[0]);
    case Op::And: return spell_binary(expr, "&&", Grip::And, Grip::And, Grip::And);
    case Op::Or: return spell_binary(expr, "||", Grip::Or, Grip::Bitwise, Grip::Bitwise);
    case Op::RealAdd: return spell_binary(expr, "+", Grip::Sum, Grip::Sum, Grip::Product);
    case Op::RealSub: return spell_binary(expr, "-", Grip::Sum, Grip::Sum, Grip::Product);
    case Op::Select: {
      const Piece otherwise = spell(expr->operands[2]);
      const Piece then = widened(spell(expr->operands[1]), wide && !otherwise.wide);
      return {fmt::format("{} ? {} : {}", within(spell(expr->operands[0]), Grip::Or), within(then, Grip::Or),
                          within(otherwise, Grip::Or)),
              Grip::Select, then.wide || otherwise.wide};
    }
    case Op::Load: return {loaded(expr->buffer, print(expr->operands[0]))};
    case Op::Search: {
      const std::string table = loaded(expr->buffer, "0");
      const std::string count = print(expr->operands[0]);
      const std::string key = print(expr->operands[1]);
      return {fmt::format("{}<{}>(&{}, {}, {})", function(expr), expr->range.max + 1, table, count, key)};
    }
    default: return spell_call(expr);
  }
}

std::string to_string(const Expr& expr) { return ExprPrinter().print(expr); }

}  // namespace tilewright::ir
