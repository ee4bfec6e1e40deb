#pragma once

// Findings from a trace.

#include <vector>

#include "analyze/advice.h"
#include "trace/trace.h"

namespace tilewright::analyze {

/// Whether the trace is of the same steps, on the same types and sizes. Comments and spacing may differ.
bool is_trace_of(const trace::Trace& trace, const Schedule& schedule);

/// The cost model's findings, with those that a trace can see replaced by what it saw.
std::vector<Finding> with_measurements(std::vector<Finding> findings, const trace::Trace& trace);

}  // namespace tilewright::analyze
