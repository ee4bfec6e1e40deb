#pragma once

// Encodes TMA descriptors. The worker uses this, and exported files hold the text of this namespace, so it is
// plain C++17.

#include <cuda.h>

#include <cstdint>

#include "ir/launch_rules.h"

namespace tilewright::launch_rules {

// `sm` is the GPU's compute capability times ten.
static inline CUresult encode_tensor_map(decltype(&cuTensorMapEncodeTiled) encoder, int sm,
                                         const TensorMapShape& shape, const void* data, CUtensorMap* map) {
  // A descriptor cannot be empty. The kernel reads nothing through one that stands for an empty tensor.
  bool empty = false;
  for (unsigned i = 0; i < shape.rank; ++i) empty = empty || shape.extents[i] == 0;
  cuuint64_t extents[4] = {};
  cuuint64_t strides[3] = {};
  double span_bytes = shape.element_bytes;
  for (unsigned i = 0; i < shape.rank; ++i) {
    extents[i] = shape.extents[i] == 0 ? 1 : shape.extents[i];
    if (i > 0) strides[i - 1] = empty ? 16 : shape.stride_bytes[i - 1];
    span_bytes += static_cast<double>(extents[i] - 1) *
                  static_cast<double>(i > 0 ? strides[i - 1] : shape.element_bytes);
  }
  const auto type = static_cast<CUtensorMapDataType>(shape.data_type);
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
  if (shape.swizzle_bytes == 32) swizzle = CU_TENSOR_MAP_SWIZZLE_32B;
  if (shape.swizzle_bytes == 64) swizzle = CU_TENSOR_MAP_SWIZZLE_64B;
  if (shape.swizzle_bytes == 128) swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
  const bool has_address = data != nullptr && reinterpret_cast<std::uintptr_t>(data) % 16 == 0;
  void* const address = empty && !has_address ? map : const_cast<void*>(data);
  const cuuint32_t steps[4] = {1, 1, 1, 1};
  const CUresult result = encoder(
      map, type, shape.rank, address, extents, strides, shape.box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
      swizzle, shape.is_streamed ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);

  // On Blackwell, the driver may set bit 85 for a tensor that is not dense and spans less than 128 KiB, and
  // TMA then faults now and then. NVIDIA's release notes for driver 595.71.05 say to clear it.
  const bool is_blackwell = 100 <= sm && sm < 130;
  if (is_blackwell && span_bytes < 128 * 1024) map->opaque[85 / 64] &= ~(cuuint64_t{1} << (85 % 64));
  return result;
}

}  // namespace tilewright::launch_rules
