// Exported by Tilewright 0.1.0. The file is yours: it carries no licence or obligation.
// It needs only the CUDA Toolkit:  nvcc -gencode=arch=compute_90a,code=sm_90a -c FILE.cu
// Tilewright opens it as it would open the schedule below.

// clang-format off
// tilewright-schedule format 1
//| version 1
//| # A linear layer with a "fused" epilogue, at 64×64 a block.
//|
//| param tile = 64 in 32, 64
//| param stages = 2 in 2..4
//| param fetch = async in async, tma
//| let depth = 64 / bytes(A)
//| require tile * stages <= 256
//|
//| tensor A[m, k] f16 strided
//| tensor B[n, k] f16
//| tensor C[m, n] f32
//| tensor bias[n] f32
//| scalar alpha = 0.5
//| compute C = relu(alpha * A @ B + bias)
//|
//| size m = 100 dynamic max 4096
//| size n = 72
//| size k = 96
//|
//| mo, mt, mi = split(m, tile / 4, 4)
//| no, nt, ni = split(n, tile / 4, 4)
//| ko, ki = split(k, depth)
//| reorder(mo, no, mt, nt, ko, ki, mi, ni)
//| bind(mo, blockIdx.y)
//| bind(no, blockIdx.x)
//| bind(mt, threadIdx.y)
//| bind(nt, threadIdx.x)
//| As = cache_read(A, shared, at=ko, via=fetch)
//| Bs = cache_read(B, shared, at=ko, via=fetch)
//| if stages > 1: pipeline(ko, stages)
// tilewright-schedule end
// clang-format on

#include <cuda.h>  // For types only: there is no need to link the driver's library.
#include <cuda_runtime.h>
#include <stdint.h>

#include <atomic>

