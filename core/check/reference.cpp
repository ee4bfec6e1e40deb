#include "check/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace tilewright::check {
namespace {

constexpr double kRounding = 0x1p-24;  ///< Of one f32 operation, relative.
constexpr double kUnderflow = 0x1p-126;
constexpr double kAnything = std::numeric_limits<double>::infinity();
constexpr std::size_t kKeptValues = std::size_t{1} << 24;

/// Adds the rounding of one f32 operation, which leaves a result alone if f32 can hold it.
Expected rounded(Expected x) {
  if (!std::isfinite(x.value)) return {x.value, x.magnitude, 0};
  if (x.tolerance == 0 && static_cast<float>(x.value) == x.value) return x;
  x.tolerance += (kRounding * (std::abs(x.value) + x.tolerance)) + kUnderflow;
  return x;
}

Expected exactly(double value) { return {value, std::abs(value), 0}; }

Expected multiply(const Expected& a, const Expected& b) {
  const auto sign_unknown = [](const Expected& x) {
    return x.tolerance > 0 && std::abs(x.value) <= x.tolerance;
  };
  if ((std::isinf(a.value) && sign_unknown(b)) || (std::isinf(b.value) && sign_unknown(a))) {
    return {0, 0, kAnything};
  }
  const double tolerance =
      (std::abs(a.value) * b.tolerance) + ((std::abs(b.value) + b.tolerance) * a.tolerance);
  return rounded({a.value * b.value, a.magnitude * b.magnitude, tolerance});
}

/// Neither function is steeper than 1.13. A 16-bit C leaves room for the hardware's approximate tanh.
Expected activate(Formula::Kind kind, const Expected& x, DataType output) {
  const double v = x.value;
  const double gate =
      kind == Formula::Kind::Gelu
          ? 0.5 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + (0.044715 * v * v * v))))
          : 1 / (1 + std::exp(-v));
  const double approximation = bytes_of(output) == 2 ? 0x1p-10 : 0x1p-19;
  return rounded(
      {v * gate, x.magnitude, (1.13 * x.tolerance) + (approximation * (std::abs(v) + x.tolerance))});
}

Expected of_product(const Trial& trial, const Product& product) {
  const bool exact = trial.data() == Data::Integers && product.magnitude <= 0x1p24;
  if (exact || !std::isfinite(product.sum)) return {product.sum, product.magnitude, 0};
  const double bound = sum_error_bound(trial.workload().input_type(), trial.arguments().sizes[Axis::K]);
  return {product.sum, product.magnitude, bound * product.magnitude};
}

Expected evaluate(const Formula& formula, const Trial& trial, const Position& at, const Product& product) {
  using Kind = Formula::Kind;
  switch (formula.kind) {
    case Kind::Product: return of_product(trial, product);
    case Kind::Number: return exactly(formula.number);
    case Kind::Scalar: return exactly(trial.arguments().scalars[formula.index]);
    case Kind::Tensor: return exactly(trial.value(formula.index, trial.offset_of(formula.index, at)));
    default: break;
  }
  const Expected a = evaluate(formula.operands.front(), trial, at, product);
  const Expected b =
      formula.operands.size() > 1 ? evaluate(formula.operands[1], trial, at, product) : Expected{};
  if (a.tolerance == kAnything || b.tolerance == kAnything) return {0, 0, kAnything};
  switch (formula.kind) {
    case Kind::Add: return rounded({a.value + b.value, a.magnitude + b.magnitude, a.tolerance + b.tolerance});
    case Kind::Subtract:
      return rounded({a.value - b.value, a.magnitude + b.magnitude, a.tolerance + b.tolerance});
    case Kind::Multiply: return multiply(a, b);
    case Kind::Relu:
      return {a.value < 0 ? 0 : a.value, a.magnitude, a.value < -a.tolerance ? 0 : a.tolerance};
    default: return activate(formula.kind, a, trial.workload().tensors[kTensorC].type);
  }
}

}  // namespace

double sum_error_bound(DataType input, std::int64_t k) {
  // A term passes through at most k roundings, whatever the order. Tensor cores truncate rather than round,
  // which doubles each, and true f32 never runs on them.
  const double each = input == DataType::F32 ? kRounding : 2 * kRounding;
  const double operands = input == DataType::TF32 ? 2 * 0x1p-10 : 0;
  return std::expm1((static_cast<double>(k + 2) * each) + operands);
}

double stored_error_bound(const Workload& workload, std::int64_t k) {
  const double sum = sum_error_bound(workload.input_type(), k);
  const DataType output = workload.tensors[kTensorC].type;
  if (bytes_of(output) == 4) return sum;
  return sum + ((1 + sum) * (output == DataType::F16 ? 0x1p-11 : 0x1p-8));
}

Expected apply_formula(const Trial& trial, const Position& at, const Product& product) {
  return evaluate(trial.workload().formula, trial, at, product);
}

bool accepts(const Expected& expected, DataType type, float got) {
  if (expected.tolerance == kAnything) return true;
  if (std::isnan(expected.value)) return std::isnan(got);
  // Rounding is monotonic, so the ends of the interval bound everything inside it.
  const auto stored = [&](double value) { return round_to(stored_as(type), static_cast<float>(value)); };
  return stored(expected.value - expected.tolerance) <= got &&
         got <= stored(expected.value + expected.tolerance);
}

const std::vector<float>& Reference::row(int tensor, Rows& rows, const Position& at) const {
  Position start = at;
  start[Axis::K] = 0;
  const std::int64_t first = trial_->offset_of(tensor, start);
  if (const auto found = rows.find(first); found != rows.end()) return found->second;

  const std::int64_t k = trial_->arguments().sizes[Axis::K];
  if (rows.size() * (k + 16) > kKeptValues) rows.clear();
  start[Axis::K] = 1;
  const std::int64_t step = trial_->offset_of(tensor, start) - first;
  std::vector<float>& values = rows[first];
  values.resize(k);
  for (std::int64_t i = 0; i < k; ++i) values[i] = trial_->value(tensor, first + (i * step));
  return values;
}

Product Reference::product(const Position& at) {
  const std::vector<float>& a = row(kTensorA, a_rows_, at);
  const std::vector<float>& b = row(kTensorB, b_rows_, at);
  // Separate chains let the compiler use vector instructions without reordering a sum.
  constexpr std::size_t kChains = 8;
  std::array<double, kChains> sums{};
  std::array<double, kChains> magnitudes{};
  const auto add = [&](std::size_t chain, std::size_t i) {
    const double term = static_cast<double>(a[i]) * b[i];
    sums[chain] += term;
    magnitudes[chain] += std::abs(term);
  };
  std::size_t i = 0;
  for (; i + kChains <= a.size(); i += kChains) {
    for (std::size_t chain = 0; chain < kChains; ++chain) add(chain, i + chain);
  }
  Product product;
  for (; i < a.size(); ++i) {
    const double term = static_cast<double>(a[i]) * b[i];
    product.sum += term;
    product.magnitude += std::abs(term);
  }
  for (std::size_t chain = 0; chain < kChains; ++chain) {
    product.sum += sums[chain];
    product.magnitude += magnitudes[chain];
  }
  return product;
}

}  // namespace tilewright::check
