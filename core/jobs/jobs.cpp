#include "jobs/jobs.h"

#include "jobs/results.h"
#include "runner/encoding.h"

namespace tilewright::jobs {
namespace {

template <typename Answer, typename Options>
Result<Answer> ask(Runner& runner, std::string_view operation, const Request& request, const Options& options,
                   const Control& control) {
  return runner.call(operation, encode(Job<Options>{request, options}), control).and_then(decode<Answer>);
}

}  // namespace

Result<gpu::Inventory> devices(Runner& runner, const Control& control) {
  return runner.call("devices", "", control).and_then(decode<gpu::Inventory>);
}

Result<CompileReport> compile(Runner& runner, const Request& request, const CompileOptions& options,
                              const Control& control) {
  return ask<CompileReport>(runner, "compile", request, options, control);
}

Result<CheckOutcome> check(Runner& runner, const Request& request, const CheckSettings& settings,
                           const Control& control) {
  return ask<CheckOutcome>(runner, "check", request, settings, control);
}

Result<Measurement> bench(Runner& runner, const Request& request, const BenchOptions& options,
                          const Control& control) {
  return ask<Measurement>(runner, "bench", request, options, control);
}

Result<ProfileReport> profile(Runner& runner, const Request& request, const ProfileOptions& options,
                              const Control& control) {
  return ask<ProfileReport>(runner, "profile", request, options, control);
}

Result<TraceReport> trace_schedule(Runner& runner, const Request& request, const TraceOptions& options,
                                   const Control& control) {
  Result<TraceReport> report = ask<TraceReport>(runner, "trace", request, options, control);
  if (report) report->trace.provenance.date = date_now();
  return report;
}

}  // namespace tilewright::jobs
