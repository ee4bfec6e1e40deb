// The kernels that time others, in the worker and in exported benchmarks.

/// Reads a buffer of poison. Writing instead would leave dirty lines for the timed kernel to pay for.
extern "C" __global__ void tilewright_evict(uint4* data, long long count) {
  for (long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x; i < count; i += 1LL * gridDim.x * blockDim.x) {
    const uint4 value = data[i];
    if ((value.x | value.y | value.z | value.w) == 0) data[i].x = 1;
  }
}

/// Holds the stream until the host has queued what follows, or for a second at most.
extern "C" __global__ void tilewright_gate(const volatile int* open) {
  const long long start = clock64();
  while (*open == 0 && clock64() - start < 2000000000) {
  }
}

/// Stands for the norm or activation that comes before a GEMM in a model. A thread takes four floats.
extern "C" __global__ void tilewright_neighbour(float4* data) {
  float4& four = data[blockIdx.x * blockDim.x + threadIdx.x];
  four = make_float4(four.x + 1, four.y + 1, four.z + 1, four.w + 1);
}
