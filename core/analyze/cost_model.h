#pragma once

// The cost model. docs/analysis.md says what it covers, and how well.

#include "analyze/costs.h"
#include "analyze/sampler.h"

namespace tilewright::analyze {

/// What a kernel's time depends on, beside its KernelFigures.
struct KernelWork {
  SampledWork sampled;
  double dram_bytes = 0;  ///< The least that it could move.
  int cluster = 1;
  bool is_persistent = false;
  bool overlaps_predecessor = false;
  bool is_first_product = false;  ///< It multiplies, and no kernel of the call comes before it.
};

/// Sets the time, the bound and the stalls of a kernel whose launch shape, occupancy, waves and refetched
/// bytes are set.
void estimate_time(const CardSpec& card, const KernelWork& work, KernelFigures& figures,
                   const Costs& costs = {});

}  // namespace tilewright::analyze
