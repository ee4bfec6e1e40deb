#include "numeric/types.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace tilewright {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

TEST(Types, EveryNarrowValueSurvivesTheRoundTrip) {
  for (const ScalarType& type : kTensorTypes) {
    const Format format = type.format;
    for (unsigned bits = 0; format.bits < 32 && bits <= format.mask(); ++bits) {
      const float value = decode(format, bits);
      if (std::isinf(value) && format.kind == Format::Kind::SaturatingFloat) continue;
      ASSERT_EQ(encode(format, value), std::isnan(value) ? format.nan() : bits) << type.name << " " << value;
    }
  }
}

TEST(Types, BetweenTwoValuesTheNearerWinsAndATieGoesToEven) {
  for (const ScalarType& type : kTensorTypes) {
    const Format format = type.format;
    if (format.bits == 32) continue;
    const unsigned last = format.is_float() ? format.largest() : format.most();
    for (unsigned bits = 0; bits < last; ++bits) {
      const auto middle = static_cast<float>((double{decode(format, bits)} + decode(format, bits + 1)) / 2);
      ASSERT_EQ(encode(format, std::nextafter(middle, 0.0F)), bits) << type.name;
      ASSERT_EQ(encode(format, middle), bits + (bits % 2)) << type.name;
      ASSERT_EQ(encode(format, std::nextafter(middle, kInfinity)), bits + 1) << type.name;
    }
  }
}

TEST(Types, HaveTheValuesThatTheirStandardsGive) {
  EXPECT_EQ(decode(format_of(DataType::F16), 0x7bff), 65504);
  EXPECT_EQ(decode(format_of(DataType::F16), 0x8001), -0x1p-24F);
  EXPECT_EQ(decode(format_of(DataType::BF16), 0x4049), 3.140625F);
  EXPECT_EQ(decode(format_of(DataType::E4M3), 0x7e), 448);
  EXPECT_EQ(decode(format_of(DataType::E4M3), 0x01), 0x1p-9F);
  EXPECT_TRUE(std::isnan(decode(format_of(DataType::E4M3), 0xff)));
  EXPECT_EQ(decode(format_of(DataType::E5M2), 0x7b), 57344);
  EXPECT_EQ(decode(format_of(DataType::E5M2), 0xfc), -kInfinity);
  EXPECT_EQ(decode(format_of(DataType::I8), 0x80), -128);
  EXPECT_EQ(decode(format_of(DataType::U4), 0xf), 15);
  EXPECT_EQ(decode(format_of(DataType::I4), 0x8), -8);
  for (unsigned bits = 0; const float value : {0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F}) {
    EXPECT_EQ(decode(format_of(DataType::E2M1), bits), value);
    EXPECT_EQ(decode(format_of(DataType::E2M1), 8 + bits++), -value);
  }
  EXPECT_EQ(decode(format_of(DataType::E8M0), 0), 0x1p-127F);
  EXPECT_EQ(decode(format_of(DataType::E8M0), 127), 1);
  EXPECT_EQ(decode(format_of(DataType::E8M0), 254), 0x1p127F);
  EXPECT_TRUE(std::isnan(decode(format_of(DataType::E8M0), 255)));
}

TEST(Types, HalvesOverflowButFp8AndIntegersSaturate) {
  EXPECT_EQ(round_to(DataType::F16, 65519), 65504);
  EXPECT_EQ(round_to(DataType::F16, 65520), kInfinity);
  EXPECT_EQ(round_to(DataType::BF16, -kInfinity), -kInfinity);
  EXPECT_EQ(round_to(DataType::E4M3, 1e9F), 448);
  EXPECT_EQ(round_to(DataType::E5M2, -kInfinity), -57344);
  EXPECT_EQ(round_to(DataType::I8, 300), 127);
  EXPECT_EQ(round_to(DataType::I8, -2.5F), -2);
  EXPECT_EQ(round_to(DataType::I8, std::nanf("")), 0);
  EXPECT_EQ(encode(format_of(DataType::I32), 3e9F), 0x7fffffffU);
}

TEST(Types, AreReadByTheirOwnNamesAndByPyTorchs) {
  for (const ScalarType& type : kTensorTypes) {
    EXPECT_EQ(parse_type(type.name), type.id);
    EXPECT_EQ(parse_type("torch." + std::string(type.torch)), type.stored_as);
  }
  EXPECT_EQ(parse_type("Half"), DataType::F16);
  EXPECT_EQ(parse_type("mbarrier"), std::nullopt);
  EXPECT_EQ(parse_type("float8_e4m3fnuz"), std::nullopt);
}

}  // namespace
}  // namespace tilewright
