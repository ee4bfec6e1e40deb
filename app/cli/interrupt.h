#pragma once

// Ctrl-C and SIGTERM.

#include "runner/control.h"

namespace tilewright::cli {

/// From now on Ctrl-C requests this stop, and a second one ends the program. Stages show as progress.
Control interruptible();

/// Until interruptible() is called, Ctrl-C ends the program at once, with the JSON object of a failure.
void answer_interrupts_in_json();

}  // namespace tilewright::cli
