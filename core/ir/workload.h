#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/buffer.h"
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

enum class DataType : std::uint8_t { F32, TF32, F16, BF16 };

constexpr std::string_view name_of(DataType type) {
  return std::array<std::string_view, 4>{"f32", "tf32", "f16", "bf16"}[static_cast<int>(type)];
}

constexpr ir::Element element_of(DataType type) {
  if (type == DataType::F16) return ir::Element::F16;
  return type == DataType::BF16 ? ir::Element::BF16 : ir::Element::F32;
}

constexpr int bytes_of(DataType type) { return ir::bytes_of(element_of(type)); }

struct Tensor {
  std::string name;
  std::vector<Axis> axes;  ///< In storage order; the last is contiguous. None for one value on the device.
  DataType type = DataType::F32;
  bool strided = false;  ///< The strides of all axes but the last are run-time arguments, outermost first.
  std::optional<std::int64_t> sample_row_stride;
  Span span;
  bool constant = false;  ///< A promise that it does not change between calls.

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

/// The right side of `compute`.
struct Formula {
  enum class Kind : std::uint8_t {
    Product,
    Number,
    Scalar,
    Tensor,
    Add,
    Subtract,
    Multiply,
    Relu,
    Gelu,
    Silu
  };

  Kind kind = Kind::Product;
  float number = 0;
  int index = 0;  ///< Into Workload::scalars or Workload::tensors; kTensorC is the old C.
  std::vector<Formula> operands;

  [[nodiscard]] bool reads(int tensor) const {
    bool found = kind == Kind::Tensor && index == tensor;
    for (const Formula& operand : operands) found = found || operand.reads(tensor);
    return found;
  }
};

inline constexpr int kTensorA = 0;
inline constexpr int kTensorB = 1;
inline constexpr int kTensorC = 2;

/// What is computed, apart from how.
struct Workload {
  std::vector<Tensor> tensors;  ///< A, B, C, then the further tensors as declared.
  std::vector<Scalar> scalars;
  PerAxis<Size> sizes;  ///< b is 1 where no tensor has it.
  Formula formula;

  [[nodiscard]] bool batched() const { return tensors[kTensorC].axes.front() == Axis::B; }
  [[nodiscard]] DataType input_type() const { return tensors[kTensorA].type; }
  [[nodiscard]] Sizes sample_sizes() const {
    Sizes sample;
    for (const Axis axis : kAxes) sample[axis] = sizes[axis].value;
    return sample;
  }
  /// "nn", "nt", "tn" or "tt".
  [[nodiscard]] std::string layout() const {
    return {tensors[kTensorA].axes.back() == Axis::K ? 'n' : 't',
            tensors[kTensorB].axes.back() == Axis::N ? 'n' : 't'};
  }
};

}  // namespace tilewright
