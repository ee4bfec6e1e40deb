static inline int64_t min(int64_t x, int64_t y) { return x < y ? x : y; }
static inline int64_t max(int64_t x, int64_t y) { return x > y ? x : y; }
static inline dim3 blocks(int64_t x, int64_t y, int64_t z) { return dim3(unsigned(x), unsigned(y), unsigned(z)); }
static inline void* part_of(void* workspace, int64_t offset) { return static_cast<char*>(workspace) + offset; }

static inline bool aligned(const void* pointer, uintptr_t bytes) {
  return pointer != nullptr && reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

struct Gpu {
  int device;
  int sm;  // Its compute capability times ten.
};

static inline cudaError_t find_current(Gpu* gpu) {
  int major = 0, minor = 0;
  cudaError_t error = cudaGetDevice(&gpu->device);
  if (!error) error = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu->device);
  if (!error) error = cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu->device);
  gpu->sm = 10 * major + minor;
  return error;
}

struct Launch {
  dim3 block;
  unsigned cluster;
  size_t shared_bytes;
  bool overlaps;  // It may start before the kernel ahead of it ends, and waits for that one itself.
  int sm;         // The architecture that it was made for.
};

// Nothing was launched, and another kernel may suit this GPU.
constexpr cudaError_t kTryAnother = cudaErrorInvalidDevice;

// How many clusters (or lone blocks) of a kernel the GPU holds at once: 0 if it cannot run the kernel.
static inline cudaError_t count_resident(const void* kernel, const Launch& shape, const Gpu& gpu, int* count) {
  const int threads = int(shape.block.x * shape.block.y * shape.block.z);
  cudaFuncAttributes compiled{};
  if (const cudaError_t error = cudaFuncGetAttributes(&compiled, kernel)) return error;
  // A stand-in on the kernel's own architecture means that the build lacks its -gencode option. A far slower
  // kernel would hide that mistake.
  const bool is_stand_in = compiled.maxThreadsPerBlock == (threads == 1 ? 2 : 1);
  if (is_stand_in) return gpu.sm == shape.sm ? cudaErrorNoKernelImageForDevice : cudaSuccess;

  int shared_bytes = 0, multiprocessors = 0;
  cudaError_t error = cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu.device);
  if (error || shape.shared_bytes > size_t(shared_bytes)) return error;
  error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, int(shape.shared_bytes));
  if (error) return error;
  if (shape.cluster > 1) {
    cudaLaunchAttribute cluster{};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {shape.cluster, 1, 1};
    const cudaLaunchConfig_t config{dim3(shape.cluster), shape.block, shape.shared_bytes, nullptr, &cluster, 1};
    return cudaOccupancyMaxActiveClusters(count, kernel, &config);
  }
  error = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, gpu.device);
  if (!error) error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(count, kernel, threads, shape.shared_bytes);
  *count *= multiprocessors;
  return error;
}

// Readies `kernel` for the current GPU. Each thread asks each GPU about it once.
template <auto kernel>
static cudaError_t prepare(const Launch& shape, const Gpu& gpu, int64_t* resident) {
  struct Answer {
    bool known;
    int device, resident;
  };
  static thread_local Answer answers[8];
  Answer& answer = answers[gpu.device % 8];
  const void* const address = reinterpret_cast<const void*>(kernel);
  if (!answer.known || answer.device != gpu.device) {
    int count = 0;
    if (const cudaError_t error = count_resident(address, shape, gpu, &count)) return error;
    answer = {true, gpu.device, count};
  }
  *resident = answer.resident;
  if (answer.resident == 0) return kTryAnother;
  if (shape.shared_bytes == 0) return cudaSuccess;
  // On every call, because the setting belongs to the current context.
  return cudaFuncSetAttribute(address, cudaFuncAttributeMaxDynamicSharedMemorySize, int(shape.shared_bytes));
}

template <typename... Values>
static cudaError_t launch_with(const void* kernel, const Launch& shape, dim3 grid, cudaStream_t stream,
                               const Values&... values) {
  void* arguments[] = {const_cast<void*>(static_cast<const void*>(&values))..., nullptr};
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid, shape.block, shape.shared_bytes, stream, &overlap, shape.overlaps};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

template <typename... Parameters, typename... Arguments>
static cudaError_t launch(void (*kernel)(Parameters...), const Launch& shape, dim3 grid, cudaStream_t stream,
                          const Arguments&... arguments) {
  return launch_with(reinterpret_cast<const void*>(kernel), shape, grid, stream, static_cast<Parameters>(arguments)...);
}
