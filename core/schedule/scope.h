#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/workload.h"
#include "language/spelling.h"
#include "language/syntax.h"

namespace tilewright {

/// Unwinds whatever depends on a statement that was already refused, without a further error.
class AlreadyRefused : public std::exception {};

/// A number or a word.
struct Value {
  std::int64_t number = 0;
  std::string word;  ///< Empty for a number.

  [[nodiscard]] bool is_word() const { return !word.empty(); }
  [[nodiscard]] std::string text() const { return is_word() ? word : std::to_string(number); }
  bool operator==(const Value&) const = default;
};

struct Symbol {
  enum class Kind : std::uint8_t { Knob, Tensor, Scalar, Formula, Loop, Cache, Refused };

  Kind kind = Kind::Refused;
  int index =
      0;  ///< Into the workload's tensors or scalars, the text's values, or the nest's loops or caches.
  int line = 0;  ///< Of the definition; 0 for an axis.
  Value value;   ///< Of a knob, or of a `let`, which counts as one here.
};

/// "a knob"
std::string_view describe(Symbol::Kind kind);

/// The names that a schedule defines, and the diagnostics that reading it has raised.
class Scope {
 public:
  Scope(const language::SyntaxTree& tree, int sm_count)
      : tree_(tree), sm_count_(sm_count), errors_(tree.errors) {}

  [[nodiscard]] int sm_count() const { return sm_count_; }
  [[nodiscard]] const language::SyntaxTree& tree() const { return tree_; }
  [[nodiscard]] std::string_view source(const Span& span) const;

  /// Null if nothing has that name.
  [[nodiscard]] const Symbol* peek(std::string_view name) const;
  /// The same, but throws AlreadyRefused if the name's definition was refused.
  [[nodiscard]] const Symbol* find(std::string_view name) const;
  [[nodiscard]] language::Words names_of(Symbol::Kind kind) const;
  void define(const std::string& name, Symbol symbol) { symbols_[name] = std::move(symbol); }
  /// Refuses a name that is taken.
  void require_free(const language::Name& name) const;
  /// Runs `declaration`, which gives the symbol for a new name. If it fails, so will uses of the name.
  bool declare(const language::Name& name, const std::function<Symbol()>& declaration);

  /// Lets expressions ask about the workload from now on. If null, it was refused.
  void set_workload(const Workload* workload) { workload_ = workload; }
  /// Refuses the expression at `span` if it is read before the workload.
  [[nodiscard]] const Workload& workload(const Span& span) const;
  /// Whether the schedule has pack_constants(), on any line. Expressions and steps then see the packed
  /// tensors.
  void set_packs_constants(bool packs) { packs_constants_ = packs; }
  [[nodiscard]] bool packs_constants() const { return packs_constants_; }

  /// Runs `work` and records its refusal. Returns whether it succeeded.
  bool attempt(const std::function<void()>& work);
  /// How many attempts have failed, with or without an error of their own.
  [[nodiscard]] int failures() const { return failures_; }
  void warn(Span span, std::string message);
  [[nodiscard]] const Diagnostics& errors() const { return errors_; }
  [[nodiscard]] const Diagnostics& warnings() const { return warnings_; }

 private:
  const language::SyntaxTree& tree_;
  int sm_count_;
  std::map<std::string, Symbol, std::less<>> symbols_;
  std::optional<const Workload*> workload_;
  bool packs_constants_ = false;
  int failures_ = 0;
  Diagnostics errors_;
  Diagnostics warnings_;
};

}  // namespace tilewright
