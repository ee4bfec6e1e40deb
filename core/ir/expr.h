#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/buffer.h"

namespace tilewright::ir {

/// An Int is an index: it is exact, and the emitter gives it the width that its range needs. Reals (f32) and
/// Words (i32) are data, of which nothing is known.
enum class Type : std::uint8_t { Bool, Int, Real, Word };

constexpr bool is_data(Type type) { return type == Type::Real || type == Type::Word; }

enum class Op : std::uint8_t {
  Const,  ///< `value`, or `real`.
  Var,
  Named,  ///< operands[0], under a `name` that a pass turns into a Let. Absent from a finished program.
  // Integers.
  Sum,  ///< value + Σ factors[i] · operands[i]
  Mul,
  Div,  ///< Truncating, as in C++. The divisor is positive.
  Mod,
  Min,
  Max,
  Xor,
  Shl,
  // Conditions. And and Or evaluate their second operand only if needed.
  Less,
  Equal,
  IsZero,  ///< Of a Real.
  Not,
  And,
  Or,
  Edge,    ///< The condition operands[0], which holds in interior tiles. Absent from a finished program.
  Select,  ///< Condition, then, else. Evaluates only the side that it takes.
  Load,    ///< buffer[operands[0]], widened to the node's type.
  Search,  ///< The last of the first operands[0] places of `buffer` that holds no more than operands[1].
  // Reals. Words add and multiply too.
  ToReal,  ///< A Word, rounded to nearest even.
  Unpack,  ///< Of the Word operands[0], nibble operands[1] as an element of the packed DataType `value`.
  ToTf32,  ///< The nearest finite tf32, with ties away from zero. A NaN gives any.
  RealAdd,
  RealSub,
  RealMul,
  Fma,       ///< operands[0] · operands[1] + operands[2], rounded once.
  Function,  ///< element_functions()[value] of the operands.
};

/// Variables that the hardware provides.
enum class Builtin : std::uint8_t {
  None,
  ThreadX,
  ThreadY,
  ThreadZ,
  BlockX,  ///< Clusters lie along x: a block's rank in its cluster is BlockX modulo the cluster's size.
  BlockY,
  BlockZ,
  GridX,
  GridY,
  GridZ,
  Elected,  ///< A Bool that holds in one lane of a converged, whole warp (elect.sync).
};

/// Inclusive bounds. Arithmetic on them saturates at ±kHuge.
struct Range {
  static constexpr std::int64_t kHuge = std::int64_t{1} << 62;
  std::int64_t min = -kHuge;
  std::int64_t max = kHuge;

  [[nodiscard]] bool fits_32_bits() const {
    return min >= std::numeric_limits<std::int32_t>::min() && max <= std::numeric_limits<std::int32_t>::max();
  }
};

struct ExprNode;

/// An immutable expression, simplified from birth by the functions below. A default one is "absent".
class Expr {
 public:
  Expr() = default;
  Expr(std::int64_t value);  // NOLINT(*-explicit-*): numbers are expressions
  Expr(int value) : Expr(static_cast<std::int64_t>(value)) {}  // NOLINT(*-explicit-*)
  Expr(bool) = delete;
  Expr(double) = delete;
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  [[nodiscard]] bool defined() const { return node_ != nullptr; }
  [[nodiscard]] const ExprNode* get() const { return node_.get(); }
  const ExprNode* operator->() const { return node_.get(); }

  /// The value of an Int or Bool constant.
  [[nodiscard]] std::optional<std::int64_t> constant() const;
  [[nodiscard]] bool is(std::int64_t value) const { return constant() == value; }

 private:
  std::shared_ptr<const ExprNode> node_;
};

/// An Expr whose op is Var. Variables are told apart by `get()`; the printers make their names unique.
using Var = Expr;

struct ExprNode {
  Op op = Op::Const;
  Type type = Type::Int;
  Builtin builtin = Builtin::None;
  float real = 0;
  std::int64_t value = 0;  ///< Of a Var: a serial number, which orders terms.
  std::vector<Expr> operands;
  std::vector<std::int64_t> factors;
  std::string name;
  Buffer buffer;
  Range range;                ///< Holds wherever the expression is evaluated.
  std::int64_t multiple = 1;  ///< Every value is a multiple of this.
  std::size_t hash = 0;
};

/// An integer variable that the maker promises to keep within `range` and a multiple of `multiple`.
Var make_var(std::string name, Range range, std::int64_t multiple = 1);
Var make_real_var(std::string name);
Var make_builtin(Builtin builtin, Range range = {0, 1});

Expr real(float value);
Expr boolean(bool value);
/// `range` is a promise, which must hold wherever the variables of `value` are in scope.
Expr named(std::string name, const Expr& value, Range range = {});
/// An element as data: a Word if the buffer holds integers, else a Real.
Expr load(Buffer buffer, const Expr& index);
/// An element of an I32 buffer as an Int.
Expr load_index(Buffer buffer, const Expr& index);
/// In `count` + 1 elements of an I32 buffer, which rise from 0, the last place below `count` that holds no
/// more than `key`.
Expr search(Buffer buffer, const Expr& count, const Expr& key);
/// The 0 of the data that `load` gives for that type.
Expr zero(DataType type);
Expr to_real(const Expr& data);
/// One of the two elements of a packed type in a byte, as a Real.
Expr unpack(DataType type, const Expr& byte, const Expr& which);
Expr to_tf32(const Expr& value);

/// These three take two Ints, two Reals or two Words.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator<<(const Expr& a, const Expr& b);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr ceil_div(const Expr& a, const Expr& b);
Expr round_up(const Expr& a, std::int64_t multiple);

Expr less(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
Expr is_zero(const Expr& real);
Expr negate(const Expr& condition);
Expr logical_and(const Expr& a, const Expr& b);
Expr logical_or(const Expr& a, const Expr& b);
Expr edge(const Expr& condition);
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);

/// Of Reals, rounded once; or of Words.
Expr fma(const Expr& a, const Expr& b, const Expr& addend);
/// One of element_functions(), of Reals.
Expr apply_function(int function, std::vector<Expr> arguments);

/// Structural equality.
bool same(const Expr& a, const Expr& b);

/// `expr` with other operands, simplified anew.
Expr with_operands(const Expr& expr, const std::vector<Expr>& operands);

/// Rebuilds `expr`, outermost first. `replace` returns an absent Expr to go on into the operands.
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& replace);

using Substitution = std::vector<std::pair<Var, Expr>>;
Expr substitute(const Expr& expr, const Substitution& values);

/// Calls `visitor` on every node, operands first.
void visit(const Expr& expr, const std::function<void(const Expr&)>& visitor);
bool uses(const Expr& expr, const Var& var);

using Bindings = std::vector<std::pair<Var, std::int64_t>>;
/// The value of an Int or Bool expression without loads, all of whose variables are bound.
std::int64_t evaluate(const Expr& expr, const Bindings& bindings);

/// As a person would write it: `mo * 128 + mi`.
std::string to_string(const Expr& expr);

}  // namespace tilewright::ir
