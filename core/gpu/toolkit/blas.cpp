#include "gpu/toolkit/blas.h"

#include <cublasLt.h>
#include <fmt/core.h>

#include "gpu/toolkit/driver.h"

namespace tilewright::gpu {
namespace {

constexpr const char* kRemedy =
    "cuBLAS (libcublas.so) was not found beside NVRTC, so there is no baseline; add it to that toolkit, or "
    "set CUDAToolkit_ROOT to a whole one";

const SharedLibrary& lt() {
  static const SharedLibrary library("cuBLAS", {toolkit().path_of("libcublasLt")}, kRemedy);
  return library;
}

const SharedLibrary& cublas() {
  lt();  // which cuBLAS needs, and may not find by itself
  static const SharedLibrary library("cuBLAS", {toolkit().path_of("libcublas")}, kRemedy);
  return library;
}

}  // namespace

Library describe_cublas() {
  Library library = cublas().describe();
  if (library.found && lt().found()) {
    const std::size_t version = TW_FUNCTION(lt, cublasLtGetVersion)();
    library.version = fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  }
  return library;
}

void* cublas_function(const std::string& name) {
  return (name.starts_with("cublasLt") ? lt() : cublas()).get<void*>(name.c_str());
}

}  // namespace tilewright::gpu
