#include <fmt/core.h>
#include <nvrtc.h>

#include "gpu/cache.h"
#include "gpu/compiler.h"
#include "gpu/toolkit/driver.h"
#include "support/file.h"

#define TW_NVRTC(name, ...) check_nvrtc(TW_FUNCTION(nvrtc, name)(__VA_ARGS__), #name)

namespace tilewright::gpu {
namespace {

std::string version_of(const SharedLibrary& library) {
  int major = 0;
  int minor = 0;
  library.get<decltype(&nvrtcVersion)>("nvrtcVersion")(&major, &minor);
  return fmt::format("{}.{}", major, minor);
}

const SharedLibrary& nvrtc() {
  static const SharedLibrary library = [] {
    SharedLibrary loaded(
        "NVRTC", {toolkit().path_of("libnvrtc")},
        "NVRTC was not found (libnvrtc.so), so kernels cannot be compiled; install the CUDA Toolkit, "
        "or set CUDAToolkit_ROOT to its folder");
    if (loaded.found()) loaded.load_sibling("libnvrtc-builtins.so." + version_of(loaded));
    return loaded;
  }();
  return library;
}

void check_nvrtc(nvrtcResult status, const char* call) {
  if (status == NVRTC_SUCCESS) return;
  throw Error(FailureKind::Internal,
              fmt::format("{} failed: {}", call, TW_FUNCTION(nvrtc, nvrtcGetErrorString)(status)));
}

std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                  nvrtcResult (*get)(nvrtcProgram, char*)) {
  std::size_t size = 0;
  check_nvrtc(get_size(program, &size), "reading NVRTC's output");
  std::string bytes(size, '\0');
  if (size > 0) check_nvrtc(get(program, bytes.data()), "reading NVRTC's output");
  return bytes;
}

std::string without_terminator(const std::string& text) { return text.substr(0, text.find('\0')); }

[[noreturn]] void explain_failure(nvrtcResult status, const std::string& arch, const std::string& log) {
  if (status == NVRTC_ERROR_INVALID_OPTION) {
    throw Error(FailureKind::Missing,
                fmt::format("NVRTC {} cannot compile for {}; install a newer CUDA Toolkit",
                            version_of(nvrtc()), arch));
  }
  if (log.find("Insufficient registers") != std::string::npos ||
      log.find("Register allocation failed") != std::string::npos) {
    throw Error(FailureKind::Refused,
                "the kernel needs more registers than each of its threads may have; try a smaller tile, "
                "fewer threads "
                "or a lower occupancy. ptxas says: " +
                    log);
  }
  throw Error(FailureKind::Internal,
              "this is a bug in Tilewright: NVRTC rejects the generated kernel:\n" + log);
}

Binary translate(const Translation& translation, std::vector<std::string> options) {
  nvrtcProgram program = nullptr;
  TW_NVRTC(nvrtcCreateProgram, &program, translation.source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  const Owned<nvrtcProgram> owner(
      program, [](nvrtcProgram owned) { TW_FUNCTION(nvrtc, nvrtcDestroyProgram)(&owned); });

  // From 12.9 on NVRTC has a cache of its own, whose hits come without a log.
  int major = 0;
  int minor = 0;
  TW_NVRTC(nvrtcVersion, &major, &minor);
  if (std::pair(major, minor) >= std::pair(12, 9)) options.emplace_back("--no-cache");

  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  const nvrtcResult status =
      TW_FUNCTION(nvrtc, nvrtcCompileProgram)(program, static_cast<int>(words.size()), words.data());
  const std::string log = without_terminator(
      fetch(program, TW_FUNCTION(nvrtc, nvrtcGetProgramLogSize), TW_FUNCTION(nvrtc, nvrtcGetProgramLog)));
  if (status != NVRTC_SUCCESS) explain_failure(status, translation.arch, log);
  return {fetch(program, TW_FUNCTION(nvrtc, nvrtcGetCUBINSize), TW_FUNCTION(nvrtc, nvrtcGetCUBIN)),
          without_terminator(
              fetch(program, TW_FUNCTION(nvrtc, nvrtcGetPTXSize), TW_FUNCTION(nvrtc, nvrtcGetPTX))),
          log};
}

}  // namespace

Library describe_nvrtc() {
  Library library = nvrtc().describe();
  if (library.found) library.version = version_of(nvrtc());
  return library;
}

Result<Binary> compile(const Translation& translation) {
  return capture_error([&] {
    std::vector<std::string> options{"-arch=" + translation.arch, "-std=c++17", "-default-device",
                                     "-lineinfo", "--ptxas-options=-v"};
    options.insert(options.end(), translation.options.begin(), translation.options.end());
    std::string key = fmt::format("{} {}", version_of(nvrtc()), nvrtc().describe().path);
    for (const std::string& option : options) key += " " + option;
    key += "\n" + translation.source;

    const Result<std::string> folder = cache_path("kernels");
    if (!folder) return translate(translation, options);
    const BinaryCache cache(*folder);
    if (std::optional<Binary> kept = cache.find(key)) return std::move(*kept);
    Binary binary = translate(translation, options);
    cache.store(key, binary);
    return binary;
  });
}

}  // namespace tilewright::gpu
