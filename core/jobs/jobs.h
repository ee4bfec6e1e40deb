#pragma once

// The operations on one kernel. Each blocks, can be cancelled, and may run on many threads at once: the
// worker compiles them side by side on its cores, and gives each a turn on the GPU. It keeps compiled kernels
// on disk, and the last problem's inputs, reference and cuBLAS time on the GPU.
//
// A kernel that is wrong, faults or hangs gives a report that is not `ok`. A Failure means that nothing ran.

#include "runner/messages.h"
#include "runner/runner.h"
#include "runner/tracing.h"

namespace tilewright::jobs {

Result<gpu::Inventory> devices(Runner& runner, const Control& control = {});

/// Needs NVRTC, but no GPU.
Result<CompileReport> compile(Runner& runner, const Request& request, const CompileOptions& options = {},
                              const Control& control = {});

Result<CheckOutcome> check(Runner& runner, const Request& request, const CheckSettings& settings = {},
                           const Control& control = {});

/// Checks, then times. A search calls it with `quick` from `Inventory::cores` + 2 threads, and without for
/// its finalists.
Result<Measurement> bench(Runner& runner, const Request& request, const BenchOptions& options = {},
                          const Control& control = {});

/// Checks, then reads the hardware's counters. A kernel that fails the check is a FailureKind::Wrong.
Result<ProfileReport> profile(Runner& runner, const Request& request, const ProfileOptions& options = {},
                              const Control& control = {});

/// Checks and times the kernel with and without time stamps, then records one call. A kernel that fails the
/// check is a FailureKind::Wrong. The worker sets `options.sm_count`.
Result<TraceReport> trace_schedule(Runner& runner, const Request& request, const TraceOptions& options = {},
                                   const Control& control = {});

}  // namespace tilewright::jobs
