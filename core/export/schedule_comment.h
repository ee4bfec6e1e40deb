#pragma once

#include <span>
#include <string>

#include "export/export.h"

namespace tilewright::exporting {

/// The comment from which schedules_in() reads the schedules back.
std::string schedule_comment(std::span<const ScheduledProgram> programs);

}  // namespace tilewright::exporting
