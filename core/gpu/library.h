#pragma once

#include <string>
#include <vector>

#include "gpu/inventory.h"

namespace tilewright::gpu {

/// Where a CUDA Toolkit may be, the likeliest first: CUDAToolkit_ROOT, those in TILEWRIGHT_TOOLKITS,
/// the one that was built against, and the usual places.
std::vector<std::string> toolkit_folders();

/// The one toolkit that NVRTC, cuBLAS and CUPTI all come from.
struct Toolkit {
  std::string libraries;  ///< Their folder, with a final slash. Empty: wherever the loader finds them.
  int major = 0;

  /// "/usr/local/cuda/lib64/libnvrtc.so.13"
  [[nodiscard]] std::string path_of(const std::string& library) const;
};

/// The first toolkit in `folders`, and then on the loader's path, that has NVRTC and that a driver for CUDA
/// `driver_major` runs (0: there is no driver). If the driver runs none, the first that has NVRTC.
Toolkit choose_toolkit(const std::vector<std::string>& folders, int driver_major);

/// One of NVIDIA's libraries, loaded at run time and never unloaded.
class SharedLibrary {
 public:
  /// Tries each path; a bare soname is looked for on the loader's path. `remedy` says what is lost
  /// without the library, and how to get it.
  SharedLibrary(std::string name, const std::vector<std::string>& paths, std::string remedy);

  [[nodiscard]] bool found() const { return handle_ != nullptr; }

  /// Loads a library from this one's folder, where this one's own dlopen would not look.
  void load_sibling(const std::string& soname) const;

  /// Null if the library lacks it.
  [[nodiscard]] void* find(const char* symbol) const;

  /// Throws an Error if the library or the symbol is missing.
  template <typename Function>
  Function get(const char* symbol) const {
    return reinterpret_cast<Function>(require(symbol));
  }

  /// Its entry in an inventory, but for the version.
  [[nodiscard]] Library describe() const;

 private:
  [[nodiscard]] void* require(const char* symbol) const;

  std::string name_;
  std::string remedy_;
  std::string path_;
  void* handle_ = nullptr;
};

}  // namespace tilewright::gpu

// A function of a library, typed by its header. The name is quoted after macro expansion (cuMemAlloc becomes
// "cuMemAlloc_v2"), so the symbol has the signature that the header declares.
#define TW_QUOTE(name) #name
#define TW_FUNCTION(library, name)                                                        \
  ([] {                                                                                   \
    static const auto kFound = library().template get<decltype(&(name))>(TW_QUOTE(name)); \
    return kFound;                                                                        \
  }())
