// An instruction multiplies exactly, and leaves each product unnormalised: its exponent is the sum of its
// factors'. The products and the sum so far are aligned to the largest exponent among them, cut off some bits
// below it, and added exactly. The new sum is cut off in its turn.

#include "simulate/factors.h"

#include <cmath>
#include <cstdlib>

namespace tilewright::simulate {
namespace {

/// Fraction bits.
struct Precision {
  int of_terms;
  int of_sum;
};

constexpr Precision kOfFp8{13, 13};
constexpr Precision kOfWiderTypes{25, 23};

/// Beyond this either way, a float cannot hold the steps of the model, and sums are only rounded to nearest.
constexpr float kWidestPower = 0x1p100F;

float least_power_of(DataType type) {
  const Format format = format_of(type);
  return is_integer(type) ? 0 : std::ldexp(1.0F, 2 - (1 << (format.bits - format.fraction_bits - 2)));
}

std::int64_t cut_off(std::int64_t units, int fraction_bits) {
  const auto size = static_cast<std::uint64_t>(std::abs(units));
  const int dropped = std::max(static_cast<int>(std::bit_width(size)) - fraction_bits - 1, 0);
  const auto kept = static_cast<std::int64_t>(size >> dropped << dropped);
  return units < 0 ? -kept : kept;
}

}  // namespace

Factors::Factors(DataType type, int depth) : type_(type), depth_(depth), least_power_(least_power_of(type)) {}

void Factors::add_products(const Factors& rows, int row, Sums& sums) const {
  Lanes plain{};
  Lanes largest{};
  for (int k = 0; k < depth_; ++k) {
    for (int i = 0; i < kWidth; ++i) {
      plain[i] += rows.values_[k][row] * values_[k][i];
      largest[i] = std::max(largest[i], rows.powers_[k][row] * powers_[k][i]);
    }
  }
  if (is_integer(type_)) {
    // 32 products of 8-bit integers add exactly in a float.
    for (int i = 0; i < kWidth; ++i) sums[i] += static_cast<std::int32_t>(plain[i]);
    return;
  }

  const Precision precision = bits_of(type_) == 8 ? kOfFp8 : kOfWiderTypes;
  Lanes per_unit{};  // 0 where the model does not reach.
  for (int i = 0; i < kWidth; ++i) {
    const auto sum = std::bit_cast<float>(sums[i]);
    const float power = std::max(largest[i], leading_bit(sum));
    plain[i] += sum;
    if (std::isfinite(plain[i]) && power < kWidestPower && power > 1 / kWidestPower)
      per_unit[i] = static_cast<float>(1 << precision.of_terms) / power;
  }
  std::array<std::int32_t, kWidth> units{};
  for (int k = 0; k < depth_; ++k) {
    for (int i = 0; i < kWidth; ++i) {
      const float term = rows.values_[k][row] * values_[k][i] * per_unit[i];
      units[i] += static_cast<std::int32_t>(per_unit[i] != 0 ? term : 0);
    }
  }
  for (int i = 0; i < kWidth; ++i) {
    if (per_unit[i] != 0) {
      const auto so_far = static_cast<std::int64_t>(std::bit_cast<float>(sums[i]) * per_unit[i]);
      plain[i] = static_cast<float>(cut_off(units[i] + so_far, precision.of_sum)) / per_unit[i];
    }
    sums[i] = std::bit_cast<std::uint32_t>(plain[i]);
  }
}

}  // namespace tilewright::simulate
