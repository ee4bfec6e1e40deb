#include "tests/ui/driver/simulated_trace.h"

#include "lower/lower.h"
#include "simulate/simulate.h"

namespace tilewright::ui {

trace::Trace simulated_trace(const Request& request) {
  const Schedule schedule = read_schedule(request.text, request.overrides).value();
  const ir::Program program = lower(schedule, default_target(), TraceOptions{.sm_count = 3}).value().program;
  const ir::Arguments arguments = ir::sample_arguments(program.workload, program.workload.sample_sizes());
  return trace::decode(program.trace.value(), simulate::time_stamps(program, arguments).value());
}

}  // namespace tilewright::ui
