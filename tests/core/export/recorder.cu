// Stands in for the CUDA runtime under an exported launcher, by the linker's --wrap, and tells the test of
// each launch. Its GPU has 10 SMs, which hold 3 blocks each, or 7 clusters in all.

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstring>

namespace {

// A tensor map is its address, a word of ones, its extents, and from the seventh word its strides.
CUresult record_map(CUtensorMap* map, CUtensorMapDataType, cuuint32_t rank, void* address, const cuuint64_t* extents,
                    const cuuint64_t* strides, const cuuint32_t*, const cuuint32_t*, CUtensorMapInterleave,
                    CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  std::memcpy(&map->opaque[0], &address, sizeof address);
  map->opaque[1] = ~cuuint64_t{0};
  std::memcpy(&map->opaque[2], extents, rank * sizeof *extents);
  std::memcpy(&map->opaque[6], strides, (rank - 1) * sizeof *strides);
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

void (*on_launch)(const unsigned* grid, const unsigned* block, size_t shared_bytes, bool overlaps, void** arguments);

// As MockGpu in recorded_launcher.h.
struct MockGpu {
  int device, sm, shared_bytes, stand_ins;
} mock_gpu;

cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void*, void** arguments) {
  on_launch(&config->gridDim.x, &config->blockDim.x, config->dynamicSmemBytes, config->numAttrs > 0, arguments);
  return cudaSuccess;
}

cudaError_t __wrap_cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  attributes->maxThreadsPerBlock = mock_gpu.stand_ins-- > 0 ? 1 : 1024;
  return cudaSuccess;
}

cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = 10;
  if (attribute == cudaDevAttrComputeCapabilityMajor) *value = mock_gpu.sm / 10;
  if (attribute == cudaDevAttrComputeCapabilityMinor) *value = mock_gpu.sm % 10;
  if (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin) *value = mock_gpu.shared_bytes;
  return cudaSuccess;
}

cudaError_t __wrap_cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return cudaSuccess; }
cudaError_t __wrap_cudaGetDevice(int* device) { return *device = mock_gpu.device, cudaSuccess; }
cudaError_t __wrap_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* n) { return *n = 3, cudaSuccess; }
cudaError_t __wrap_cudaOccupancyMaxActiveClusters(int* n) { return *n = 7, cudaSuccess; }

cudaError_t __wrap_cudaGetDriverEntryPointByVersion(const char*, void** function) {
  return *function = reinterpret_cast<void*>(record_map), cudaSuccess;
}
}
