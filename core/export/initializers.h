#pragma once

// The check's and cuBLAS's plain data, as C++ initializers of the structs that an exported benchmark has.

#include <string>
#include <vector>

#include "check/trial.h"
#include "gpu/baseline.h"

namespace tilewright::exporting {

/// A `Problem`, on several lines. `slack` is as in gpu::Baselines.
std::string problem_initializer(const std::vector<check::Trial>& trials, double slack = 0);

std::string plan_initializer(const baseline::Plan& plan);

}  // namespace tilewright::exporting
