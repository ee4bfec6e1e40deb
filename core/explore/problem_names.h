#pragma once

// Tells stored schedules' problems apart by their text.

#include <string>
#include <string_view>

#include "runner/messages.h"

namespace tilewright::explore {

/// The same for two schedules that declare the same tensors, scalars and formulas, whatever their sizes and
/// steps.
std::string problem_key(std::string_view schedule);

/// The name of the built-in problem that it computes; else its formula, or nothing for a plain product.
std::string problem_label(std::string_view schedule);

/// What turns a measurement's schedule into the one that was measured.
Overrides overrides_of(const Measurement& measurement);

}  // namespace tilewright::explore
