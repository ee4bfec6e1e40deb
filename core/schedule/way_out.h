#pragma once

#include <optional>
#include <string_view>

#include "schedule/schedule.h"

namespace tilewright {

/// Like read_schedule, for a person: where a `require` does not hold, the error also names the nearest value
/// of one knob with which all do. That takes many readings, so a search uses read_schedule.
Result<Schedule> read_or_suggest(std::string_view text, const Overrides& overrides,
                                 std::optional<int> step_limit = std::nullopt);

}  // namespace tilewright
