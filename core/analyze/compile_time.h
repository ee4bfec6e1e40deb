#pragma once

#include "ir/program.h"
#include "schedule/schedule.h"

namespace tilewright::analyze {

/// A warning, if loops unroll into so much code that NVRTC will take upwards of some seconds; else nothing.
Diagnostics slow_compile_warnings(const Schedule& schedule, const ir::Program& program);

}  // namespace tilewright::analyze
