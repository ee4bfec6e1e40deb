#include "gpu/library.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <sstream>

#include "gpu/error.h"

namespace tilewright::gpu {
namespace {

constexpr int kNewestMajor = 13;

void* open_first(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (void* handle = ::dlopen(path.c_str(), RTLD_LAZY)) return handle;
  }
  return nullptr;
}

}  // namespace

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders;
  for (const char* list : std::initializer_list<const char*>{
           std::getenv("CUDAToolkit_ROOT"), std::getenv("TILEWRIGHT_TOOLKITS"), TILEWRIGHT_TOOLKIT_FOLDER,
           std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"), "/usr/local/cuda", "/opt/cuda",
           std::getenv("CONDA_PREFIX")}) {
    std::istringstream names(list != nullptr ? list : "");
    for (std::string folder; std::getline(names, folder, ':');) {
      if (!folder.empty()) folders.push_back(folder);
    }
  }
  return folders;
}

std::string Toolkit::path_of(const std::string& library) const {
  // NVIDIA's wheels for CUDA 12 give each library a folder beside NVRTC's.
  constexpr std::string_view kWheel = "cuda_nvrtc/lib/";
  std::string folder = libraries;
  if (folder.ends_with(kWheel) && library.starts_with("libcublas"))
    folder = folder.substr(0, folder.size() - kWheel.size()) + "cublas/lib/";
  return fmt::format("{}{}.so.{}", folder, library, major);
}

Toolkit choose_toolkit(const std::vector<std::string>& folders, int driver_major) {
  std::vector<std::string> places;
  for (const std::string& folder : folders)
    places.insert(places.end(), {folder + "/lib64/", folder + "/lib/"});
  places.emplace_back();
  std::optional<Toolkit> too_new;
  for (const std::string& place : places) {
    for (const int major : {kNewestMajor, kNewestMajor - 1}) {
      const Toolkit toolkit{place, major};
      const std::string nvrtc = toolkit.path_of("libnvrtc");
      if (place.empty() ? open_first({nvrtc}) == nullptr : ::access(nvrtc.c_str(), R_OK) != 0) continue;
      if (driver_major == 0 || major <= driver_major) return toolkit;
      if (!too_new) too_new = toolkit;
    }
  }
  return too_new.value_or(Toolkit{"", kNewestMajor});
}

SharedLibrary::SharedLibrary(std::string name, const std::vector<std::string>& paths, std::string remedy)
    : name_(std::move(name)), remedy_(std::move(remedy)), handle_(open_first(paths)) {
  const link_map* map = nullptr;
  if (found() && ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) path_ = map->l_name;
}

void SharedLibrary::load_sibling(const std::string& soname) const {
  if (found()) ::dlopen((path_.substr(0, path_.rfind('/') + 1) + soname).c_str(), RTLD_LAZY);
}

void* SharedLibrary::find(const char* symbol) const { return found() ? ::dlsym(handle_, symbol) : nullptr; }

void* SharedLibrary::require(const char* symbol) const {
  if (!found()) throw Error(FailureKind::Missing, remedy_);
  void* address = find(symbol);
  if (address == nullptr) {
    throw Error(FailureKind::Missing,
                fmt::format("the {} in {} is too old: it lacks {}", name_, path_, symbol));
  }
  return address;
}

Library SharedLibrary::describe() const { return {name_, found(), "", path_, found() ? "" : remedy_}; }

}  // namespace tilewright::gpu
