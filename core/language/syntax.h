#pragma once

// A schedule as it is written. Any call parses: what a step means is the business of schedule/.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "language/ranges.h"
#include "support/diagnostic.h"

namespace tilewright::language {

/// Version 2 only adds statements and words, so one parser reads both.
inline constexpr int kFormatVersion = 2;
inline constexpr std::size_t kMostSteps = 1000;
inline constexpr std::size_t kMostDeclarations = 1000;
inline constexpr int kDeepestBrackets = 64;
inline constexpr std::size_t kLongestName = 100;
/// Reading stops here: more would be noise, and most likely the file is no schedule.
inline constexpr std::size_t kMostErrors = 50;

/// The words that start a declaration.
inline constexpr auto kKeywords = std::to_array<std::string_view>(
    {"version", "arch", "param", "let", "require", "tensor", "scalar", "value", "compute", "size"});

struct Name {
  std::string text;
  Span span;
};

struct Expression {
  enum class Kind : std::uint8_t {
    Integer,
    Real,
    Name,
    Quoted,
    Operation,  ///< `text` is the operator, of one operand or two.
    Call,       ///< `text` is the function.
  };

  Kind kind = Kind::Integer;
  std::string text;
  std::int64_t integer = 0;
  double real = 0;  ///< Of an Integer too.
  std::vector<Expression> operands;
  Span span;
  Span name_span;  ///< Of a Call: the function alone.

  [[nodiscard]] bool is_word() const { return kind == Kind::Name || kind == Kind::Quoted; }
};

/// One value after `in`, or the range `first..last`.
struct Choice {
  Expression first;
  std::optional<Expression> last;
};

// The span of a statement leaves out its comment.

struct ArchStatement {
  Span span;
  Name name;
};

struct ParamStatement {
  Span span;
  Name name;
  Expression value;
  std::vector<Choice> choices;
};

struct LetStatement {
  Span span;
  Name name;
  Expression value;
};

struct RequireStatement {
  Span span;
  Expression condition;
};

struct TensorStatement {
  Span span;
  Name name;
  std::vector<Name> axes;
  std::vector<std::optional<Expression>> blocks;  ///< For each axis: the 128 of `k/128`.
  Expression type;
  bool constant = false;
  bool strided = false;
  std::optional<Expression> row_stride;
};

struct ScalarStatement {
  Span span;
  Name name;
  Expression value;
};

/// A name for part of a formula.
struct ValueStatement {
  Span span;
  Name name;
  Expression formula;
};

struct ComputeStatement {
  Span span;
  Name result;
  Expression formula;
};

/// `group m by ends`, with the routing that checks and benchmarks use.
struct GroupStatement {
  Span span;
  Name axis;
  Name ends;
  std::optional<Expression> skew;
  std::optional<Expression> seed;
  std::vector<Expression> counts;
};

struct SizeStatement {
  Span span;
  Name axis;
  Expression value;
  bool dynamic = false;
  std::optional<Expression> multiple;
  std::optional<Expression> max;
  std::vector<std::int64_t> tuned;  ///< The sizes that an export sends to this kernel.
  Span tuned_span;                  ///< Of the word and its list.
  std::vector<Range> serves;        ///< The ranges in which an export prefers this kernel.
  Span serves_span;                 ///< Of the word and its list.
  Span max_span;                    ///< Of the word and its value.
};

struct Argument {
  Name keyword;  ///< Empty for a positional argument.
  Expression value;
  Span span;
};

struct StepStatement {
  Span span;
  std::optional<Expression> condition;
  std::vector<Name> results;
  Name name;
  std::vector<Argument> arguments;
  bool broken = false;  ///< It did not parse; the members hold what came before the error.
};

/// A declaration that did not parse, kept so that its uses raise no further errors.
struct BrokenDeclaration {
  std::string_view keyword;  ///< One of kKeywords, or "group".
  std::string name;          ///< May be empty.
};

struct SyntaxTree {
  std::string text;  ///< Decoded: what the spans refer to.
  std::optional<Expression> version;
  std::vector<ArchStatement> archs;
  std::vector<ParamStatement> params;
  std::vector<LetStatement> lets;
  std::vector<RequireStatement> requirements;
  std::vector<TensorStatement> tensors;
  std::vector<ScalarStatement> scalars;
  std::vector<ValueStatement> values;
  std::vector<ComputeStatement> computes;
  std::vector<GroupStatement> groups;
  std::vector<SizeStatement> sizes;
  std::vector<StepStatement> steps;
  std::vector<BrokenDeclaration> broken;
  Diagnostics errors;    ///< At most one a line.
  bool complete = true;  ///< False if a limit or a newer format stopped the parser.

  /// The step on that line, or null.
  [[nodiscard]] const StepStatement* step_at(int line) const;
  /// The `size` statement of that axis, or null.
  [[nodiscard]] const SizeStatement* size_of(std::string_view axis) const;
};

/// Parses a file's bytes. A line with an error does not keep the others from being read.
SyntaxTree parse(std::string_view bytes);

}  // namespace tilewright::language
