#include "export/launcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "export/packed_launcher.h"
#include "export/plan_printer.h"
#include "export/portability.h"
#include "export/router.h"
#include "export/schedule_comment.h"
#include "export/signature.h"
#include "export/text.h"
#include "ir/packing.h"
#include "support/version.h"

namespace tilewright {
namespace exporting {
namespace {

constexpr int kVectorBits = 128;

std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

std::int64_t own_zeroed_bytes(const ir::Program& program) {
  return round_up(program.plan.zeroed_bytes, ir::kWorkspaceAlignment);
}

std::string helpers_for(std::span<const ScheduledProgram> programs) {
  const bool maps = std::ranges::any_of(
      programs, [](const ScheduledProgram& entry) { return !entry.program.plan.tensor_maps.empty(); });
  // nvcc's default architecture is older than any target, and a build for it alone would hold only stand-ins.
  const bool needs_option = std::ranges::none_of(programs, compiles_anywhere, &ScheduledProgram::program);
  const std::string check =
      fill("architecture_check.cu", {{"OLDEST", std::to_string(all_targets().front().sm)},
                                     {"OPTIONS", join(gencode_options(programs), " ")}});
  return fmt::format(
      "{}{}{}\n{}{}", needs_option ? check : "", shared_text("launch_rules.h"), fill("launch.cu"),
      maps ? shared_text("tensor_map.h") + fill("tensor_map.cu") + "\n" : "", fill("dispatch.cu"));
}

std::string interface_comment(std::span<const ScheduledProgram> programs, std::string_view name) {
  return fill("interface.txt",
              {{"NAME", std::string(name)},
               {"OPTIONS", join(gencode_options(programs), " ")},
               {"DECLARATIONS", with_margin(" *   ", declarations_of(common_workload(programs)))}});
}

/// A row of the table that `dispatch` reads.
std::string plan_row(const Choice& choice, const std::string& plan) {
  std::vector<std::string> points;
  points.reserve(choice.tuned_for.size());
  for (const Sizes& sizes : choice.tuned_for) {
    const auto [b, m, n, k] = sizes.values;
    points.push_back(fmt::format("{{{}, {}, {}, {}}}", b, m, n, k));
  }
  const std::string place = choice.range
                                ? fmt::format("/*distance*/ 1, {1} <= call.{0} && call.{0} <= {2}",
                                              name_of(choice.axis), choice.range->first, choice.range->last)
                                : fmt::format("distance(call, {{{}}}), true", join(points));
  return fmt::format("      {{{0}::accepts, {0}::run, /*sm*/ {1}, /*rank*/ {2}, {3}}},\n", plan,
                     choice.entry->fallback ? 0 : choice.entry->program.target.sm, choice.rank, place);
}

/// Whether it takes every call, on every GPU that has its types.
bool is_general(const ir::Program& program, const Workload& common) {
  const auto takes_any = [&](Axis axis) {
    const Size& size = program.workload.sizes[axis];
    return (axis == Axis::B && !common.has_b()) ||
           (size.dynamic && size.multiple == 1 && size.max >= common.usual_max(axis));
  };
  const auto takes_any_address = [](const ir::TensorArgument& tensor) {
    return tensor.alignment <= bytes_of(tensor.buffer->element);
  };
  const auto runs_on = [&](const Target& target) {
    const auto fits = [&](const ir::Kernel& kernel) {
      return kernel.shared_bytes <= target.shared_bytes_per_block;
    };
    return std::ranges::all_of(program.kernels, fits) && compiles_for(program, target);
  };
  return program.plan.requirements.empty() && std::ranges::all_of(kAxes, takes_any) &&
         std::ranges::all_of(program.plan.tensors, takes_any_address) &&
         std::ranges::all_of(all_targets(), runs_on);
}

}  // namespace

std::vector<std::string> gencode_options(std::span<const ScheduledProgram> programs) {
  std::vector<std::string> options;
  for (const Target& target : all_targets()) {
    const auto is_for_it = [&](const ScheduledProgram& entry) {
      return !entry.fallback && entry.program.target.name == target.name;
    };
    if (std::ranges::none_of(programs, is_for_it)) continue;
    options.push_back(
        fmt::format("-gencode=arch=compute_{},code={}", architecture_number(target), target.name));
  }
  return options;
}

std::string preamble(std::span<const ScheduledProgram> programs, std::string_view last_option) {
  std::string guard;
  for (const ScheduledProgram& entry : programs) {
    if (guard.empty()) guard = rdc_guard(entry.program);
  }
  return fmt::format(
      "{}\n{}\n{}{}\n",
      fill("banner.txt",
           {{"VERSION", std::string(version())},
            {"OPTIONS", fmt::format("{} {}", join(gencode_options(programs), " "), last_option)}}),
      schedule_comment(programs), guard, fill("includes.cu"));
}

std::int64_t shared_zeroed_bytes(std::span<const ScheduledProgram> programs) {
  std::int64_t bytes = 0;
  for (const ScheduledProgram& entry : programs) bytes = std::max(bytes, own_zeroed_bytes(entry.program));
  return bytes;
}

std::string launcher_code(std::span<const ScheduledProgram> programs, std::string_view name) {
  const Workload& workload = common_workload(programs);
  const std::vector<Choice> choices = rank_programs(programs);
  std::string kernels;
  std::string plans;
  std::string sizing;
  std::string dispatch;
  std::vector<std::string> takes;
  std::map<const ScheduledProgram*, std::string> suffixes;
  for (const Choice& choice : choices) {
    if (choice.range) continue;
    const ir::Program& program = choice.entry->program;
    const std::string suffix = programs.size() == 1 ? "" : fmt::format("_{}", suffixes.size() + 1);
    suffixes[choice.entry] = suffix;
    const std::string device_name = fmt::format("{}{}", name, suffix);
    // Each program's zeroed bytes end where the shared ones do, so that none dirties another's.
    const std::int64_t offset = shared_zeroed_bytes(programs) - own_zeroed_bytes(program);
    // A build that lacks a last-resort kernel's architecture is no mistake: the next such kernel runs.
    ir::Program planned = program;
    if (choice.entry->fallback) planned.target.sm = 0;
    kernels += guarded_kernels(program, device_name) + "\n";
    plans += fmt::format("namespace plan{0} {{\n\n{1}}}  // namespace plan{0}\n\n", suffix,
                         print_plan(planned, device_name, offset));
    sizing += fmt::format("  bytes = max(bytes, plan{}::workspace_bytes(b, m, n, k));\n", suffix);
    takes.push_back(fmt::format("plan{}::takes(b, m, n, k)", suffix));
  }
  for (const Choice& choice : choices) dispatch += plan_row(choice, "plan" + suffixes.at(choice.entry));
  std::string fields;
  for (const auto& [type, parameter] : parameters_of(workload))
    fields += fmt::format("  {} {};\n", type, parameter);
  const bool packs = reads_packed(programs);
  return fill(
      "launcher.cu",
      {{"NAME", std::string(name)},
       {"KERNELS", kernels},
       {"STRIDES", print_stride_checks(workload)},
       {"HELPERS", helpers_for(programs)},
       {"FIELDS", fields},
       {"PLANS", plans},
       {"INTERFACE", interface_comment(programs, name)},
       {"WORKSPACE_PROTOTYPE", workspace_prototype(name)},
       {"SIZING", sizing},
       {"PROTOTYPE", launcher_prototype(workload, name)},
       {"ARGUMENTS", parameter_names(workload)},
       {"DISPATCH", dispatch},
       {"PACKING", packs ? packing_code(workload, shared_zeroed_bytes(programs), join(takes, " || ")) : ""},
       {"RUN", packs ? "pack_and_run" : "run"},
       {"WORKSPACE_BYTES", packs ? fmt::format("copy_offset({}, b, m, n, k)", workload.tensors.size())
                                 : "workspace_bytes(b, m, n, k)"},
       {"PACKING_FUNCTIONS", packs ? packing_functions(workload, name, true) : ""}});
}

}  // namespace exporting

Result<std::string> export_cuda(std::span<const ScheduledProgram> programs, std::string_view name) {
  using namespace exporting;
  return capture_failure([&] {
    check_name(name);
    const std::string code = launcher_code(programs, name);
    return preamble(programs, "-c") + code;
  });
}

Result<std::string> export_header(std::span<const ScheduledProgram> programs, std::string_view name) {
  using namespace exporting;
  return capture_failure([&] {
    check_name(name);
    const Workload& workload = common_workload(programs);
    return fill("header.txt", {{"VERSION", std::string(version())},
                               {"INTERFACE", interface_comment(programs, name)},
                               {"WORKSPACE_PROTOTYPE", workspace_prototype(name)},
                               {"PROTOTYPE", launcher_prototype(workload, name)},
                               {"PACKING_FUNCTIONS",
                                reads_packed(programs) ? packing_functions(workload, name, false) : ""}});
  });
}

std::string fallback_schedule(std::span<const ScheduledProgram> programs) {
  using namespace exporting;
  const Workload& workload = common_workload(programs);
  const auto needs_none = [&](const ScheduledProgram& entry) { return is_general(entry.program, workload); };
  if (std::ranges::any_of(programs, needs_none)) return "";
  return fill("fallback.tw", {{"DECLARATIONS", declarations_of(workload)},
                              {"PACKING", reads_packed(programs) ? "pack_constants()\n" : ""},
                              {"BATCH_SIZE", workload.has_b() ? "size b = 2 dynamic" : ""},
                              {"BATCH_STEP", workload.batched() ? "bind(b, blockIdx.z)" : ""}});
}

std::vector<std::string> tensor_core_fallbacks(std::span<const ScheduledProgram> programs) {
  using namespace exporting;
  const Workload& workload = common_workload(programs);
  const bool packs = reads_packed(programs);
  const auto schedule = [&](bool aligned) {
    PerAxis<int> multiples;
    const auto copy_of = [&](int operand) {
      const Tensor& tensor = workload.tensors[operand];
      const int elements = kVectorBits / bits_of(tensor.type);
      for (const int index : workload.tensors_like(operand)) {
        const Tensor each = as_read(workload, index, packs);
        int& multiple = multiples[each.axes.back()];
        multiple = std::max(multiple, aligned ? kVectorBits / bits_of(each.type) : 0);
      }
      return aligned ? fmt::format(", via=async, vector={}", elements) : "";
    };
    const std::string a_copy = copy_of(workload.product.lhs);
    const std::string b_copy = copy_of(workload.product.rhs);
    std::string sizes = workload.has_b() ? "size b = 2 dynamic\n" : "";
    for (const Axis axis : {Axis::M, Axis::N, Axis::K}) {
      sizes += fmt::format("size {} = 256 dynamic{}\n", name_of(axis),
                           multiples[axis] > 0 ? fmt::format(" multiple {}", multiples[axis]) : "");
    }
    return fill(
        "fallback_mma.tw",
        {{"DECLARATIONS", declarations_of(workload)},
         {"SIZES", sizes},
         {"PACKING", packs ? "pack_constants()\n" : ""},
         {"M_EACH", aligned && bytes_of(workload.input_type()) > 1 && workload.products() == 1 ? "4" : "2"},
         {"BATCH_STEP", workload.batched() ? "bind(b, blockIdx.z)" : ""},
         {"A_COPY", a_copy},
         {"B_COPY", b_copy},
         {"STORE", aligned ? "" : ", vector=1"},
         {"STAGES", aligned ? "3" : "2"}});
  };
  // Nothing is known of a strided operand's alignment.
  for (int index = 0; index < std::ssize(workload.tensors); ++index) {
    if (workload.is_operand(index) && workload.tensors[index].strided) return {schedule(false)};
  }
  return {schedule(true), schedule(false)};
}

}  // namespace tilewright
