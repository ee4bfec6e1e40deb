#pragma once

#include <string>

#include "gpu/inventory.h"

namespace tilewright::gpu {

Library describe_cublas();

/// A function of libcublas or libcublasLt. Throws an Error if it is missing.
void* cublas_function(const std::string& name);

}  // namespace tilewright::gpu
