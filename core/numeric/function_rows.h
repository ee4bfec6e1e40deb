#pragma once

// The table of element-wise functions. The language, the IR, the printers, the simulator, the check,
// completion and the random schedules all follow it, so a new function is a new row and nothing else.

#include "numeric/portable.h"

namespace tilewright {

constexpr int kMostArguments = 3;
/// An error this large says that any result will do.
constexpr double kUnbounded = 1e300;

/// A function's device code.
struct DeviceFunction {
  TW_PORTABLE constexpr DeviceFunction(const char* its_name, const char* its_summary, const char* its_body,
                                       int its_cost)
      : name(its_name), summary(its_summary), body(its_body), cost(its_cost) {}

  const char* name;  ///< It must differ from those of CUDA's own functions.
  const char* summary;
  const char* body;  ///< Of a function of the floats x, y and z, as far as its arity goes.
  int cost;          ///< About how many instructions it takes.
};

/// What an error bound may ask about one use of a function.
struct FunctionCall {
  double x[kMostArguments];
  double error[kMostArguments];  ///< How far each of the kernel's arguments may be from x.
  double result;
  /// How far those errors can move the result, if the function is monotonic in each argument.
  double swing;

  /// For x times a gate between 0 and 1: no such function here is steeper than 1.13, and each gate is good to
  /// 2^-19.
  [[nodiscard]] TW_PORTABLE double gated() const {
    return (1.13 * error[0]) + (0x1p-19 * (fabs(x[0]) + error[0]));
  }
};

/// Calls `row(name, arity, device code, float64 reference, error bound)` for each function. The bound is how
/// far the device code's result may be from the reference's, apart from one rounding to f32. A function's
/// number is its place here, and is never stored.
template <typename Row>
TW_PORTABLE constexpr void for_each_function(Row&& row) {
  using X = const double*;
  using Call = const FunctionCall&;
  // clang-format off
  row("relu", 1, DeviceFunction("relu", "a NaN stays one", "return x < 0.0f ? 0.0f : x;", 1),
      [](X x) { return x[0] < 0 ? 0 : x[0]; },
      [](Call call) { return call.swing; });
  row("gelu", 1, DeviceFunction("gelu", "the tanh form, as 0.5 (1 + tanh u) = 1 / (1 + exp(-2u))",
                                "return __fdividef(x, 1.0f + __expf(-1.5957691216f * fmaf(0.044715f * x * x, x, x)));", 12),
      [](X x) { return x[0] * (0.5 * (1 + tanh(0.7978845608028654 * (x[0] + (0.044715 * x[0] * x[0] * x[0]))))); },
      [](Call call) { return call.gated(); });
  row("silu", 1, DeviceFunction("silu", "x times its sigmoid", "return __fdividef(x, 1.0f + __expf(-x));", 12),
      [](X x) { return x[0] / (1 + exp(-x[0])); },
      [](Call call) { return call.gated(); });
  row("gelu_erf", 1, DeviceFunction("gelu_erf_f32", "the exact form", "return 0.5f * x * (1.0f + erff(0.70710678f * x));", 28),
      [](X x) { return x[0] * (0.5 * (1 + erf(0.7071067811865476 * x[0]))); },
      [](Call call) { return call.gated(); });
  row("sigmoid", 1, DeviceFunction("sigmoid_f32", "from 0 to 1", "return __fdividef(1.0f, 1.0f + __expf(-x));", 10),
      [](X x) { return 1 / (1 + exp(-x[0])); },
      [](Call call) { return call.swing + 0x1p-20; });
  row("tanh", 1, DeviceFunction("tanh_f32", "to 2 units in the last place", "return tanhf(x);", 18),
      [](X x) { return tanh(x[0]); },
      [](Call call) { return call.swing + (0x1p-21 * (fabs(call.result) + call.swing)); });
  row("erf", 1, DeviceFunction("erf_f32", "to 2 units in the last place", "return erff(x);", 24),
      [](X x) { return erf(x[0]); },
      [](Call call) { return call.swing + (0x1p-21 * (fabs(call.result) + call.swing)); });
  // The bound leaves room for fast math, which scales x by log2(e) in f32.
  row("exp", 1, DeviceFunction("exp_f32", "to 2 units in the last place", "return expf(x);", 10),
      [](X x) { return exp(x[0]); },
      [](Call call) { return call.swing + (0x1p-22 * (2 + fmin(fabs(call.x[0]), 128.0)) * (call.result + call.swing)); });
  row("abs", 1, DeviceFunction("abs_f32", "exact", "return fabsf(x);", 1),
      [](X x) { return fabs(x[0]); },
      [](Call call) { return call.error[0]; });
  row("min", 2, DeviceFunction("min_f32", "NaN if either is", "return x < y || x != x ? x : y;", 2),
      [](X x) { return x[0] < x[1] || isnan(x[0]) ? x[0] : x[1]; },
      [](Call call) { return call.swing; });
  row("max", 2, DeviceFunction("max_f32", "NaN if either is", "return x > y || x != x ? x : y;", 2),
      [](X x) { return x[0] > x[1] || isnan(x[0]) ? x[0] : x[1]; },
      [](Call call) { return call.swing; });
  row("clamp", 3, DeviceFunction("clamp_f32", "at least y, then at most z", "return min_f32(max_f32(x, y), z);", 4),
      [](X x) {
        const double raised = x[0] > x[1] || isnan(x[0]) ? x[0] : x[1];
        return raised < x[2] || isnan(raised) ? raised : x[2];
      },
      [](Call call) { return call.swing; });
  row("/", 2, DeviceFunction("divide_f32", "rounded to nearest, whatever the flags", "return __fdiv_rn(x, y);", 10),
      [](X x) { return x[0] / x[1]; },
      [](Call call) { return call.error[1] > 0 && fabs(call.x[1]) <= call.error[1] ? kUnbounded : call.swing; });
  // clang-format on
}

}  // namespace tilewright
