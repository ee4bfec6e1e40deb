#include <fmt/core.h>

#include <algorithm>

#include "check/plan.h"
#include "check/source.h"
#include "export/initializers.h"
#include "export/launcher.h"
#include "export/signature.h"
#include "export/text.h"
#include "gpu/gemm.h"
#include "ir/call.h"

namespace tilewright {
namespace {

using namespace exporting;

constexpr std::string_view kCaseMargin = "          ";

std::string baseline_initializers(const ir::Program& program, const ir::Arguments& arguments) {
  if (std::ranges::count(arguments.sizes.values, 0) > 0) return "";
  std::string text;
  for (const gpu::BaselineProblem& problem :
       gpu::baseline_problems(program.workload, arguments, program.promotion_depth)) {
    const std::vector<gpu::Gemm> gemms = gpu::gemms_of(problem);
    std::vector<std::string> initializers(gemms.size());
    std::ranges::transform(gemms, initializers.begin(), gemm_initializer);
    std::vector<std::string> remarks;
    if (const std::string mode = gpu::mode_of(gemms.front()); !mode.empty())
      remarks.push_back("cuBLASLt" + mode + ".");
    if (!problem.differences.empty()) remarks.push_back(problem.differences);
    text += fmt::format("{{{},\n{} , {{{}}}}},\n", string_literal(join(remarks, " ")),
                        with_margin(" ", problem_initializer(gpu::trials_for(problem))), join(initializers));
  }
  return text;
}

std::string benchmark_case(const ScheduledProgram& entry, std::size_t number, const std::string& launcher) {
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
               {"BASELINES", with_margin(kCaseMargin, baseline_initializers(program, arguments))}});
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
    std::vector<std::string> calls;
    for (std::size_t i = 0; i < programs.size(); ++i) {
      const std::string launcher = programs.size() == 1 ? stem : fmt::format("{}_{}", stem, i + 1);
      launchers += launcher_code(programs.subspan(i, 1), launcher) + "\n";
      cases += benchmark_case(programs[i], i + 1, launcher);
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
                 {"CUBLAS", fill("benchmark_cublas.cu")},
                 {"TIMING", fill("benchmark_timing.cu")},
                 {"MAIN", fill("benchmark_main.cu")},
                 {"CASES", cases},
                 {"CALLS", join(calls)}});
  });
}

}  // namespace tilewright
