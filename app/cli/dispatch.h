#pragma once

#include <vector>

#include "cli/options.h"
#include "cli/output.h"
#include "jobs/sweep.h"
#include "target/card.h"

namespace tilewright::cli {

/// For each size, the one kernel that the exported launcher of these schedules would run. Sizes that a shape
/// leaves out are the schedules' own; along an axis with ranges, the ends of those.
std::vector<jobs::SweepPoint> dispatched_points(const std::vector<Source>& sources,
                                                const std::vector<explore::Shape>& shapes,
                                                const Options& options, const CardSpec& card);

}  // namespace tilewright::cli
