#pragma once

#include <string>

#include "ir/expr.h"

namespace tilewright::ir {

/// Spells expressions in C's syntax with the fewest brackets. A subclass spells the leaves its own way.
class ExprPrinter {
 public:
  /// Whether to add the casts that keep C's int arithmetic exact, given that a variable is a `long long` only
  /// if its range needs one.
  enum class Widths : std::uint8_t { Ignored, Exact };

  explicit ExprPrinter(Widths widths = Widths::Ignored) : widths_(widths) {}
  ExprPrinter(const ExprPrinter&) = delete;
  ExprPrinter& operator=(const ExprPrinter&) = delete;
  virtual ~ExprPrinter() = default;

  std::string print(const Expr& expr) { return spell(expr).text; }

 protected:
  virtual std::string variable(const Var& var) { return var->name; }
  virtual std::string named_value(const Expr& value) { return value->name; }
  virtual std::string loaded(const Buffer& buffer, const std::string& index);
  virtual std::string function(const Expr& call);

 private:
  /// How tightly a piece of text holds together.
  enum class Grip : std::uint8_t { Select, Or, And, Bitwise, Compare, Sum, Product, Atom };

  struct Piece {
    std::string text;
    Grip grip = Grip::Atom;
    bool wide = false;
  };

  Piece spell(const Expr& expr);
  Piece spell_sum(const Expr& expr);
  Piece spell_binary(const Expr& expr, const char* symbol, Grip grip, Grip left, Grip right);
  Piece spell_call(const Expr& expr);
  Piece spell_not(const Expr& condition);
  [[nodiscard]] Piece widened(Piece piece, bool needed) const;
  static std::string within(const Piece& piece, Grip least);

  Widths widths_;
};

}  // namespace tilewright::ir
