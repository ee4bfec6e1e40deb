#include "gpu/toolkit/cupti.h"

#include <cupti_activity.h>
#include <cxxabi.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "gpu/metrics.h"

namespace tilewright::gpu {
namespace {

#if CUDA_VERSION >= 13000
using KernelRecord = CUpti_ActivityKernel10;
#else
using KernelRecord = CUpti_ActivityKernel9;
#endif

/// CUPTI returns its buffers through plain functions, perhaps on a thread of its own.
struct Trace {
  std::mutex mutex;
  std::multimap<std::uint64_t, TracedLaunch> by_start;
};

Trace& trace() {
  static Trace records;
  return records;
}

std::string readable(const char* symbol) {
  const Owned<void*> demangled(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return demangled && std::string_view(symbol).starts_with("_Z") ? static_cast<char*>(demangled.get())
                                                                 : symbol;
}

void CUPTIAPI provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *size = std::size_t{1} << 20;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

void CUPTIAPI take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                          std::size_t /*size*/, std::size_t filled) {
  const Owned<void*> owner(buffer, std::free);
  const std::scoped_lock lock(trace().mutex);
  const auto add = [](const auto& record, TracedLaunch launch) {
    launch.us = static_cast<double>(record.end - record.start) / 1e3;
    trace().by_start.emplace(record.start, std::move(launch));
  };
  CUpti_Activity* record = nullptr;
  while (TW_FUNCTION(cupti, cuptiActivityGetNextRecord)(buffer, filled, &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      add(*reinterpret_cast<const CUpti_ActivityMemset4*>(record), {"memset"});
    } else if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      const auto& kernel = *reinterpret_cast<const KernelRecord*>(record);
      add(kernel, {readable(kernel.name), 0, std::int64_t{kernel.gridX} * kernel.gridY * kernel.gridZ,
                   kernel.blockX * kernel.blockY * kernel.blockZ, kernel.registersPerThread,
                   kernel.staticSharedMemory + kernel.dynamicSharedMemory});
    }
  }
}

/// Its records change between major versions, so only the one that was built against will do.
SharedLibrary load_cupti() {
  const std::string soname = fmt::format("libcupti.so.{}", CUDA_VERSION / 1000);
  std::vector<std::string> paths;
  if (toolkit().major == CUDA_VERSION / 1000) {
    paths.push_back(toolkit().libraries + soname);
    for (const char* extras : {"../extras/CUPTI/lib64/", "../../../extras/CUPTI/lib64/"}) {
      if (!toolkit().libraries.empty()) paths.push_back(toolkit().libraries + extras + soname);
    }
  }
  return SharedLibrary(
      "CUPTI", paths,
      fmt::format(
          "CUPTI ({}) was not found beside NVRTC, so kernels cannot be profiled; it comes with the CUDA {} "
          "Toolkit, or as conda-forge's cuda-cupti. For another major version, build Tilewright with that",
          soname, CUDA_VERSION / 1000));
}

}  // namespace

const SharedLibrary& cupti() {
  static const SharedLibrary library = [] {
    SharedLibrary loaded = load_cupti();
    loaded.load_sibling("libnvperf_host.so");
    loaded.load_sibling("libnvperf_target.so");
    return loaded;
  }();
  return library;
}

Library describe_cupti() {
  // The version is read off the file's name: with no driver, CUPTI 13.2 crashes even in cuptiGetVersion.
  Library library = load_cupti().describe();
  if (const Owned<void*> file(::realpath(library.path.c_str(), nullptr), std::free); file) {
    const std::string_view name = static_cast<const char*>(file.get());
    if (const std::size_t mark = name.rfind(".so."); mark != std::string_view::npos)
      library.version = name.substr(mark + 4);
  }
  return library;
}

void check_cupti(int status, std::string_view call) {
  if (status == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  TW_FUNCTION(cupti, cuptiGetResultString)(static_cast<CUptiResult>(status), &name);
  throw Error(FailureKind::Missing,
              explain_profiler_error(status, fmt::format("{} returned {}", call, name)));
}

std::vector<TracedLaunch> trace_launches(Context& context, const Work& call) {
  constexpr std::array kKinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMSET};
  TW_CUPTI(cuptiActivityRegisterCallbacks, provide_buffer, take_buffer);
  context.evict_l2();
  TW_CU(cuStreamSynchronize, context.stream());
  for (const CUpti_ActivityKind kind : kKinds) TW_CUPTI(cuptiActivityEnable, kind);
  call();
  TW_CU(cuStreamSynchronize, context.stream());
  TW_CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  for (const CUpti_ActivityKind kind : kKinds) TW_CUPTI(cuptiActivityDisable, kind);

  const std::scoped_lock lock(trace().mutex);
  std::vector<TracedLaunch> launches;
  for (auto& [start, launch] : std::exchange(trace().by_start, {})) launches.push_back(std::move(launch));
  return launches;
}

}  // namespace tilewright::gpu
