#pragma once

// Which of the hardware's metrics a profile reads, and what it makes of them.

#include <map>
#include <string>
#include <vector>

#include "gpu/counters.h"

namespace tilewright::gpu {

/// CUPTI's names. No chip has all of them.
std::vector<std::string> wanted_metrics();

/// Every counter that a profile may have, in its order, with no value.
std::vector<Counter> known_counters();

/// One kernel's values, by CUPTI's names.
using MetricValues = std::map<std::string, double>;

/// The counters of a call that launched these kernels.
std::vector<Counter> counters_of(const std::vector<MetricValues>& kernels);

/// Why CUPTI gave that CUptiResult, and what to do about it. `detail` names the call.
std::string explain_profiler_error(int status, const std::string& detail);

}  // namespace tilewright::gpu