namespace matmul_export_device {

// async_commit: closes a group of this thread's async copies.
__device__ __forceinline__ void async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// async_wait: until at most that many groups are still in flight.
template <int pending>
__device__ __forceinline__ void async_wait() { asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory"); }

// from_f16: exact.
__device__ __forceinline__ float from_f16(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

// relu: a NaN stays one.
__device__ __forceinline__ float relu(float x) { return x < 0.0f ? 0.0f : x; }

extern "C" __global__ void __launch_bounds__(256)
matmul_export_kernel(
    const unsigned short* __restrict__ A, const unsigned short* __restrict__ B, float* __restrict__ C,
    const float* __restrict__ bias, float alpha, long long A_stride_m, int m) {
  extern __shared__ __align__(1024) unsigned char shared[];  // 16384 bytes
  unsigned short* const As = (unsigned short*)(shared + 0);
  unsigned short* const Bs = (unsigned short*)(shared + 8192);
  const int tid = threadIdx.y * 16 + threadIdx.x;
  const int mo = blockIdx.y;
  const int no = blockIdx.x;
  const int mt = threadIdx.y;
  const int nt = threadIdx.x;
  int slot = 0;
  int fill_slot = 0;
  alignas(16) float acc[16];
  #pragma unroll
  for (int i = 0; i < 16; ++i) {
    acc[i] = 0.0f;
  }
  // start filling As, Bs, 1 ahead
  // As: 256 threads copy 64 × 32 of A, 1 at a time
  if (mo * 64 + 63 < m) {
    // interior: no guards
    #pragma unroll
    for (int round = 0; round < 8; ++round) {
      const int row = round * 8 + tid / 32;
      const int column = tid % 32;
      As[fill_slot * 2048 + row * 32 + column] = A[(mo * 64 + row) * A_stride_m + column];
    }
  } else {
    #pragma unroll
    for (int round = 0; round < 8; ++round) {
      const int row = round * 8 + tid / 32;
      const int column = tid % 32;
      As[fill_slot * 2048 + row * 32 + column] = mo * 64 + row < m ? A[(mo * 64 + row) * A_stride_m + column] : 0;
    }
  }
  // Bs: 256 threads copy 64 × 32 of B, 1 at a time
  if (no * 64 + 56 < 72) {
    // interior: no guards
    #pragma unroll
    for (int round = 0; round < 8; ++round) {
      const int row = round * 8 + tid / 32;
      const int column = tid % 32;
      Bs[fill_slot * 2048 + row * 32 + column] = B[no * 6144 + row * 96 + column];
    }
  } else {
    #pragma unroll
    for (int round = 0; round < 8; ++round) {
      const int row = round * 8 + tid / 32;
      const int column = tid % 32;
      Bs[fill_slot * 2048 + row * 32 + column] = no * 64 + row < 72 ? B[no * 6144 + row * 96 + column] : 0;
    }
  }
  fill_slot = fill_slot == 1 ? 0 : fill_slot + 1;
  async_commit();
  #pragma unroll 1
  for (int ko = 0; ko < 3; ++ko) {
    async_wait<0>();
    __syncthreads();
    if (ko + 1 < 3) {
      const int ko_ahead = ko + 1;
      // As: 256 threads copy 64 × 32 of A, 1 at a time
      if (mo * 64 + 63 < m) {
        // interior: no guards
        #pragma unroll
        for (int round = 0; round < 8; ++round) {
          const int row = round * 8 + tid / 32;
          const int column = tid % 32;
          As[fill_slot * 2048 + row * 32 + column] = A[(mo * 64 + row) * A_stride_m + ko_ahead * 32 + column];
        }
      } else {
        #pragma unroll
        for (int round = 0; round < 8; ++round) {
          const int row = round * 8 + tid / 32;
          const int column = tid % 32;
          As[fill_slot * 2048 + row * 32 + column] = mo * 64 + row < m ? A[(mo * 64 + row) * A_stride_m + ko_ahead * 32 + column] : 0;
        }
      }
      // Bs: 256 threads copy 64 × 32 of B, 1 at a time
      if (no * 64 + 56 < 72) {
        // interior: no guards
        #pragma unroll
        for (int round = 0; round < 8; ++round) {
          const int row = round * 8 + tid / 32;
          const int column = tid % 32;
          Bs[fill_slot * 2048 + row * 32 + column] = B[no * 6144 + row * 96 + ko_ahead * 32 + column];
        }
      } else {
        #pragma unroll
        for (int round = 0; round < 8; ++round) {
          const int row = round * 8 + tid / 32;
          const int column = tid % 32;
          Bs[fill_slot * 2048 + row * 32 + column] = no * 64 + row < 72 ? B[no * 6144 + row * 96 + ko_ahead * 32 + column] : 0;
        }
      }
      fill_slot = fill_slot == 1 ? 0 : fill_slot + 1;
    }
    async_commit();
    for (int ki = 0; ki < 32; ++ki) {
      #pragma unroll
      for (int mi = 0; mi < 4; ++mi) {
        #pragma unroll
        for (int ni = 0; ni < 4; ++ni) {
          acc[mi * 4 + ni] = fmaf(
              from_f16(As[slot * 2048 + mt * 128 + mi * 32 + ki]),
              from_f16(Bs[slot * 2048 + nt * 128 + ni * 32 + ki]), acc[mi * 4 + ni]);
        }
      }
    }
    slot = slot == 1 ? 0 : slot + 1;
  }
  // store C
  if (no * 64 + nt * 4 < 72) {
    if (mo * 64 + 63 < m) {
      // interior: no guards
      #pragma unroll
      for (int mi = 0; mi < 4; ++mi) {
        #pragma unroll
        for (int ni = 0; ni < 4; ++ni) {
          C[mo * 4608 + mt * 288 + mi * 72 + no * 64 + nt * 4 + ni] = relu(alpha * acc[mi * 4 + ni] + bias[no * 64 + nt * 4 + ni]);
        }
      }
    } else {
      #pragma unroll
      for (int mi = 0; mi < 4; ++mi) {
        if (mo * 64 + mt * 4 + mi < m) {
          #pragma unroll
          for (int ni = 0; ni < 4; ++ni) {
            C[mo * 4608 + mt * 288 + mi * 72 + no * 64 + nt * 4 + ni] = relu(alpha * acc[mi * 4 + ni] + bias[no * 64 + nt * 4 + ni]);
          }
        }
      }
    }
  }
}

}  // namespace matmul_export_device

namespace matmul_export_host {

inline int64_t min(int64_t x, int64_t y) { return x < y ? x : y; }
inline int64_t max(int64_t x, int64_t y) { return x > y ? x : y; }
inline dim3 blocks(int64_t x, int64_t y, int64_t z) { return dim3(unsigned(x), unsigned(y), unsigned(z)); }
inline void* part_of(void* workspace, int64_t offset) { return static_cast<char*>(workspace) + offset; }

inline bool aligned(const void* pointer, uintptr_t bytes) {
  return pointer != nullptr && reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

struct Launch {
  dim3 block;
  unsigned cluster;
  size_t shared_bytes;
  bool overlaps;  // It may start before the kernel ahead of it ends, and waits for that one itself.
};

// Set on every call, because it belongs to the current context. It also gives a new thread that context.
template <typename Kernel>
cudaError_t allow_shared(Kernel* kernel, int bytes) {
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
}

template <typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), const Launch& shape, dim3 grid, cudaStream_t stream,
                   const Arguments&... arguments) {
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid, shape.block, shape.shared_bytes, stream, &overlap, shape.overlaps};
  return cudaLaunchKernelEx(&config, kernel, static_cast<Parameters>(arguments)...);
}

struct Call {
  const void* A;
  const void* B;
  void* C;
  const void* bias_data;
  float alpha_value;
  int64_t A_stride_m;
  int64_t b;
  int64_t m;
  int64_t n;
  int64_t k;
  void* workspace;
  cudaStream_t stream;
};

namespace plan {

inline bool takes(int64_t b, int64_t m, int64_t n, int64_t k) {
  return b == 1 && 0 <= m && m <= 4096 && n == 72 && k == 96;
}

inline int64_t workspace_bytes(int64_t b, int64_t m, int64_t n, int64_t k) {
  if (!takes(b, m, n, k) || b == 0 || m == 0 || n == 0) return 0;
  return 0;
}

inline bool accepts(const Call& call) {
  const auto [A, B, C, bias_data, alpha_value, A_stride_m, b, m, n, k, workspace, stream] = call;
  if (!takes(b, m, n, k)) return false;
  if (A_stride_m < 0 || A_stride_m > 1099511627776) return false;
  if (b == 0 || m == 0 || n == 0) return true;
  if (!aligned(A, 2)) return false;
  if (!aligned(B, 2)) return false;
  if (!aligned(C, 4)) return false;
  if (!aligned(bias_data, 4)) return false;
  return true;
}

inline cudaError_t run(const Call& call) {
  const auto [A, B, C, bias_data, alpha_value, A_stride_m, b, m, n, k, workspace, stream] = call;
  if (b == 0 || m == 0 || n == 0) return cudaSuccess;
  if (const cudaError_t error = allow_shared(matmul_export_device::matmul_export_kernel, 16384)) return error;
  {
    const Launch shape{dim3(16, 16, 1), /*cluster*/ 1, /*shared bytes*/ 16384, /*overlaps*/ false};
    const dim3 grid = blocks(2, (m + 63) / 64, 1);
    if (const cudaError_t error = launch(matmul_export_device::matmul_export_kernel, shape, grid, stream, A, B, C, bias_data, alpha_value, A_stride_m, m)) return error;
  }
  return cudaSuccess;
}

}  // namespace plan
}  // namespace matmul_export_host

