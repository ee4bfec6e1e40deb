#include <fmt/core.h>

#include <algorithm>

#include "check/plan.h"
#include "check/source.h"
#include "export/initializers.h"
#include "export/launcher.h"
#include "export/packed_launcher.h"
#include "export/router.h"
#include "export/signature.h"
#include "export/text.h"
#include "gpu/baseline.h"
#include "gpu/elementwise.h"
#include "ir/call.h"
#include "ir/packing.h"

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

/// The body of the function that packs a case's tensors.
std::string packing_calls(const Workload& workload, const ir::Arguments& arguments,
                          const std::string& launcher) {
  const auto& [b, m, n, k] = arguments.sizes.values;
  std::string calls;
  for (int i = 0; i < std::ssize(workload.tensors); ++i) {
    if (!packed_copy(workload, arguments, i)) continue;
    std::vector<std::string> strides;
    for (const std::int64_t stride : arguments.strides[i]) strides.push_back(std::to_string(stride));
    calls +=
        fmt::format("\n{0}  operands.pack(::{1}_packed_bytes, ::{1}_pack, {2}, {{{3}}}, {4}, {5}, {6}, {7});",
                    kCaseMargin, launcher, i, join(strides), b, m, n, k);
  }
  return calls.empty() ? calls : fmt::format("{}\n{}", calls, kCaseMargin);
}

/// Appends the kernels of its baselines to `passes`.
std::string benchmark_case(const ScheduledProgram& entry, std::size_t number, const std::string& launcher,
                           bool packs, std::string& passes) {
  const ir::Program& program = entry.program;
  const Workload& workload = program.workload;
  const ir::Arguments arguments = ir::sample_arguments(workload, workload.sample_sizes());
  std::vector<std::string> values;
  values.reserve(workload.tensors.size());
  for (std::size_t i = 0; i < workload.tensors.size(); ++i) values.push_back(fmt::format("tensors[{}]", i));
  for (std::size_t i = 0; i < workload.scalars.size(); ++i) values.push_back(fmt::format("scalars[{}]", i));
  for (std::size_t i = 0; i < workload.tensors.size(); ++i) {
    for (std::size_t axis = 0; workload.tensors[i].strided && axis + 1 < workload.tensors[i].axes.size();
         ++axis)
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
               {"LAUNCHER", packs ? launcher + "_packed" : launcher},
               {"PACKS", packs ? packing_calls(workload, arguments, launcher) : ""},
               {"ZEROED_BYTES", std::to_string(program.plan.zeroed_bytes)},
               {"ARGUMENTS", join(values)},
               {"PROBLEM", with_margin(kCaseMargin, problem_initializer(check::plan_trials(
                                                        workload, arguments, program.promotion_depth, {})))},
               {"BASELINES", with_margin(kCaseMargin, baseline_initializer(baselines, name))}});
}

/// The programs that state ranges and compute the same share a launcher; any other has its own.
std::vector<std::vector<ScheduledProgram>> launcher_groups(std::span<const ScheduledProgram> programs) {
  std::vector<std::vector<ScheduledProgram>> groups;
  for (const ScheduledProgram& entry : programs) {
    const auto group = std::ranges::find_if(groups, [&](const std::vector<ScheduledProgram>& others) {
      return served_ranges(entry.schedule) && served_ranges(others[0].schedule) &&
             declarations_of(entry.program.workload) == declarations_of(others[0].program.workload);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(entry);
  }
  return groups;
}

/// A case for each end of each range, in rising order; or the one program without ranges.
std::vector<ScheduledProgram> at_range_ends(const std::vector<ScheduledProgram>& group) {
  std::vector<ScheduledProgram> cases;
  for (const ScheduledProgram& entry : group) {
    for (const Sizes& sizes : range_ends(entry)) {
      ir::Program& program = cases.emplace_back(entry).program;
      for (const Axis axis : kAxes) program.workload.sizes[axis].value = sizes[axis];
      program.plan.zeroed_bytes = shared_zeroed_bytes(group);
    }
  }
  std::ranges::stable_sort(
      cases, {}, [](const ScheduledProgram& entry) { return entry.program.workload.sample_sizes().values; });
  return cases.empty() ? group : cases;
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
    const std::vector<std::vector<ScheduledProgram>> groups = launcher_groups(programs);
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const std::string launcher = groups.size() == 1 ? stem : fmt::format("{}_{}", stem, i + 1);
      launchers += launcher_code(groups[i], launcher) + "\n";
      for (const ScheduledProgram& entry : at_range_ends(groups[i])) {
        cases += benchmark_case(entry, calls.size() + 1, launcher, reads_packed(groups[i]), passes);
        calls.push_back(fmt::format("tilewright::benchmark::case_{}()", calls.size() + 1));
      }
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
