// A libcuda.so.1 with two H100s that run nothing. It prints what it is asked to queue, and in which context.

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

namespace {

thread_local std::vector<std::intptr_t> contexts{0};

struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  std::intptr_t stream;
};

template <typename T>
int answer(T* place, T value) {
  *place = value;
  return 0;
}

}  // namespace

extern "C" {

int cuInit() { return 0; }
int cuDriverGetVersion(int* version) { return answer(version, 13000); }
int cuDeviceGetCount(int* count) { return answer(count, 2); }
int cuDeviceGet(int* device, int index) { return answer(device, index); }
int cuDeviceGetName(char* name) { return std::strcpy(name, "H100") == nullptr; }
int cuDeviceTotalMem_v2(std::size_t* bytes) { return answer(bytes, std::size_t{1} << 36); }
int cuDeviceGetAttribute(int* value, int attribute) {
  const int major = 75, minor = 76, shared_bytes = 97;
  return answer(value, attribute == major          ? 9
                       : attribute == minor        ? 0
                       : attribute == shared_bytes ? 232448
                                                   : 132);
}

int cuDevicePrimaryCtxRetain(std::intptr_t* context, int device) {
  return answer(context, std::intptr_t{100} + device);
}
int cuCtxGetCurrent(std::intptr_t* context) { return answer(context, contexts.back()); }
int cuCtxPushCurrent_v2(std::intptr_t context) { return contexts.emplace_back(context) == 0; }
int cuCtxPopCurrent_v2() {
  contexts.pop_back();
  return 0;
}

// A module, and each of its functions, is the context that loaded it.
int cuModuleLoadData(std::intptr_t* module) { return answer(module, contexts.back()); }
int cuModuleUnload() { return 0; }
int cuModuleGetFunction(std::intptr_t* function, std::intptr_t module) { return answer(function, module); }
int cuFuncSetAttribute() { return 0; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) { return answer(blocks, 1); }

int cuLaunchKernelEx(const LaunchConfig* config, std::intptr_t function, std::uint64_t** arguments) {
  std::printf("%u blocks of module %ld in context %ld on stream %ld, from %lu\n", config->grid[0], function,
              contexts.back(), config->stream, *arguments[0]);
  return std::fflush(stdout);
}
}