/* matmul_export computes, on row-major device memory:
 *
 *   tensor A[m, k] f16 strided
 *   tensor B[n, k] f16
 *   tensor C[m, n] f32
 *   tensor bias[n] f32
 *   scalar alpha = 0.5
 *   compute C = relu(alpha * (A @ B) + bias)
 *
 * It returns cudaErrorInvalidValue for a size, stride or pointer that it cannot take. Strides count elements,
 * and b is 1 where there is no batch. It allocates nothing, never synchronises, keeps stream order and can be
 * captured in a graph. Zero the workspace once: each call leaves it ready for the next, of any size.
 * Concurrent calls need a workspace each, and it may be null where its size is 0. */
extern "C" cudaError_t matmul_export(
    const void* A, const void* B, void* C, const void* bias_data, float alpha_value, int64_t A_stride_m,
    int64_t b, int64_t m, int64_t n, int64_t k, void* workspace, cudaStream_t stream) {
  const matmul_export_host::Call call{A, B, C, bias_data, alpha_value, A_stride_m, b, m, n, k, workspace, stream};
  if (matmul_export_host::plan::accepts(call)) return matmul_export_host::plan::run(call);
  return cudaErrorInvalidValue;
}

extern "C" size_t matmul_export_workspace_bytes(int64_t b, int64_t m, int64_t n, int64_t k) {
  int64_t bytes = 0;
  bytes = matmul_export_host::max(bytes, matmul_export_host::plan::workspace_bytes(b, m, n, k));
  return static_cast<size_t>(bytes);
}
