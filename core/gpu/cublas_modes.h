#pragma once

// The types and the scaling in which cuBLAS can compute a workload's product.

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/call.h"

namespace tilewright::gpu {

/// The side of a block in cuBLASLt's FP8 block mode.
inline constexpr std::int64_t kScaleBlock = 128;
/// Its rows of scales are multiples of this.
inline constexpr std::int64_t kScaleRowMultiple = 4;

/// The type of the operands that cuBLAS is given. Where it has no kernel for ours, they are converted
/// beforehand.
DataType operand_type(const Workload& workload);

/// The scales of A, of B and of the twin, if they lie as that mode wants them.
std::optional<std::vector<int>> block_scales_of(const Workload& workload, const ir::Arguments& arguments);

/// The type in which cuBLAS leaves a product for an element-wise kernel.
DataType product_type(const Workload& workload);

/// The cublasComputeType_t for those operands. Only the pedantic mode is true f32 whatever the environment
/// says, but it would deny halves the tensor cores.
Enumerator arithmetic_of(DataType input);

}  // namespace tilewright::gpu
