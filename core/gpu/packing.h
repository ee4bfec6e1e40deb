#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "gpu/loaded_kernels.h"
#include "ir/packing.h"

namespace tilewright::gpu {

/// For NVRTC: the kernel `tilewright_pack`, which takes a packing_rules::Layout, a tensor, and memory for its
/// packed copy.
std::string packing_source();

/// That kernel, in a process that belongs to somebody else.
Result<std::unique_ptr<LoadedKernels>> load_packer(const Card& card);
Result<void> enqueue_packing(const LoadedKernels& packer, PackedTensor copy, std::uint64_t declared,
                             std::uint64_t packed, std::uint64_t stream);

}  // namespace tilewright::gpu
