#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "gpu/inventory.h"
#include "jobs/jobs.h"

namespace tilewright::cli {
namespace {

Json outcome_json(const CheckOutcome& outcome) {
  Json object{
      {"ok", outcome.ok},       {"ran_on", outcome.ran_on}, {"relative_error", outcome.relative_error},
      {"bound", outcome.bound}, {"device", outcome.device}, {"arch", outcome.arch},
      {"seed", outcome.seed},   {"notes", outcome.notes},   {"warnings", to_json(outcome.warnings)}};
  object.update(to_json(outcome.sizes));
  object.update({{"compared", outcome.compared},
                 {"elements", outcome.elements},
                 {"inconclusive", outcome.inconclusive}});
  if (outcome.compared == 0) object["relative_error"] = nullptr;
  if (!outcome.ok) object["failure"] = outcome.failure;
  return object;
}

std::string outcome_text(const CheckOutcome& outcome) {
  const std::string where =
      outcome.ran_on == "sim" ? "the simulator" : fmt::format("the GPU ({})", outcome.device);
  const std::string subject = fmt::format("{} on {}", sizes_text(outcome.sizes), where);
  std::string text = fmt::format("ok: {}, relative error {:.2g} (bound {:.2g})\n", subject,
                                 outcome.relative_error, outcome.bound);
  if (outcome.elements == 0)
    text = fmt::format("ok: {}; C is empty, so there was nothing to compare\n", subject);
  if (!outcome.ok) text = fmt::format("FAILED: {}, with --seed {}\n", subject, outcome.seed);
  if (outcome.inconclusive) {
    text = fmt::format("INCONCLUSIVE: {}{}\n", subject,
                       outcome.ran_on == "sim" ? "; try a smaller --size, a longer --timeout or a GPU" : "");
  }
  for (const std::string& note : outcome.notes) text += fmt::format("  {}\n", note);
  return text;
}

}  // namespace

int run_check(const Options& given) {
  const Input input = single_input(given);
  const bool may_use_gpu = given.check_on != "sim" && (!given.runners.empty() || gpu::has_driver());
  const Options options = may_use_gpu ? given : with_arch_of(input.source, given);
  CheckSettings settings{.seed = options.seed.value_or(0), .infinities = options.infinities};
  if (!options.check_on.empty()) settings.on = options.check_on == "gpu" ? CheckOn::Gpu : CheckOn::Simulator;
  if (settings.on != CheckOn::Simulator) warn_of_slow_compile(input, options);
  const CheckOutcome outcome =
      must(jobs::check(*open_runner(options), request_of(input, options), settings, interruptible()),
           input.source);
  print_diagnostics(outcome.warnings, input.source);
  const FailureKind kind = outcome.inconclusive ? FailureKind::Refused : FailureKind::Wrong;
  Json object = outcome_json(outcome);
  if (!outcome.ok) add_outcome(object, fail(kind, outcome.failure).value(), input.source.name);
  options.json ? print_json(object) : print(outcome_text(outcome));
  if (outcome.ok) return 0;
  print_error(fmt::format("{}: error: {}\n", input.source.name, outcome.failure));
  return static_cast<int>(kind);
}

}  // namespace tilewright::cli
