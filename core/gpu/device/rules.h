#pragma once

// The rules of core/check, element by element, in the C++ that both NVRTC and the host compile. The GPU
// checks large problems with them; a test on the host holds them to the originals.

#ifndef __CUDACC_RTC__
#include <cmath>

#include "numeric/types.h"
#endif

namespace tilewright::gpu::device {

using Index = long long;
using Bits = unsigned long long;

enum class Element : unsigned char { F32, F16, BF16 };

#ifdef __CUDACC_RTC__
inline unsigned short narrow(Element element, float value) {
  unsigned short bits;
  if (element == Element::F16) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  } else {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  }
  return bits;
}

inline float widen(Element element, unsigned short bits) {
  float value = __uint_as_float(static_cast<unsigned>(bits) << 16);
  if (element == Element::F16) asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
#else
using std::exp, std::fabs, std::isfinite, std::isinf, std::isnan, std::tanh;

inline unsigned short narrow(Element element, float value) {
  return encode(format_of(element == Element::F16 ? DataType::F16 : DataType::BF16), value);
}

inline float widen(Element element, unsigned short bits) {
  return decode(format_of(element == Element::F16 ? DataType::F16 : DataType::BF16), bits);
}
#endif

inline float as_stored(Element element, float value) {
  return element == Element::F32 ? value : widen(element, narrow(element, value));
}

// ---- Inputs ----

enum class Contents : unsigned char { Random, Integers, Poison };

/// What one tensor holds before a call.
struct Recipe {
  Bits stream;
  Bits infinity_period;  ///< 0 for none.
  unsigned largest_integer;
  Element element;
  Contents contents;
  Index span;
  /// Of a tensor with padding, the strides of its two outer axes and the extents of its two inner ones.
  /// Otherwise row_stride is 0.
  Index batch_stride, row_stride, rows, columns;
};

inline Bits scramble(Bits x) {
  x += 0x9e3779b97f4a7c15ULL;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

inline bool is_padding(const Recipe& recipe, Index offset) {
  if (recipe.row_stride == 0) return false;
  if (recipe.batch_stride != 0) offset %= recipe.batch_stride;
  return offset / recipe.row_stride >= recipe.rows || offset % recipe.row_stride >= recipe.columns;
}

inline float input_value(const Recipe& recipe, Index offset) {
  const Bits bits = scramble(recipe.stream + offset);
  const float sign = (bits & 1U) != 0 ? -1.0F : 1.0F;
  if (recipe.contents == Contents::Integers) {
    return sign * static_cast<float>(1 + static_cast<int>(((bits >> 32) * recipe.largest_integer) >> 32));
  }
  if (recipe.infinity_period != 0 && scramble(bits) % recipe.infinity_period == 0) {
    return sign * widen(Element::BF16, 0x7f80);
  }
  const float fraction = static_cast<float>(static_cast<int>(bits >> 40)) * 0x1p-24F;
  return as_stored(recipe.element, sign * (0.0625F + (0.9375F * fraction)));
}

// ---- What C must hold ----

/// A place in C. Columns are its contiguous axis, whether that is n or m.
struct Place {
  Index batch, row, column;
};

/// A tensor, with its strides along C's axes and along k; 0 for those that it lacks.
struct View {
  Bits address;
  Element element;
  Index batch, row, column, depth;
};

inline float read(const View& view, const Place& at, Index k = 0) {
  const Index offset =
      (at.batch * view.batch) + (at.row * view.row) + (at.column * view.column) + (k * view.depth);
  if (view.element == Element::F32) return reinterpret_cast<const float*>(view.address)[offset];
  return widen(view.element, reinterpret_cast<const unsigned short*>(view.address)[offset]);
}

enum class Code : unsigned char {
  Product,
  Number,
  Tensor,
  Add,
  Subtract,
  SubtractFrom,
  Multiply,
  Relu,
  Gelu,
  Silu
};

/// One step of the formula, in postfix order.
struct Operation {
  Code code;
  float number;
  View tensor;
};

/// The deeper operand goes first, so this holds any formula of under 2¹⁹ terms.
constexpr int kStackDepth = 20;

struct Rules {
  const Operation* formula;
  int operations;
  Element output;
  bool integers;
  double sum_bound;
};

struct Product {
  double sum, magnitude;
};

struct Expected {
  double value, magnitude;
  double tolerance;  ///< Negative where any result will do.
};

inline Expected exactly(double value) { return {value, fabs(value), 0}; }

inline Expected after_rounding(double value, double magnitude, double tolerance) {
  if (!isfinite(value)) return {value, magnitude, 0};
  if (tolerance == 0 && static_cast<float>(value) == value) return {value, magnitude, 0};
  return {value, magnitude, tolerance + ((0x1p-24 * (fabs(value) + tolerance)) + 0x1p-126)};
}

inline Expected combine(Code code, const Expected& a, const Expected& b) {
  const Expected anything{0, 0, -1};
  if (a.tolerance < 0 || b.tolerance < 0) return anything;
  if (code != Code::Multiply) {
    const double value =
        (code == Code::SubtractFrom ? -a.value : a.value) + (code == Code::Subtract ? -b.value : b.value);
    return after_rounding(value, a.magnitude + b.magnitude, a.tolerance + b.tolerance);
  }
  if (isinf(a.value) && b.tolerance > 0 && fabs(b.value) <= b.tolerance) return anything;
  if (isinf(b.value) && a.tolerance > 0 && fabs(a.value) <= a.tolerance) return anything;
  return after_rounding(a.value * b.value, a.magnitude * b.magnitude,
                        (fabs(a.value) * b.tolerance) + ((fabs(b.value) + b.tolerance) * a.tolerance));
}

inline Expected activate(Code code, const Expected& x, Element output) {
  const double v = x.value;
  if (x.tolerance < 0) return x;
  if (code == Code::Relu) return {v < 0 ? 0 : v, x.magnitude, v < -x.tolerance ? 0 : x.tolerance};
  const double gate = code == Code::Silu
                          ? 1 / (1 + exp(-v))
                          : 0.5 * (1 + tanh(0.7978845608028654 * (v + (0.044715 * v * v * v))));
  const double slack = output == Element::F32 ? 0x1p-19 : 0x1p-10;
  return after_rounding(v * gate, x.magnitude, (1.13 * x.tolerance) + (slack * (fabs(v) + x.tolerance)));
}

inline Expected expect(const Rules& rules, const Place& at, const Product& product) {
  const bool exact = (rules.integers && product.magnitude <= 0x1p24) || !isfinite(product.sum);
  const Expected sum{product.sum, product.magnitude, exact ? 0 : rules.sum_bound * product.magnitude};
  if (rules.operations == 1) return sum;
  Expected stack[kStackDepth];
  int top = -1;
  for (int i = 0; i < rules.operations; ++i) {
    const Operation& operation = rules.formula[i];
    switch (operation.code) {
      case Code::Product: stack[++top] = sum; break;
      case Code::Number: stack[++top] = exactly(operation.number); break;
      case Code::Tensor: stack[++top] = exactly(read(operation.tensor, at)); break;
      case Code::Relu:
      case Code::Gelu:
      case Code::Silu: stack[top] = activate(operation.code, stack[top], rules.output); break;
      default: --top; stack[top] = combine(operation.code, stack[top], stack[top + 1]);
    }
  }
  return stack[0];
}

inline bool is_acceptable(const Expected& expected, Element output, float got) {
  if (expected.tolerance < 0) return true;
  if (isnan(expected.value)) return isnan(got);
  return got >= as_stored(output, static_cast<float>(expected.value - expected.tolerance)) &&
         got <= as_stored(output, static_cast<float>(expected.value + expected.tolerance));
}

// ---- The kernels' arguments ----

constexpr Bits kNothing = ~0ULL;
constexpr int kThreads = 256;
constexpr int kReferenceTile = 64;

struct Findings {
  Bits wrong = 0;
  Bits first_wrong = kNothing;  ///< Counting C's elements in storage order.
  double relative_error = 0;
  Bits spoiled = kNothing;  ///< The lowest tag of the regions that do not hold what they should.
  Expected expected{};      ///< These two are of the element Judgement::explain.
  float got = 0;
};

struct Judgement {
  View left, right;  ///< The operands that have C's rows, and its columns.
  View c;
  Index batches, rows, columns, depth;
  Rules rules;
  Product* kept;  ///< If not null, `multiply` stores here and `judge_kept` judges; else `multiply` judges.
  Findings* findings;
  Bits explain;
};

}  // namespace tilewright::gpu::device
