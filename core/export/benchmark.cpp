#include <fmt/core.h>

#include <algorithm>

#include "check/bounds.h"
#include "export/launcher.h"
#include "export/signature.h"
#include "export/text.h"
#include "ir/call.h"
#include "numeric/functions.h"

namespace tilewright {
namespace {

using namespace exporting;

/// The formula as the harness's stack machine runs it.
void append_postfix(const Workload& workload, const Formula& formula, std::vector<std::string>& terms) {
  using Kind = Formula::Kind;
  for (const Formula& operand : formula.operands) append_postfix(workload, operand, terms);
  const auto term = [&]() -> std::string {
    switch (formula.kind) {
      case Kind::Product: return "kProduct";
      case Kind::Number: return fmt::format("kNumber, 0, {:a}", double{formula.number});
      case Kind::Scalar:
        return fmt::format("kNumber, 0, {:a}", double{workload.scalars[formula.index].sample});
      case Kind::Tensor: return fmt::format("kTensor, {}", formula.index);
      case Kind::Add: return "kAdd";
      case Kind::Subtract: return "kSubtract";
      case Kind::Multiply: return "kMultiply";
      case Kind::Function: break;
    }
    const std::string_view function = element_functions()[formula.index].name;
    if (function == "relu") return "kRelu";
    if (function == "gelu") return "kGelu";
    if (function == "silu") return "kSilu";
    throw Refusal({}, fmt::format("an exported benchmark cannot check '{}'; use `bench`", function));
  };
  terms.push_back("{" + term() + "}");
}

std::string tensor_layout(const Workload& workload, const ir::Arguments& arguments, int index) {
  const Tensor& tensor = workload.tensors[index];
  Sizes strides;
  for (std::size_t i = 0; i < tensor.axes.size(); ++i) strides[tensor.axes[i]] = arguments.strides[index][i];
  return fmt::format("{{{}, {}, {{{}, {}, {}, {}}}, {}}}", name_of(tensor.type),
                     static_cast<int>(tensor.axes.empty() ? Axis::N : tensor.axes.back()), strides[Axis::B],
                     strides[Axis::M], strides[Axis::N], strides[Axis::K],
                     ir::span_of(workload, arguments, index));
}

std::string benchmark_case(const ScheduledProgram& entry, const std::string& launcher) {
  const Workload& workload = entry.program.workload;
  const ir::Arguments arguments = ir::sample_arguments(workload, workload.sample_sizes());
  std::vector<std::string> layouts;
  std::vector<std::string> values;
  for (int i = 0; i < std::ssize(workload.tensors); ++i) {
    layouts.push_back(tensor_layout(workload, arguments, i));
    values.push_back(fmt::format("tensors[{}]", i));
  }
  for (const float scalar : arguments.scalars) values.push_back(fmt::format("{:a}f", scalar));
  for (int i = 0; i < std::ssize(workload.tensors); ++i) {
    for (std::size_t axis = 0; axis < entry.program.plan.tensors[i].strides.size(); ++axis) {
      values.push_back(std::to_string(arguments.strides[i][axis]));
    }
  }
  std::vector<std::string> formula;
  append_postfix(workload, workload.formula, formula);
  const auto& [b, m, n, k] = arguments.sizes.values;
  return fill(
      "benchmark_case.txt",
      {{"LABEL", string_literal(escape_for_comment(entry.label.empty() ? launcher : entry.label))},
       {"COUNT", std::to_string(entry.count)},
       {"SIZES", fmt::format("{}, {}, {}, {}", b, m, n, k)},
       {"TENSORS", join(layouts)},
       {"FORMULA", join(formula)},
       {"BOUND",
        fmt::format("{:.3e}",
                    std::min(check::sum_error_bound(workload, k, entry.program.promotion_depth), 1.0))},
       {"NAME", launcher},
       {"ARGUMENTS", join(values)}});
}

}  // namespace

Result<std::string> export_benchmark(std::span<const ScheduledProgram> programs, std::string_view name) {
  return capture_failure([&] {
    check_name(name);
    std::string launchers;
    std::string cases;
    for (std::size_t i = 0; i < programs.size(); ++i) {
      const std::string launcher =
          programs.size() == 1 ? std::string(name) : fmt::format("{}_{}", name, i + 1);
      launchers += launcher_code(programs.subspan(i, 1), launcher) + "\n";
      cases += benchmark_case(programs[i], launcher);
    }
    return fmt::format("{}{}{}\n{}\n{}", preamble(programs, "-o benchmark"), launchers,
                       fill("benchmark_check.cu"), fill("benchmark_cublas.cu"),
                       fill("benchmark_main.cu", {{"CASES", cases}}));
  });
}

}  // namespace tilewright
