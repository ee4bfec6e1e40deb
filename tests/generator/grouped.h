#pragma once

// Grouped problems, and the built-in schedules through which both the simulator and the GPU take them.

#include <string>
#include <vector>

#include "schedule/schedule.h"

namespace tilewright::generator {

struct GroupedCase {
  std::string name;
  std::string text;  ///< The schedule, with the problem written in.
  Overrides overrides;
};

/// Run from the repository's root. Each is for sm_90a, on sizes that no tile divides.
std::vector<GroupedCase> grouped_cases();

}  // namespace tilewright::generator
