// Stands in for toolkit/cupti*.cpp in a build without CUPTI's headers.

#include "gpu/error.h"
#include "gpu/toolkit/cupti.h"

namespace tilewright::gpu {
namespace {

constexpr const char* kReason =
    "this Tilewright was built without CUPTI's range profiler, so it cannot profile; install CUPTI 12.6.80 "
    "(CUDA "
    "12.6 Update 2) or later, and build again";

}  // namespace

Library describe_cupti() { return {"CUPTI", false, "", "", kReason}; }

std::vector<TracedLaunch> trace_launches(Context& /*context*/, const Work& /*call*/) {
  throw Error(FailureKind::Missing, kReason);
}

std::vector<Counter> read_counters(Context& /*context*/, const Work& /*call*/, int /*launches*/) {
  throw Error(FailureKind::Missing, kReason);
}

}  // namespace tilewright::gpu
