#pragma once

// The table of types. Whatever depends on a type reads its row.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "numeric/format.h"

namespace tilewright {

/// Indexes kScalarTypes. Those before Mbarrier are the language's.
enum class DataType : std::uint8_t {
  F32,
  TF32,
  TF32X3,
  F16,
  BF16,
  E4M3,
  E5M2,
  E2M1,
  E8M0,
  I8,
  U4,
  I4,
  I32,
  Mbarrier
};

/// A constant of one of NVIDIA's headers, which the table does not include.
struct Enumerator {
  std::string_view name;
  int value = 0;
};

/// How kernels spell a type. The conversions are bodies of device functions.
struct CudaSpelling {
  std::string_view element;  ///< The C++ type that holds one.
  std::string_view ptx;      ///< As an operand of a tensor-core instruction.
  std::string_view widen;    ///< from_NAME(bits), to a float. Empty if C++ reads the element as it is.
  std::string_view narrow;   ///< to_NAME(value), from a float. Empty for a float, and for 4 bits.
  std::string_view pack;     ///< pack_NAME(first, second), of two floats. Empty to call to_NAME twice.
};

struct ScalarType {
  DataType id;
  std::string_view name;
  std::string_view aliases;  ///< Its other names, with spaces between.
  Format format;             ///< In memory.
  DataType stored_as;
  /// The type in which products of it add up. Without one, it is never multiplied as it is.
  std::optional<DataType> accumulator;
  int least_sm;  ///< The first architecture that has it.
  CudaSpelling cuda;
  Enumerator blas;         ///< A cudaDataType.
  Enumerator tma;          ///< A CUtensorMapDataType.
  std::string_view torch;  ///< torch.NAME
};

// A lone value is narrowed in a pair with a constant: where ptxas pairs two values itself, it may serialise
// wgmma.
// clang-format off
inline constexpr std::array kScalarTypes{
    ScalarType{DataType::F32, "f32", "fp32 float32 float", {Format::Kind::Float, 32, 23}, DataType::F32, DataType::F32, 80,
               {.element = "float", .ptx = "f32"},
               {"CUDA_R_32F", 0}, {"CU_TENSOR_MAP_DATA_TYPE_FLOAT32", 7}, "float32"},
    ScalarType{DataType::TF32, "tf32", "tfloat32", {Format::Kind::Float, 32, 23}, DataType::F32, DataType::F32, 80,
               {.element = "float", .ptx = "tf32"},
               {"CUDA_R_32F", 0}, {"CU_TENSOR_MAP_DATA_TYPE_FLOAT32", 7}, "float32"},
    ScalarType{DataType::TF32X3, "tf32x3", "3xtf32", {Format::Kind::Float, 32, 23}, DataType::F32, DataType::F32, 80,
               {.element = "float", .ptx = "tf32"},
               {"CUDA_R_32F", 0}, {"CU_TENSOR_MAP_DATA_TYPE_FLOAT32", 7}, "float32"},
    ScalarType{DataType::F16, "f16", "fp16 float16 half", {Format::Kind::Float, 16, 10}, DataType::F16, DataType::F32, 80,
               {.element = "unsigned short", .ptx = "f16",
                .widen = "float value;\n" R"(asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));)" "\nreturn value;",
                .narrow = "unsigned short bits;\n" R"(asm("{ .reg .b32 pair; cvt.rn.f16x2.f32 pair, 0f3F800000, %1; cvt.u16.u32 %0, pair; }" : "=h"(bits) : "f"(value));)" "\nreturn bits;",
                .pack = "unsigned bits;\n" R"(asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(second), "f"(first));)" "\nreturn bits;"},
               {"CUDA_R_16F", 2}, {"CU_TENSOR_MAP_DATA_TYPE_FLOAT16", 6}, "float16"},
    ScalarType{DataType::BF16, "bf16", "bfloat16", {Format::Kind::Float, 16, 7}, DataType::BF16, DataType::F32, 80,
               {.element = "unsigned short", .ptx = "bf16",
                .widen = "return __uint_as_float((unsigned)bits << 16);",
                .narrow = "unsigned short bits;\n" R"(asm("{ .reg .b32 pair; cvt.rn.bf16x2.f32 pair, 0f3F800000, %1; cvt.u16.u32 %0, pair; }" : "=h"(bits) : "f"(value));)" "\nreturn bits;",
                .pack = "unsigned bits;\n" R"(asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(second), "f"(first));)" "\nreturn bits;"},
               {"CUDA_R_16BF", 14}, {"CU_TENSOR_MAP_DATA_TYPE_BFLOAT16", 9}, "bfloat16"},
    ScalarType{DataType::E4M3, "e4m3", "float8_e4m3fn fp8_e4m3", {Format::Kind::FiniteFloat, 8, 3}, DataType::E4M3, DataType::F32, 89,
               {.element = "unsigned char", .ptx = "e4m3",
                .widen = "unsigned pair;\n" R"(asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((unsigned short)bits));)" "\nreturn from_f16(pair);",
                .narrow = "return pack_e4m3(value, 1.0f);",
                .pack = "unsigned short bits;\n" R"(asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(second), "f"(first));)" "\nreturn bits;"},
               {"CUDA_R_8F_E4M3", 28}, {"CU_TENSOR_MAP_DATA_TYPE_UINT8", 0}, "float8_e4m3fn"},
    ScalarType{DataType::E5M2, "e5m2", "float8_e5m2 fp8_e5m2", {Format::Kind::SaturatingFloat, 8, 2}, DataType::E5M2, DataType::F32, 89,
               {.element = "unsigned char", .ptx = "e5m2",
                .widen = "return from_f16(bits << 8);",
                .narrow = "return pack_e5m2(value, 1.0f);",
                .pack = "unsigned short bits;\n" R"(asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(second), "f"(first));)" "\nreturn bits;"},
               {"CUDA_R_8F_E5M2", 29}, {"CU_TENSOR_MAP_DATA_TYPE_UINT8", 0}, "float8_e5m2"},
    ScalarType{DataType::E2M1, "e2m1", "float4_e2m1fn_x2 float4_e2m1fn fp4_e2m1", {Format::Kind::BareFloat, 4, 1}, DataType::E2M1, std::nullopt, 80,
               {.element = "int", .ptx = "e2m1",
                .widen = "return from_f16((bits & 7) << 9 | (bits & 8) << 12) * 16384.0f;"},
               {"CUDA_R_4F_E2M1", 33}, {"CU_TENSOR_MAP_DATA_TYPE_UINT8", 0}, "float4_e2m1fn_x2"},
    ScalarType{DataType::E8M0, "e8m0", "float8_e8m0fnu ue8m0", {Format::Kind::PowerOfTwo, 8, 0}, DataType::E8M0, std::nullopt, 80,
               {.element = "unsigned char", .ptx = "ue8m0",
                .widen = "return __uint_as_float((unsigned)bits << 23 | (bits == 0 || bits == 255 ? 0x400000u : 0u));",
                .narrow = "const unsigned size = __float_as_uint(value) & 0x7fffffffu;\nif (size > 0x7f800000u) return 255;\n"
                          "return size <= 0x600000u ? 0u : min((size + 0x3fffffu + (size >> 23 & 1u)) >> 23, 254u);"},
               {"CUDA_R_8F_UE8M0", 30}, {"CU_TENSOR_MAP_DATA_TYPE_UINT8", 0}, "float8_e8m0fnu"},
    ScalarType{DataType::I8, "i8", "int8 s8", {Format::Kind::Signed, 8, 0}, DataType::I8, DataType::I32, 80,
               {.element = "signed char", .ptx = "s8",
                .narrow = "int bits;\n" R"(asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(bits) : "f"(value));)" "\nreturn bits;"},
               {"CUDA_R_8I", 3}, {"CU_TENSOR_MAP_DATA_TYPE_UINT8", 0}, "int8"},
    ScalarType{DataType::U4, "u4", "uint4", {Format::Kind::Unsigned, 4, 0}, DataType::U4, std::nullopt, 80,
               {.element = "int", .ptx = "u4",
                .widen = "return __int_as_float((bits & 15) | 0x4b000000) - 8388608.0f;"},
               {"CUDA_R_4U", 18}, {"CU_TENSOR_MAP_DATA_TYPE_UINT8", 0}, "uint4"},
    ScalarType{DataType::I4, "i4", "int4 s4", {Format::Kind::Signed, 4, 0}, DataType::I4, std::nullopt, 80,
               {.element = "int", .ptx = "s4",
                .widen = "return __int_as_float((bits & 15) ^ 0x4b000008) - 8388616.0f;"},
               {"CUDA_R_4I", 16}, {"CU_TENSOR_MAP_DATA_TYPE_UINT8", 0}, "int4"},
    ScalarType{DataType::I32, "i32", "int32 s32", {Format::Kind::Signed, 32, 0}, DataType::I32, std::nullopt, 80,
               {.element = "int", .ptx = "s32", .narrow = "return __float2int_rn(value);"},
               {"CUDA_R_32I", 10}, {"CU_TENSOR_MAP_DATA_TYPE_INT32", 3}, "int32"},
    ScalarType{DataType::Mbarrier, "mbarrier", "", {Format::Kind::Opaque, 64, 0}, DataType::Mbarrier, std::nullopt, 80,
               {.element = "unsigned long long"}, {}, {}, ""},
};
// clang-format on

/// Whether a row stands in its place and leaves out nothing that its format needs.
constexpr bool is_complete(const ScalarType& type) {
  const Format& format = type.format;
  if (&type != &kScalarTypes.at(static_cast<std::size_t>(type.id)) || type.cuda.element.empty()) return false;
  if (format.kind == Format::Kind::Opaque) return &type == &kScalarTypes.back();
  const bool is_f32 = format.is_float() && format.bits == 32;
  const bool converts = format.bits == 4 ? !type.cuda.widen.empty() && !type.accumulator
                                         : type.cuda.widen.empty() == (is_f32 || format.is_integer()) &&
                                               type.cuda.narrow.empty() == is_f32;
  return (format.bits == 4 || format.bits == 8 || format.bits == 16 || format.bits == 32) &&
         !type.cuda.ptx.empty() && converts && !type.blas.name.empty() && !type.tma.name.empty() &&
         !type.torch.empty() && type.least_sm > 0;
}

static_assert(
    [] {
      bool all = true;
      for (const ScalarType& type : kScalarTypes) all = all && is_complete(type);
      return all;
    }(),
    "a row of kScalarTypes is incomplete, or out of the order of DataType");

/// The types that a tensor can have.
inline constexpr std::span<const ScalarType> kTensorTypes(kScalarTypes.data(), kScalarTypes.size() - 1);

constexpr const ScalarType& info(DataType type) { return kScalarTypes[static_cast<std::size_t>(type)]; }
constexpr std::string_view name_of(DataType type) { return info(type).name; }
constexpr Format format_of(DataType type) { return info(type).format; }
constexpr DataType stored_as(DataType type) { return info(type).stored_as; }
constexpr bool is_integer(DataType type) { return format_of(type).is_integer(); }
constexpr int bits_of(DataType type) { return format_of(type).bits; }
/// Two to a byte, the first in its low bits. Each row starts on a byte.
constexpr bool is_packed(DataType type) { return bits_of(type) < 8; }
/// Not of a packed type.
constexpr int bytes_of(DataType type) { return bits_of(type) / 8; }
/// How many bytes that many elements take.
constexpr std::int64_t bytes_for(std::int64_t elements, DataType type) {
  return is_packed(type) ? (elements + 1) / 2 : elements * bytes_of(type);
}
constexpr bool can_be_operand(DataType type) { return info(type).accumulator || is_packed(type); }
constexpr bool can_be_result(DataType type) {
  return !is_packed(type) && format_of(type).kind != Format::Kind::PowerOfTwo;
}

/// How many elements that many bytes hold.
template <typename Integer>
constexpr Integer elements_in(Integer bytes, DataType type) {
  return bytes * 8 / bits_of(type);
}

/// Takes a name or an alias in any case, with or without "torch." before it.
std::optional<DataType> parse_type(std::string_view name);

/// "f32, tf32, ... and i32".
std::string listed_types();

/// The number that an element holds. These two are not for packed types.
inline float decode(DataType type, const std::byte* at) {
  unsigned bits = 0;
  if (bits_of(type) == 32) {
    memcpy(&bits, at, 4);
  } else {
    bits =
        std::to_integer<unsigned>(at[0]) | (bits_of(type) == 16 ? std::to_integer<unsigned>(at[1]) << 8U : 0);
  }
  return decode(format_of(type), bits);
}

inline void encode(DataType type, float value, std::byte* at) {
  const unsigned bits = encode(format_of(type), value);
  for (int i = 0; i < bytes_of(type); ++i) at[i] = static_cast<std::byte>(bits >> (8 * i));
}

/// `value` as it reads back from a tensor of that type.
inline float round_to(DataType type, float value) {
  return decode(format_of(type), encode(format_of(type), value));
}

}  // namespace tilewright
