#pragma once

#include <string>
#include <vector>

namespace tilewright::generator {

/// A small schedule for each element-wise function, and for each formula that is hard to check.
std::vector<std::string> formula_schedules();

}  // namespace tilewright::generator
