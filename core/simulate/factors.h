#pragma once

// The arithmetic of Hopper's tensor cores, bit for bit.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "numeric/types.h"

namespace tilewright::simulate {

/// Eight rows or columns of one instruction's operand.
class Factors {
 public:
  static constexpr int kWidth = 8;
  static constexpr int kDeepest = 32;
  using Sums = std::array<std::uint32_t, kWidth>;  ///< The bits of f32 or i32 accumulators.

  Factors(DataType type, int depth);

  void set(int k, int index, float value) {
    values_[k][index] = value;
    powers_[k][index] = value == 0 ? 0 : std::max(leading_bit(value), least_power_);
  }

  /// Adds the products of one row of `rows` with each of these columns.
  void add_products(const Factors& rows, int row, Sums& sums) const;

 private:
  using Lanes = std::array<float, kWidth>;

  static float leading_bit(float value) {
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & 0x7f800000U);
  }

  DataType type_;
  int depth_;
  float least_power_;  ///< The exponent of the type's subnormal numbers.
  std::array<Lanes, kDeepest> values_{};
  std::array<Lanes, kDeepest> powers_{};  ///< Two to each value's exponent.
};

}  // namespace tilewright::simulate
