#include <fmt/core.h>

#include <set>

#include "export/launcher.h"
#include "export/packed_launcher.h"
#include "export/portability.h"
#include "export/signature.h"
#include "export/text.h"
#include "ir/packing.h"
#include "support/version.h"

namespace tilewright {
namespace {

using namespace exporting;

std::string tensor_description(const Tensor& tensor) {
  std::string axes;
  std::vector<std::string> blocks;
  for (const Axis axis : tensor.axes) {
    axes += name_of(axis);
    blocks.push_back(std::to_string(tensor.blocks[axis]));
  }
  return fmt::format("    _Declared({}, \"{}\", torch.{}, strided={}, blocks=[{}], packing={}),\n",
                     string_literal(tensor.name), axes,
                     is_packed(tensor.type) ? "uint8" : info(tensor.type).torch,
                     tensor.strided ? "True" : "False", join(blocks), is_packed(tensor.type) ? 2 : 1);
}

std::string sizes_taken(std::span<const ScheduledProgram> programs) {
  std::vector<std::string> alternatives;
  for (const ScheduledProgram& entry : programs) {
    std::vector<std::string> parts;
    for (const Axis axis : kAxes) {
      const Size& size = entry.program.workload.sizes[axis];
      parts.push_back(fmt::format("{} {} {}", name_of(axis), size.dynamic ? "<=" : "=",
                                  size.dynamic ? size.max : size.value));
      if (size.dynamic && size.multiple > 1)
        parts.back() += fmt::format(" in multiples of {}", size.multiple);
    }
    for (const ir::Requirement& requirement : entry.program.plan.requirements) {
      parts.push_back(ir::to_string(requirement.holds));
    }
    alternatives.push_back(join(parts));
  }
  return join(alternatives, "; or ");
}

/// "90a", "80", ... as the elements of a tuple.
std::string architectures_of(std::span<const ScheduledProgram> programs) {
  std::set<std::string> numbers;
  for (const ScheduledProgram& entry : programs) {
    if (!entry.fallback) numbers.insert(string_literal(architecture_number(entry.program.target)) + ",");
  }
  return join({numbers.begin(), numbers.end()}, " ");
}

std::string python_lines(std::string_view source) {
  std::string text;
  for (const std::string_view line : lines_of(source))
    text += fmt::format("    b{},\n", string_literal(line));
  return text;
}

}  // namespace

Result<std::string> export_torch(std::span<const ScheduledProgram> programs, std::string_view name) {
  Result<std::string> source = export_cuda(programs, name);
  if (!source) return source;
  const Workload& workload = common_workload(programs);
  std::string results;
  std::vector<std::string> result_names;
  std::set<int> unread;
  for (const auto& [tensor, formula] : workload.results()) {
    results += fmt::format("{},", tensor);
    result_names.push_back(workload.tensors[tensor].name);
    if (!formula.reads(tensor)) unread.insert(tensor);
  }
  const std::string returns = join(std::vector<std::string>(result_names.size(), "torch.Tensor"));
  std::string passed_tensors;
  std::string tensors;
  std::string packed;
  std::vector<std::string> typed;
  std::vector<std::string> operands;
  std::vector<std::string> arguments;
  std::vector<std::string> scalars;
  for (int i = 0; i < std::ssize(workload.tensors); ++i) {
    tensors += tensor_description(workload.tensors[i]);
    if (reads_packed(programs) && packing_of(workload, i)) packed += fmt::format("{},", i);
    const bool passed = !unread.contains(i);
    if (passed) passed_tensors += fmt::format("{},", i);
    operands.push_back(passed ? tensor_name(workload, i) : "None");
    if (passed) typed.push_back(arguments.emplace_back(operands.back()) + ": torch.Tensor");
  }
  for (const Scalar& scalar : workload.scalars) {
    scalars.push_back(scalar_name(scalar));
    typed.push_back(arguments.emplace_back(scalars.back()) + ": float");
  }
  return fill("torch_module.py.in",
              {{"VERSION", std::string(version())},
               {"NAME", std::string(name)},
               {"DECLARATIONS", with_margin("    ", declarations_of(workload))},
               {"ARCHITECTURES", architectures_of(programs)},
               {"TAKES", string_literal(sizes_taken(programs))},
               {"ZEROED_BYTES", std::to_string(shared_zeroed_bytes(programs))},
               {"TENSORS", tensors},
               {"PACKED", packed},
               {"RESULTS", results},
               {"RESULT_NAMES", join(result_names)},
               {"RETURNS", result_names.size() == 1 ? returns : "Tuple[" + returns + "]"},
               {"PASSED", passed_tensors},
               {"PARAMETERS", join(typed)},
               {"OPERANDS", join(operands)},
               {"SCALARS", join(scalars)},
               {"ARGUMENTS", join(arguments)},
               {"SCALAR_COUNT", std::to_string(scalars.size())},
               {"SOURCE", python_lines(*source)}});
}

}  // namespace tilewright
