#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "jobs/jobs.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

Json kernel_json(const KernelReport& kernel) {
  return {{"symbol", kernel.symbol},
          {"registers", kernel.registers},
          {"spill_bytes", kernel.spill_bytes},
          {"stack_bytes", kernel.stack_bytes},
          {"shared_bytes", kernel.shared_bytes},
          {"grid", kernel.grid},
          {"block", kernel.block},
          {"cluster", kernel.cluster}};
}

std::string kernel_table(const CompileReport& report) {
  const auto triple = [](const auto& three) { return fmt::format("{}x{}x{}", three[0], three[1], three[2]); };
  Table table("llrrrrrr");
  table.add({"kernel", "arch", "registers", "spill bytes", "shared bytes", "grid", "block", "cluster"});
  for (const KernelReport& kernel : report.kernels) {
    table.add({kernel.symbol, report.arch, std::to_string(kernel.registers), with_commas(kernel.spill_bytes),
               with_commas(kernel.shared_bytes), triple(kernel.grid), triple(kernel.block),
               std::to_string(kernel.cluster)});
  }
  return table.text();
}

}  // namespace

int run_compile(const Options& given) {
  const Input input = single_input(given);
  const Options options = with_arch_of(input.source, given);
  spare_inputs(options.output, options);
  const CompileOptions wanted{.ptx = options.ptx, .cubin = !options.output.empty(), .sass = options.sass};
  Diagnostics warnings = warn_of_slow_compile(input, options);
  const CompileReport report =
      must(jobs::compile(*open_runner(options), request_of(input, options), wanted, interruptible()),
           input.source);
  print_diagnostics(report.warnings, input.source);
  if (wanted.cubin) must(save_file(options.output, report.cubin));
  if (!report.why_no_sass.empty()) throw Stop(fail(FailureKind::Missing, report.why_no_sass).value(), {});
  if (!options.json) {
    print(kernel_table(report) + report.ptx.text + report.sass.text);
    return 0;
  }
  Json object{{"ok", true}, {"arch", report.arch}};
  object.update(kernel_json(report.kernels[report.main_kernel]));
  for (const KernelReport& kernel : report.kernels) object["kernels"].push_back(kernel_json(kernel));
  warnings.insert(warnings.end(), report.warnings.begin(), report.warnings.end());
  object["warnings"] = to_json(warnings);
  if (options.ptx) object["ptx"] = report.ptx.text;
  if (options.sass) object["sass"] = report.sass.text;
  print_json(object);
  return 0;
}

}  // namespace tilewright::cli
