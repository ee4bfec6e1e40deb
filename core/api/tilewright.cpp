#include "tilewright/tilewright.h"

#include "cuda/emit.h"
#include "export/export.h"
#include "language/text.h"
#include "lower/lower.h"
#include "schedule/problem.h"
#include "simulate/simulate.h"
#include "target/card.h"

namespace tilewright {
namespace {

constexpr std::string_view kFileName = "schedule";

template <typename T>
T value_or_throw(Result<T> result, std::string_view text = {}) {
  if (result) return std::move(*result);
  std::string message;
  for (const Diagnostic& diagnostic : result.error().diagnostics)
    message += render(diagnostic, kFileName, text);
  throw ScheduleError(message);
}

[[noreturn]] void refuse(const std::string& message) {
  throw ScheduleError(render({{}, message}, kFileName, {}));
}

Overrides overrides_of(const KernelSettings& settings) {
  Overrides overrides{.knobs = settings.knobs, .type = parse_type(settings.dtype), .layout = settings.layout};
  if (!overrides.type && !settings.dtype.empty()) refuse("there is no type '" + settings.dtype + "'");
  for (const auto& [name, size] : settings.sizes) {
    const std::optional<Axis> axis = parse_axis(name);
    if (!axis) refuse("there is no size '" + name + "'");
    overrides.sizes[*axis] = size;
  }
  return overrides;
}

}  // namespace

struct MatmulKernel::State {
  ScheduledProgram scheduled;
  std::string nest;
  std::vector<std::string> warnings;
};

MatmulKernel::MatmulKernel(std::string_view schedule, const KernelSettings& settings) {
  const Target* own = declared_target(schedule);
  const Target* target = settings.arch.empty() ? own : find_target(settings.arch);
  if (target == nullptr && settings.arch.empty()) target = &default_target();
  if (target == nullptr) refuse("there is no architecture '" + settings.arch + "'");
  const CardSpec card =
      settings.card.empty() ? typical_card(*target) : value_or_throw(find_card(settings.card));
  const std::string text = language::decode_text(schedule);
  Overrides overrides = overrides_of(settings);
  overrides.sm_count = card.sm_count;
  const Schedule read = value_or_throw(read_schedule(text, overrides), text);
  Lowered lowered = value_or_throw(lower(read, *card.target), text);
  State state{{value_or_throw(write_overrides(text, overrides), text), std::move(lowered.program)},
              lowered.nest.text};
  for (const Diagnostics& warnings : {read.warnings, lowered.warnings}) {
    for (const Diagnostic& warning : warnings) state.warnings.push_back(render(warning, kFileName, text));
  }
  state_ = std::make_shared<const State>(std::move(state));
}

const std::string& MatmulKernel::schedule() const { return state_->scheduled.schedule; }

std::vector<std::string> MatmulKernel::warnings() const { return state_->warnings; }

std::string MatmulKernel::loop_nest() const { return state_->nest; }

std::string MatmulKernel::cuda() const { return emit_cuda(state_->scheduled.program).listing.text; }

std::string MatmulKernel::export_source(std::string_view name) const {
  return value_or_throw(export_cuda({&state_->scheduled, 1}, name));
}

std::string MatmulKernel::export_header(std::string_view name) const {
  return value_or_throw(tilewright::export_header({&state_->scheduled, 1}, name));
}

SimulatedCheck MatmulKernel::simulate() const {
  const ir::Program& program = state_->scheduled.program;
  const check::CheckReport report = value_or_throw(
      simulate::check(program, ir::sample_arguments(program.workload, program.workload.sample_sizes()),
                      {.check = {check::fresh_seed()}, .seconds = simulate::kUsualSeconds}, {}));
  const std::string prefix = report.is_inconclusive() ? "inconclusive: " : "";
  return {report.fault ? prefix + report.fault->message : "", report.relative_error};
}

}  // namespace tilewright
