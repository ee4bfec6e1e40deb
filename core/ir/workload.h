#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/buffer.h"
#include "ir/routing.h"
#include "support/diagnostic.h"

namespace tilewright {

enum class Axis : std::uint8_t { B, M, N, K };
inline constexpr std::array<Axis, 4> kAxes{Axis::B, Axis::M, Axis::N, Axis::K};

constexpr std::string_view name_of(Axis axis) {
  return std::string_view("bmnk").substr(static_cast<int>(axis), 1);
}

/// A value for each axis.
template <typename T>
struct PerAxis {
  std::array<T, 4> values{};

  T& operator[](Axis axis) { return values[static_cast<int>(axis)]; }
  const T& operator[](Axis axis) const { return values[static_cast<int>(axis)]; }
  bool operator==(const PerAxis&) const = default;
};

using Sizes = PerAxis<std::int64_t>;

struct Tensor {
  std::string name;
  std::vector<Axis> axes;  ///< In storage order; the last is contiguous. None for one value on the device.
  DataType type = DataType::F32;
  bool strided = false;  ///< The strides of all axes but the last are run-time arguments, outermost first.
  std::optional<std::int64_t> sample_row_stride;
  Span span;
  bool constant = false;  ///< A promise that it does not change between calls.
  /// It has one element for each so many along an axis; the last block may be short. A, B and C have no
  /// blocks.
  Sizes blocks{{1, 1, 1, 1}};

  [[nodiscard]] bool has(Axis axis) const { return std::ranges::find(axes, axis) != axes.end(); }
  [[nodiscard]] bool has_blocks() const { return blocks != Sizes{{1, 1, 1, 1}}; }
  /// Its elements along one of its axes, for that size of the problem.
  [[nodiscard]] std::int64_t extent(Axis axis, std::int64_t size) const {
    return (size + blocks[axis] - 1) / blocks[axis];
  }
  /// As the language writes an axis: "k/128".
  [[nodiscard]] std::string index_text(Axis axis) const;
  [[nodiscard]] bool is_contiguous_along(Axis axis) const { return !axes.empty() && axes.back() == axis; }
};

struct Scalar {
  std::string name;
  float sample = 0;
  Span span;
};

/// What a dynamic size may reach unless `max` or its sample says more: padded to whole tiles, it fits an int.
inline constexpr std::int64_t kDefaultMaxSize = (std::int64_t{1} << 31) - (1 << 24);
/// What any size may reach.
inline constexpr std::int64_t kLargestSize = std::int64_t{1} << 40;

struct Size {
  std::int64_t value = 1;  ///< Compiled in, or the sample of a dynamic size.
  bool dynamic = false;
  std::int64_t multiple = 1;
  std::int64_t max = kDefaultMaxSize;
  Span span;
};

/// The right side of `compute`, or an operand of its product.
struct Formula {
  enum class Kind : std::uint8_t {
    Product,
    Number,
    Scalar,
    Tensor,
    Add,
    Subtract,
    Multiply,
    Function,
  };

  Kind kind = Kind::Product;
  float number = 0;
  /// Into Workload::scalars, Workload::tensors (a result's is what it held before the call) or
  /// element_functions(). Of a Product: 0 for A @ B, and 1 for the second.
  int index = 0;
  std::vector<Formula> operands;

  [[nodiscard]] bool reads(int tensor) const {
    bool found = kind == Kind::Tensor && index == tensor;
    for (const Formula& operand : operands) found = found || operand.reads(tensor);
    return found;
  }
  bool operator==(const Formula& other) const;
  /// Those that it reads, each once.
  [[nodiscard]] std::vector<int> tensors() const;
  [[nodiscard]] bool is_quotient() const;
  /// The operands of a chain of multiplications and divisions, without the divisors; of any other formula,
  /// itself.
  [[nodiscard]] std::vector<const Formula*> factors() const {
    if (is_quotient()) return operands[0].factors();
    if (kind != Kind::Multiply) return {this};
    std::vector<const Formula*> all = operands[0].factors();
    for (const Formula* factor : operands[1].factors()) all.push_back(factor);
    return all;
  }
};

inline constexpr int kTensorA = 0;
inline constexpr int kTensorB = 1;
inline constexpr int kTensorC = 2;

/// A sum over k of the products of two tensors: what a Formula's Product stands for.
struct Contraction {
  int lhs = kTensorA;  ///< Has m. Both index Workload::tensors.
  int rhs = kTensorB;  ///< Has n.
  /// What is multiplied: an element-wise formula of each, with further tensors that have no axis which it
  /// lacks.
  Formula lhs_formula{.kind = Formula::Kind::Tensor, .index = kTensorA};
  Formula rhs_formula{.kind = Formula::Kind::Tensor, .index = kTensorB};

