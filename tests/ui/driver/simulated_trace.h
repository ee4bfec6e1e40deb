#pragma once

#include "runner/messages.h"
#include "trace/trace.h"

namespace tilewright::ui {

/// From the simulator's stamps, whose times are made up. It has a source of its own because the simulator's
/// headers use the word `slots`, which Qt defines away.
trace::Trace simulated_trace(const Request& request);

}  // namespace tilewright::ui
