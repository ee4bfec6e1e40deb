#include "simulate/tensor_map.h"

#include <fmt/core.h>

#include <algorithm>

namespace tilewright::simulate {
namespace {

/// Empty if the map is valid.
std::string broken_rule(const TensorMap& map) {
  const bool is_empty = std::ranges::find(map.extents, 0) != map.extents.end();
  if (!is_empty && (map.buffer->alignment % 16 != 0 || map.buffer->start % 16 != 0)) {
    return "an address that need not be aligned to 16 bytes";
  }
  for (int i = 0; i < map.dimensions; ++i) {
    if (map.extents[i] < 0 || map.extents[i] > std::int64_t{1} << 32)
      return fmt::format("an extent of {}, over 2^32", map.extents[i]);
    if (map.box[i] < 1 || map.box[i] > 256)
      return fmt::format("a box of {} elements along a dimension, not 1 to 256", map.box[i]);
    const std::int64_t stride = map.strides[i];
    if (i > 0 && !is_empty && (stride % 16 != 0 || stride < 0 || stride >= std::int64_t{1} << 40)) {
      return fmt::format("a stride of {} bytes, not a multiple of 16 below 2^40", stride);
    }
  }
  const std::int64_t row = map.box[0] * map.strides[0];
  const int swizzle = map.swizzle_bytes;
  if (row % 16 != 0) return fmt::format("box rows of {} bytes, not a multiple of 16", row);
  if (swizzle != 0 && swizzle != 32 && swizzle != 64 && swizzle != 128)
    return fmt::format("a swizzle of {} bytes", swizzle);
  // The driver also takes shorter rows, but the manual does not say how they lie in shared memory.
  if (swizzle != 0 && row != swizzle)
    return fmt::format("box rows of {} bytes under a swizzle of {}", row, swizzle);
  return {};
}

}  // namespace

tl::expected<TensorMap, std::string> encode(const ir::TensorMap& map, const ir::Bindings& bindings,
                                            const GlobalMemory& memory) {
  const std::size_t dimensions = map.extents.size();
  ensure(dimensions >= 1 && dimensions <= TensorMap::kMostDimensions && map.box.size() == dimensions &&
             map.strides.size() == dimensions - 1,
         "a tensor map's extents, strides and box do not match");
  TensorMap encoded{.buffer = &memory.buffer(map.buffer.get()),
                    .dimensions = static_cast<int>(dimensions),
                    .swizzle_bytes = map.swizzle_bytes};
  for (std::size_t i = 0; i < dimensions; ++i) {
    encoded.extents[i] = ir::evaluate(map.extents[i], bindings);
    encoded.strides[i] = i == 0 ? bytes_of(map.buffer->element) : ir::evaluate(map.strides[i - 1], bindings);
    encoded.box[i] = map.box[i];
  }
  const std::string rule = broken_rule(encoded);
  if (rule.empty()) return encoded;
  return tl::unexpected(fmt::format("the tensor map {} has {}", map.name, rule));
}

}  // namespace tilewright::simulate
