#pragma once

#include <cuda.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "gpu/error.h"
#include "gpu/library.h"

namespace tilewright::gpu {

const SharedLibrary& driver();
const Toolkit& toolkit();

/// Throws an Error unless the call succeeded. A kernel's fault is a FailureKind::Wrong.
void check_driver(CUresult status, std::string_view call);

/// Owns a handle of one of NVIDIA's libraries.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

int attribute_of(CUdevice device, CUdevice_attribute attribute);

Library describe_nvrtc();

}  // namespace tilewright::gpu

#define TW_CU(name, ...) check_driver(TW_FUNCTION(driver, name)(__VA_ARGS__), #name)
/// Takes charge of `handle`. What `destroy` returns is ignored: after a fault, everything fails.
#define TW_OWN(library, destroy, handle) \
  Owned<decltype(handle)>(handle, [](decltype(handle) owned) { TW_FUNCTION(library, destroy)(owned); })
