#include <fmt/core.h>

#include <algorithm>

#include "check/plan.h"
#include "check/source.h"
#include "export/initializers.h"
#include "export/launcher.h"
#include "export/signature.h"
#include "export/text.h"
#include "gpu/baseline.h"
#include "gpu/elementwise.h"
#include "ir/call.h"

namespace tilewright {
namespace {

using namespace exporting;

constexpr std::string_view kCaseMargin = "          ";

std::string baseline_initializer(const gpu::Baselines& baselines, const std::string& name) {
  if (baselines.plans.empty()) return "";
  std::string plans;
  for (const baseline::Plan& plan : baselines.plans) plans += fmt::format(" {},\n", plan_initializer(plan));
  std::vector<std::string> kernels;
  kernels.reserve(baselines.symbols.size());
  for (const std::string& symbol : baselines.symbols)
    kernels.push_back(fmt::format("(const void*){}_passes::{}", name, symbol));
  return fmt::format("{{\n{}}},\n{{{}}},\n{}", plans, join(kernels),
                     problem_initializer(baselines.trials, baselines.slack));
}

/// Appends the kernels of its baselines to `passes`.
std::string benchmark_case(const ScheduledProgram& entry, std::size_t number, const std::string& launcher,
                           std::string& passes) {
  const ir::Program& program = entry.program;
  const Workload& workload = program.workload;
  const ir::Arguments arguments = ir::sample_arguments(workload, workload.sample_sizes());
  std::vector<std::string> values;
  values.reserve(workload.tensors.size());
  for (std::size_t i = 0; i < workload.tensors.size(); ++i) values.push_back(fmt::format("tensors[{}]", i));
  for (std::size_t i = 0; i < workload.scalars.size(); ++i) values.push_back(fmt::format("scalars[{}]", i));
  for (std::size_t i = 0; i < workload.tensors.size(); ++i) {
    for (std::size_t axis = 0; axis < program.plan.tensors[i].strides.size(); ++axis)
      values.push_back(std::to_string(arguments.strides[i][axis]));
  }
  const std::string name = fmt::format("tilewright_baseline_{}", number);
  const gpu::Baselines baselines = gpu::plan_baselines(workload, arguments, program.promotion_depth, name);
  passes += baselines.source;
  const auto& [b, m, n, k] = arguments.sizes.values;
  return fill("benchmark_case.txt",
              {{"NUMBER", std::to_string(number)},
               {"LABEL", string_literal(escape_for_comment(entry.label.empty() ? launcher : entry.label))},
               {"COUNT", std::to_string(entry.count)},
               {"SIZES", fmt::format("{}, {}, {}, {}", b, m, n, k)},
               {"NAME", launcher},
               {"ZEROED_BYTES", std::to_string(program.plan.zeroed_bytes)},
               {"ARGUMENTS", join(values)},
               {"PROBLEM", with_margin(kCaseMargin, problem_initializer(check::plan_trials(
                                                        workload, arguments, program.promotion_depth, {})))},
               {"BASELINES", with_margin(kCaseMargin, baseline_initializer(baselines, name))}});
}

}  // namespace

Result<std::string> export_benchmark(std::span<const ScheduledProgram> programs, std::string_view name) {
  return capture_failure([&] {
    check_name(name);
    // The checking code has such names.
    const std::string stem =
        (name.starts_with("tilewright") || name.starts_with("TW_") ? "matmul_" : "") + std::string(name);
    std::string launchers;
    std::string cases;
    std::string passes;
    std::vector<std::string> calls;
    for (std::size_t i = 0; i < programs.size(); ++i) {
      const std::string launcher = programs.size() == 1 ? stem : fmt::format("{}_{}", stem, i + 1);
      launchers += launcher_code(programs.subspan(i, 1), launcher) + "\n";
      cases += benchmark_case(programs[i], i + 1, launcher, passes);
      calls.push_back(fmt::format("tilewright::benchmark::case_{}()", i + 1));
    }
    return preamble(programs, "-o benchmark") + launchers +
           fill("benchmark.txt",
                {{"CHECK_RULES", check::checking_source()},
                 {"TIMING_KERNELS", fill("kernels.cu")},
                 {"TIMING_METHOD", shared_text("timing_method.h")},
                 {"CHECK",
                  fill("benchmark_check.cu", {{"GUARD_BYTES", std::to_string(check::kGuardBytes)},
                                              {"POISON", std::to_string(static_cast<int>(check::kPoison))}})},
                 {"PASSES", passes.empty() ? "" : std::string(gpu::elementwise_library()) + passes},
                 {"BASELINE",
                  shared_text("baseline_plan.h") + shared_text("cublas_calls.h") + shared_text("rival.h")},
                 {"TIMING", fill("benchmark_timing.cu")},
                 {"MAIN", fill("benchmark_main.cu")},
                 {"CASES", cases},
                 {"CALLS", join(calls)}});
  });
}

}  // namespace tilewright
