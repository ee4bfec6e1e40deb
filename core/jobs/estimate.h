#pragma once

#include <string>

#include "jobs/tune.h"
#include "schedule/schedule.h"
#include "target/card.h"

namespace tilewright::jobs {

/// The cost model's time for a schedule on that card, in microseconds.
Result<double> estimate_us(const std::string& text, Overrides overrides, const CardSpec& card);

/// The row of a sweep's point, as estimated_row gives it; or one that says why the schedule is refused there.
ResultRow estimate_point(const std::string& source, const std::string& text, const explore::Shape& shape,
                         const CardSpec& card);

/// A shape's row with the schedule that the model ranks first. It has a time, and is not `ok`: nothing was
/// checked.
ResultRow estimated_row(ResultRow row, const RankedSchedule& schedule);

}  // namespace tilewright::jobs
