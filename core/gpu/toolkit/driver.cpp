#include "gpu/toolkit/driver.h"

#include <fmt/core.h>

#include "gpu/toolkit/blas.h"
#include "gpu/toolkit/cupti.h"
#include "gpu/toolkit/nvml.h"
#include "target/target.h"

namespace tilewright::gpu {
namespace {

std::string driver_cuda_version() {
  int version = 0;
  TW_CU(cuDriverGetVersion, &version);
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Card describe_card(int index) {
  CUdevice device = 0;
  TW_CU(cuDeviceGet, &device, index);
  char name[256] = {};
  TW_CU(cuDeviceGetName, name, sizeof name - 1, device);
  std::size_t memory = 0;
  TW_CU(cuDeviceTotalMem, &memory, device);
  Card card{index, name, attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
            attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)};
  if (const Target* target = target_for_device(card.major, card.minor)) card.arch = target->name;
  card.multiprocessors = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  card.memory_bytes = static_cast<std::int64_t>(memory);
  card.l2_bytes = attribute_of(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  card.clock_mhz = attribute_of(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000;
  // The clock is in kHz, and each cycle carries two transfers.
  card.memory_bytes_per_second = 2e3 * attribute_of(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                                 attribute_of(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  return card;
}

std::vector<Card> list_cards() {
  const CUresult started = TW_FUNCTION(driver, cuInit)(0);
  int count = 0;
  if (started == CUDA_SUCCESS) TW_CU(cuDeviceGetCount, &count);
  if (count == 0) {
    throw Error(FailureKind::Missing,
                started == CUDA_SUCCESS || started == CUDA_ERROR_NO_DEVICE
                    ? "the NVIDIA driver sees no GPU"
                    : fmt::format("the NVIDIA driver cannot start (CUDA error {})", int{started}));
  }
  const Library nvrtc = describe_nvrtc();
  if (!nvrtc.found) throw Error(FailureKind::Missing, nvrtc.problem);
  if (const std::string version = driver_cuda_version(); std::stoi(version) < std::stoi(nvrtc.version)) {
    throw Error(
        FailureKind::Missing,
        fmt::format("the NVIDIA driver runs CUDA {}, but the toolkit is {}; update the driver, or set "
                    "CUDAToolkit_ROOT to an older toolkit",
                    version, nvrtc.version));
  }
  std::vector<Card> cards;
  cards.reserve(count);
  for (int index = 0; index < count; ++index) cards.push_back(describe_card(index));
  return cards;
}

}  // namespace

const SharedLibrary& driver() {
  static const SharedLibrary library("driver", {"libcuda.so.1"},
                                     "no NVIDIA driver was found (libcuda.so.1), so kernels cannot run here");
  return library;
}

const Toolkit& toolkit() {
  static const Toolkit chosen = [] {
    int version = 0;
    if (const auto get = reinterpret_cast<decltype(&cuDriverGetVersion)>(driver().find("cuDriverGetVersion")))
      get(&version);
    return choose_toolkit(toolkit_folders(), version / 1000);
  }();
  return chosen;
}

void check_driver(CUresult status, std::string_view call) {
  if (status == CUDA_SUCCESS) return;
  const char* text = "unknown error";
  TW_FUNCTION(driver, cuGetErrorString)(status, &text);
  const std::string reason =
      fmt::format("{} (CUDA error {})", text != nullptr ? text : "unknown error", int{status});
  switch (status) {
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED: throw Error(FailureKind::Wrong, "the kernel faulted: " + reason);
    case CUDA_ERROR_OUT_OF_MEMORY:
      throw Error(FailureKind::Refused, "the GPU has too little free memory for this problem");
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
      throw Error(FailureKind::Missing, "the GPU cannot be used: " + reason);
    default: throw Error(FailureKind::Internal, fmt::format("{} failed: {}", call, reason));
  }
}

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  TW_CU(cuDeviceGetAttribute, &value, attribute, device);
  return value;
}

const Result<std::vector<Card>>& find_cards() {
  static const Result<std::vector<Card>> cards = capture_error(list_cards);
  return cards;
}

bool has_driver() { return driver().found(); }

std::vector<Library> find_libraries() {
  Library cuda = driver().describe();
  const Library nvml = describe_nvml();
  if (cuda.found) {
    cuda.version = "CUDA " + capture_error(driver_cuda_version).value_or("?");
    if (!nvml.version.empty()) cuda.version = fmt::format("{} ({})", nvml.version, cuda.version);
  }
  return {cuda, describe_nvrtc(), describe_cublas(), describe_cupti(), nvml};
}

}  // namespace tilewright::gpu
