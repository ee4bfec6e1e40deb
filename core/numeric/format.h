#pragma once

// How a number lies in its bits, and the conversions that follow from that alone.

#include "numeric/portable.h"

namespace tilewright {

struct Format {
  enum class Kind : unsigned char {
    Float,            ///< As IEEE 754: what is too large becomes Inf.
    SaturatingFloat,  ///< It has Infs, but conversions stop at the largest finite value.
    FiniteFloat,      ///< It saturates too, and has no Inf: all ones is NaN, and the rest are numbers.
    BareFloat,        ///< It saturates, and has neither Inf nor NaN.
    PowerOfTwo,       ///< An f32's exponent alone: no sign and no zero. All ones is NaN.
    Signed,           ///< An integer in two's complement. Conversions saturate, and turn NaN into 0.
    Unsigned,
    Opaque,  ///< No number.
  };

  Kind kind;
  int bits;
  int fraction_bits;  ///< Of a float. Its other bits are the sign and the exponent.

  [[nodiscard]] TW_PORTABLE constexpr bool is_float() const { return kind < Kind::Signed; }
  [[nodiscard]] TW_PORTABLE constexpr bool is_integer() const {
    return kind == Kind::Signed || kind == Kind::Unsigned;
  }
  [[nodiscard]] TW_PORTABLE constexpr bool has_infinity() const { return kind < Kind::FiniteFloat; }
  [[nodiscard]] TW_PORTABLE constexpr bool has_sign() const {
    return kind != Kind::Unsigned && kind != Kind::PowerOfTwo;
  }
  [[nodiscard]] TW_PORTABLE constexpr unsigned mask() const { return ~0U >> (32 - bits); }

  // Of a float.
  [[nodiscard]] TW_PORTABLE constexpr int bias() const {
    return kind == Kind::PowerOfTwo ? 127 : (1 << (bits - fraction_bits - 2)) - 1;
  }
  [[nodiscard]] TW_PORTABLE constexpr unsigned nan() const {
    return kind == Kind::PowerOfTwo ? mask() : mask() >> 1U;
  }
  /// The bits of the largest finite value. Those of Inf, if there is one, come next.
  [[nodiscard]] TW_PORTABLE constexpr unsigned largest() const {
    if (kind == Kind::BareFloat) return nan();
    return nan() - (has_infinity() ? 1U << fraction_bits : 1U);
  }

  // Of an integer.
  [[nodiscard]] TW_PORTABLE constexpr long long least() const {
    return kind == Kind::Signed ? -(1LL << (bits - 1)) : 0;
  }
  [[nodiscard]] TW_PORTABLE constexpr long long most() const { return least() + mask(); }
};

TW_PORTABLE inline float float_from_bits(unsigned bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

TW_PORTABLE inline unsigned bits_of_float(float value) {
  unsigned bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/// The integer in the low bits.
TW_PORTABLE inline long long decode_integer(Format format, unsigned bits) {
  const long long value = bits & format.mask();
  return value > format.most() ? value - format.mask() - 1 : value;
}

/// The number in the low bits. It is exact, but for an integer past 2^24.
TW_PORTABLE inline float decode(Format format, unsigned bits) {
  if (format.is_integer()) return static_cast<float>(decode_integer(format, bits));
  const int shift = 23 - format.fraction_bits;
  if (format.kind == Format::Kind::PowerOfTwo) {
    // One bit turns 0 into 2^-127, and Inf into NaN.
    const unsigned exponent = bits & format.mask();
    return float_from_bits((exponent << 23U) | (exponent == 0 || exponent == format.nan() ? 0x400000U : 0));
  }
  if (format.bias() == 127) return float_from_bits(bits << shift);
  const unsigned sign = (bits >> (format.bits - 1)) << 31U;
  const unsigned size = bits & format.nan();
  if (size > format.largest()) {
    const bool is_infinite = format.has_infinity() && size == format.largest() + 1;
    return float_from_bits(sign | (is_infinite ? 0x7f800000U : 0x7fffffffU));
  }
  const unsigned rebias = 127U - format.bias();
  if (size >> format.fraction_bits != 0) return float_from_bits(sign | ((size << shift) + (rebias << 23U)));
  const float last_place = float_from_bits((rebias + 1 - format.fraction_bits) << 23U);
  return float_from_bits(sign | bits_of_float(static_cast<float>(size) * last_place));
}

/// The bits of the nearest number, with ties to even.
TW_PORTABLE inline unsigned encode(Format format, float value) {
  const unsigned bits = bits_of_float(value);
  const unsigned size = bits & 0x7fffffffU;
  if (format.is_integer()) {
    if (size > 0x7f800000U) return 0;
    if (value >= static_cast<float>(format.most())) return format.most() & format.mask();
    if (value <= static_cast<float>(format.least())) return format.least() & format.mask();
    const auto whole = static_cast<long long>(value);
    const float rest = float_from_bits(bits_of_float(value - static_cast<float>(whole)) & 0x7fffffffU);
    const bool away = rest > 0.5F || (rest == 0.5F && whole % 2 != 0);
    return (whole + (away ? (value < 0 ? -1 : 1) : 0)) & format.mask();
  }
  if (format.bits == 32) return bits;
  if (size > 0x7f800000U) return format.nan();
  if (format.kind == Format::Kind::PowerOfTwo) {
    if (size <= 0x600000U) return 0;
    const unsigned nearest = (size + 0x3fffffU + ((size >> 23U) & 1U)) >> 23U;
    return nearest < format.largest() ? nearest : format.largest();
  }

  // Below the format's least normal exponent, more of the significand is dropped.
  const int own_exponent = static_cast<int>(size >> 23U);
  const unsigned significand = (size & 0x7fffffU) | (own_exponent > 0 ? 0x800000U : 0);
  const int exponent = (own_exponent > 0 ? own_exponent : 1) - 127 + format.bias();
  const int dropped = 23 - format.fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  unsigned rounded = 0;
  if (dropped < 25)
    rounded = (significand + (1U << (dropped - 1)) - 1 + ((significand >> dropped) & 1U)) >> dropped;
  if (exponent > 1) rounded += static_cast<unsigned>(exponent - 1) << format.fraction_bits;
  const unsigned limit = format.largest() + (format.kind == Format::Kind::Float ? 1 : 0);
  return (rounded < limit ? rounded : limit) | ((bits >> 31U) << (format.bits - 1));
}

}  // namespace tilewright
