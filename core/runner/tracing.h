#pragma once

// The worker's answer to a request for a trace, whose options are lowering's TraceOptions.

#include "lower/lower.h"
#include "support/diagnostic.h"
#include "trace/trace.h"

namespace tilewright {

struct TraceReport {
  trace::Trace trace;
  Diagnostics warnings;  ///< Those of the kernel without stamps.
};

}  // namespace tilewright