  bool operator==(const Contraction&) const = default;
  [[nodiscard]] const Formula& formula_of(int operand) const {
    return operand == lhs ? lhs_formula : rhs_formula;
  }
  [[nodiscard]] bool has_formulas() const {
    return lhs_formula.kind != Formula::Kind::Tensor || rhs_formula.kind != Formula::Kind::Tensor;
  }
  [[nodiscard]] bool reads(int tensor) const {
    return lhs_formula.reads(tensor) || rhs_formula.reads(tensor);
  }
  [[nodiscard]] int other_than(int operand) const { return operand == lhs ? rhs : lhs; }
};

/// A tensor that each call writes, and what it then holds.
struct ResultFormula {
  int tensor = kTensorC;
  Formula formula;
};

inline constexpr int kNoTensor = -1;

/// `group m by ends`: each row takes its b from the group that it is in.
struct Grouping {
  int ends = -1;  ///< Into Workload::tensors, or -1 without groups.
  GroupRouting routing;
  Span span;
};

/// What is computed, apart from how.
struct Workload {
  std::vector<Tensor> tensors;  ///< A, B, C, then the further tensors as declared.
  std::vector<Scalar> scalars;
  PerAxis<Size> sizes;  ///< b is 1 where no tensor has it.
  Formula formula;
  Contraction product;
  int result = kTensorC;
  /// It shares one operand with the first, formula and all. Its own is the *twin* of the first's other one.
  std::optional<Contraction> second_product;
  std::vector<ResultFormula> further_results;  ///< Each has C's axes, and reads no result but itself.

  [[nodiscard]] int products() const { return second_product ? 2 : 1; }
  [[nodiscard]] const Contraction& product_at(int index) const {
    return index > 0 && second_product ? *second_product : product;
  }
  /// The second product's own operand, or kNoTensor.
  [[nodiscard]] int twin() const;
  /// A or B, whichever the twin stands in for; any other tensor is itself.
  [[nodiscard]] int role_of(int tensor) const;
  /// The tensor, with those that every step on it applies to as well: its twin, or C's further results.
  [[nodiscard]] std::vector<int> tensors_like(int tensor) const;
  [[nodiscard]] bool is_operand(int tensor) const { return role_of(tensor) < kTensorC; }
  /// Of A, B or the twin.
  [[nodiscard]] const Formula& formula_of(int operand) const {
    return product_at(operand == twin() ? 1 : 0).formula_of(operand);
  }
  [[nodiscard]] bool has_operand_formulas() const {
    return product.has_formulas() || product_at(1).has_formulas();
  }
  /// Whether the tensor is an operand, or stands in the formula of one.
  [[nodiscard]] bool multiplies(int tensor) const {
    return product.reads(tensor) || product_at(1).reads(tensor);
  }
  /// C, then the further results.
  [[nodiscard]] std::vector<ResultFormula> results() const;
  [[nodiscard]] bool is_result(int tensor) const;
  Grouping groups;

  [[nodiscard]] bool batched() const { return tensors[result].axes.front() == Axis::B; }
  [[nodiscard]] bool grouped() const { return groups.ends >= 0; }
  /// Whether there is a size b: of a batch, or the number of groups.
  [[nodiscard]] bool has_b() const { return batched() || grouped(); }
  /// What a dynamic size may reach unless it says otherwise.
  [[nodiscard]] std::int64_t usual_max(Axis axis) const {
    return grouped() && axis == Axis::B ? kMostGroups : kDefaultMaxSize;
  }
  /// The multiplications of one product at those sizes.
  [[nodiscard]] double multiplications(const Sizes& at) const {
    const auto size = [&](Axis axis) { return static_cast<double>(at[axis]); };
    return (grouped() ? std::min(size(Axis::B), 1.0) : size(Axis::B)) * size(Axis::M) * size(Axis::N) *
           size(Axis::K);
  }
  /// The type by which a product is known: that of its left operand.
  [[nodiscard]] DataType input_type() const { return tensors[product.lhs].type; }
  [[nodiscard]] DataType accumulator_type() const;
  /// Whether the operands are multiplied as they are stored. Otherwise ir/operands.h says what becomes of
  /// them.
  [[nodiscard]] bool is_plain_product() const;
  /// Whether a part of the formula is one number for the whole call. A term with such a factor is zero
  /// wherever that factor is, whatever its tensors hold, as with BLAS's alpha and beta.
  [[nodiscard]] bool is_scalar(const Formula& part) const {
    bool scalar = part.kind == Formula::Kind::Tensor ? tensors[part.index].axes.empty()
                                                     : part.kind != Formula::Kind::Product;
    for (const Formula& operand : part.operands) scalar = scalar && is_scalar(operand);
    return scalar;
  }
  [[nodiscard]] Sizes sample_sizes() const {
    Sizes sample;
    for (const Axis axis : kAxes) sample[axis] = sizes[axis].value;
    return sample;
  }
  /// "nn", "nt", "tn" or "tt".
  [[nodiscard]] std::string layout() const {
    return {tensors[product.lhs].axes.back() == Axis::K ? 'n' : 't',
            tensors[product.rhs].axes.back() == Axis::N ? 'n' : 't'};
  }
};

/// The `compute` statements, a line each.
std::string computes_text(const Workload& workload);
/// That of its routing; empty without groups.
inline std::string routing_text(const Workload& workload) {
  return workload.grouped() ? routing_text(workload.groups.routing) : "";
}

/// A formula as the language writes it.
std::string formula_text(const Workload& workload, const Formula& formula);
/// The same, with `leaf` to spell the products, the scalars and the tensors.
std::string formula_text(const Formula& formula, const std::function<std::string(const Formula&)>& leaf);

}  // namespace tilewright
