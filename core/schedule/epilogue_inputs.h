#pragma once

#include <vector>

#include "ir/workload.h"

namespace tilewright {

/// The tensors that `cache_epilogue` stages: those with an axis that the epilogue reads in every call, but
/// for those with blocks or 4-bit elements.
std::vector<int> epilogue_inputs(const Workload& workload);

}  // namespace tilewright
