#include "generator/simulation.h"

#include "cuda/emit.h"
#include "lower/lower.h"
#include "simulate/simulate.h"

namespace tilewright::generator {

std::string describe(const Failure& failure) {
  std::string text(failure.kind == FailureKind::Refused ? kRefused : "");
  for (const Diagnostic& diagnostic : failure.diagnostics) {
    text += (&diagnostic == failure.diagnostics.data() ? "" : "\n") + diagnostic.message;
  }
  return text;
}

std::string simulation_failure(std::string_view text, const Target& target, const Overrides& overrides,
                               std::int64_t budget) {
  const Result<Schedule> schedule = read_schedule(text, overrides);
  if (!schedule) return describe(schedule.error());
  if (const auto nest = capture_failure([&] { return print_nest(*schedule); }); !nest)
    return describe(nest.error());
  const Result<Lowered> lowered = lower(*schedule, target);
  if (!lowered) return describe(lowered.error());
  if (const auto cuda = capture_failure([&] { return emit_cuda(lowered->program); }); !cuda)
    return describe(cuda.error());
  const Workload& workload = schedule->workload;
  const Result<check::CheckReport> report = simulate::check(
      lowered->program, ir::sample_arguments(workload, workload.sample_sizes()),
      {.check = {.infinities = true}, .budget = budget, .most_work = simulate::Options().budget * 4});
  if (!report) return describe(report.error());
  if (report->ok()) return {};
  return std::string(check::name_of(report->fault->kind)) + ": " + report->fault->message;
}

}  // namespace tilewright::generator
