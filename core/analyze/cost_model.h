#pragma once

// The cost model. It is meant to rank schedules, not to foretell a benchmark.

#include "analyze/sampler.h"

namespace tilewright::analyze {

/// Sets the time, the bound and the stalls of a kernel whose launch shape and occupancy are set.
void estimate_time(const ir::Program& program, const CardSpec& card, const SampledWork& work,
                   double dram_bytes, KernelFigures& figures);

}  // namespace tilewright::analyze
