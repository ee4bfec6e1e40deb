#pragma once

// One call of a check: its inputs, and its rules. Each value is a function of the seed and of its place, so
// that a tensor of any size can be made piece by piece, in any order and on any thread.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "check/operations.h"
#include "check/portable/rules.h"
#include "ir/call.h"
#include "ir/operands.h"
#include "ir/workload.h"

namespace tilewright::check {

/// Each byte of Contents::Poison. It also fills row padding, unzeroed workspace and guard zones.
inline constexpr std::byte kPoison{0xff};
/// The poison before and after each buffer on a GPU. It keeps any alignment that a kernel may ask for.
inline constexpr std::int64_t kGuardBytes = 4096;

/// An element's coordinates. Those of axes that its tensor lacks are ignored.
using Position = PerAxis<std::int64_t>;

enum class Data : std::uint8_t {
  Random,      ///< Reals from 1/16 to 1, or integers from all over their type's range.
  Integers,    ///< Non-zero, and small enough that every partial sum is exact, but not in f16.
  Positive,    ///< The same with A and B above 0, so that the sums outgrow an accumulator that is too narrow.
  Infinities,  ///< Random, with an Inf in about one row in five of A and of B.
  Given,
};

/// The value of an element of a tensor; it is rounded to the tensor's type.
using Given = std::function<float(int tensor, const Position& at)>;

struct TrialSettings {
  Data data = Data::Random;
  std::uint64_t seed = 1;
  std::int64_t promotion_depth = 0;  ///< The kernel's, as in ir::Program.
  int exponent = 0;                  ///< A @ B is scaled by this power of two, as far as the types allow.
  std::vector<int> zero_tensors;
  std::string remark;  ///< Ends the trial's name.
  Given given;
};

class Trial {
 public:
  Trial(Workload workload, ir::Arguments arguments, TrialSettings settings);

  [[nodiscard]] const Workload& workload() const { return workload_; }
  /// The scalars differ from trial to trial.
  [[nodiscard]] const ir::Arguments& arguments() const { return arguments_; }
  [[nodiscard]] const TrialSettings& settings() const { return settings_; }
  /// "integer inputs", "random inputs with beta = 0"
  [[nodiscard]] std::string name() const;

  [[nodiscard]] const Recipe& recipe(int tensor) const { return recipes_[tensor]; }
  /// C, and the further results.
  [[nodiscard]] const std::vector<int>& result_tensors() const { return result_tensors_; }
  [[nodiscard]] const Rules& rules(int result = kTensorC) const { return rules_[result]; }
  /// The results' formulas, without the terms that a zero factor takes away; then the operands'.
  [[nodiscard]] const std::vector<Operation>& formula() const { return formula_; }
  /// The part of the formula whose value an operation gives, as the user wrote it.
  [[nodiscard]] std::string text_of_operation(int index, int result) const;
  /// For the checking kernels. The caller fills in the pointers.
  [[nodiscard]] View view(int tensor) const;
  [[nodiscard]] Judgement judgement(int result = kTensorC) const;

  /// False for a tensor that the formula does not read: that one starts as poison.
  [[nodiscard]] bool is_input(int tensor) const { return recipe(tensor).contents != Contents::Poison; }
  [[nodiscard]] std::int64_t span(int tensor) const { return recipe(tensor).span; }
  [[nodiscard]] bool has_padding(int tensor) const { return recipe(tensor).row_stride != 0; }
  [[nodiscard]] std::int64_t offset_of(int tensor, const Position& at) const;
  /// The element at that offset; nothing in the padding between rows.
  [[nodiscard]] std::optional<Position> position_of(int tensor, std::int64_t offset) const;
  /// "C[m=3, n=40]"
  [[nodiscard]] std::string name_of_result(const Position& at, int result = kTensorC) const;
  [[nodiscard]] std::int64_t results() const;
  /// A place in C with its group as its b; nothing if its row is in none, and so must be left alone.
  [[nodiscard]] std::optional<Position> in_group(Position at) const;

  /// What a tensor holds before the call, at an offset that is not padding.
  [[nodiscard]] double value(int tensor, std::int64_t offset) const {
    return value_of(recipe(tensor).format, bits(tensor, offset));
  }
  /// The same as it is stored.
  [[nodiscard]] unsigned bits(int tensor, std::int64_t offset) const;
  /// An element of A or B, through its formula.
  [[nodiscard]] Term term(int operand, const Position& at) const;
  /// The tensor's bytes before the call, from element `first` on, and poison past its end.
  void fill(int tensor, std::int64_t first, std::span<std::byte> bytes) const;

  /// The share of C's elements in which an error of a product would show, as opposed to being clipped or
  /// rounded away: of the product that shows least, in the result where it shows most.
  [[nodiscard]] double visibility() const;

 private:
  [[nodiscard]] Recipe make_recipe(int tensor, const ProductPlan& plan) const;
  [[nodiscard]] Operations operations(const Formula& formula) const;
  OperandRule add_operand(const OperandPlan& operand);
  [[nodiscard]] const OperandRule& rule_of(int operand) const;
  /// A value such as the tensor holds.
  [[nodiscard]] double drawn(int tensor, int draw) const;
  /// Some of the values that an operand takes.
  [[nodiscard]] std::vector<double> sample_of(const OperandRule& rule) const;
  [[nodiscard]] double grain_of(const OperandRule& rule) const;
  /// Whether a result still needs the product, with these scalars.
  [[nodiscard]] bool needs(int product) const;
  void poison_what_is_unread();

  struct Distribution {
    double mean;
    double deviation;
  };
  [[nodiscard]] Distribution sums_of(int product) const;
  [[nodiscard]] double visibility(int product, int result) const;

  Workload workload_;
  ir::Arguments arguments_;
  TrialSettings settings_;
  std::vector<Recipe> recipes_;
  std::vector<Operation> formula_;
  std::vector<int> result_tensors_;
  std::vector<Rules> rules_;  ///< By tensor; only the results' are filled in.
};

}  // namespace tilewright::check
