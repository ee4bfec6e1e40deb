#pragma once

// The check's and cuBLAS's plain data, as C++ initializers of the structs that an exported benchmark has.

#include <string>
#include <vector>

#include "check/trial.h"
#include "gpu/gemm.h"

namespace tilewright::exporting {

/// A `Problem`, on several lines.
std::string problem_initializer(const std::vector<check::Trial>& trials);

/// A `Gemm`.
std::string gemm_initializer(const gpu::Gemm& gemm);

}  // namespace tilewright::exporting
