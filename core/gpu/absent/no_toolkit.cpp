// Stands in for toolkit/ in a build without the CUDA Toolkit's headers.

#include "gpu/compiler.h"
#include "gpu/inventory.h"
#include "gpu/loaded_kernels.h"
#include "gpu/session.h"

namespace tilewright::gpu {
namespace {

constexpr const char* kReason =
    "this Tilewright was built without the CUDA Toolkit, so it cannot compile or run kernels; install CUDA "
    "12.3 or "
    "later and build again";

}  // namespace

const Result<std::vector<Card>>& find_cards() {
  static const Result<std::vector<Card>> none = fail(FailureKind::Missing, kReason);
  return none;
}

bool has_driver() { return false; }

std::vector<Library> find_libraries() {
  std::vector<Library> libraries;
  for (const char* name : {"driver", "NVRTC", "cuBLAS", "CUPTI", "NVML"})
    libraries.push_back({name, false, "", "", kReason});
  return libraries;
}

Result<Binary> compile(const Translation& /*translation*/) { return fail(FailureKind::Missing, kReason); }

Result<std::unique_ptr<Session>> Session::open(int /*card*/) { return fail(FailureKind::Missing, kReason); }

Result<std::unique_ptr<LoadedKernels>> LoadedKernels::load(const Card& /*card*/, const std::string& /*cubin*/,
                                                           const std::vector<KernelShape>& /*kernels*/) {
  return fail(FailureKind::Missing, kReason);
}

}  // namespace tilewright::gpu
