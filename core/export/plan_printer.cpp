#include "export/plan_printer.h"

#include <fmt/core.h>

#include <algorithm>

#include "cuda/emit.h"
#include "export/signature.h"
#include "export/text.h"
#include "ir/call.h"

namespace tilewright::exporting {
namespace {

constexpr std::string_view kSizeParameters = "int64_t b, int64_t m, int64_t n, int64_t k";

std::string shape_name(const ir::Kernel& kernel) { return "shape_of_" + kernel.suffix; }
std::string resident_name(const ir::Kernel& kernel) { return "resident_of_" + kernel.suffix; }

class PlanPrinter {
 public:
  PlanPrinter(const ir::Program& program, std::string_view name, std::int64_t workspace_offset)
      : program_(program),
        plan_(program.plan),
        workload_(program.workload),
        name_(name),
        workspace_offset_(workspace_offset) {
    for (const Axis axis : kAxes) {
      if (plan_.sizes[axis]->op == ir::Op::Var) rename(plan_.sizes[axis], std::string(name_of(axis)));
    }
    for (int tensor = 0; tensor < std::ssize(plan_.tensors); ++tensor) {
      const std::vector<ir::Var>& strides = plan_.tensors[tensor].strides;
      for (int i = 0; i < std::ssize(strides); ++i) rename(strides[i], stride_name(workload_, tensor, i));
    }
    for (const ir::Kernel& kernel : program.kernels) {
      if (kernel.resident_clusters.defined()) rename(kernel.resident_clusters, resident_name(kernel));
      for (std::size_t d = 0; d < kernel.first_block.size(); ++d) {
        if (kernel.first_block[d].defined()) rename(kernel.first_block[d], fmt::format("first_{}", "xyz"[d]));
      }
    }
  }

  std::string print() {
    print_takes();
    print_workspace_bytes();
    print_accepts();
    print_run();
    return text_;
  }

 private:
  void rename(const ir::Var& var, std::string name) {
    names_.emplace_back(var, ir::make_var(std::move(name), var->range, var->multiple));
  }

  std::string spell(const ir::Expr& expr) const { return host_expression(ir::substitute(expr, names_)); }

  std::string spell_all(const std::vector<ir::Expr>& exprs) const {
    std::vector<std::string> parts(exprs.size());
    std::ranges::transform(exprs, parts.begin(), [&](const ir::Expr& expr) { return spell(expr); });
    return join(parts);
  }

  void line(std::string_view text) {
    if (text.starts_with('}')) --depth_;
    text_ += fmt::format("{}{}\n", std::string(text.empty() ? 0 : 2 * depth_, ' '), text);
    if (text.ends_with('{')) ++depth_;
  }

  void close_function() {
    line("}");
    line("");
  }

  void unpack_call() { line(fmt::format("const auto [{}] = call;", parameter_names(workload_))); }

  void print_takes() {
    std::vector<std::string> promises;
    for (const Axis axis : kAxes) {
      const auto [least, most, multiple] = ir::rule_for(workload_.sizes[axis]);
      promises.push_back(fmt::format("allows({{{}, {}, {}}}, {})", least, most, multiple, name_of(axis)));
    }
    line(fmt::format("static bool takes({}) {{", kSizeParameters));
    line(fmt::format("return {};", join(promises, " && ")));
    close_function();
  }

  void print_workspace_bytes() {
    line(fmt::format("static int64_t workspace_bytes({}) {{", kSizeParameters));
    line("if (!takes(b, m, n, k) || b == 0 || m == 0 || n == 0) return 0;");
    line(fmt::format("return {};", spell(plan_.workspace_bytes.is(0)
                                             ? plan_.workspace_bytes
                                             : plan_.workspace_bytes + ir::Expr(workspace_offset_))));
    close_function();
  }

  void print_accepts() {
    line("static bool accepts(const Call& call) {");
    unpack_call();
    line("if (!takes(b, m, n, k)) return false;");
    line("if (b == 0 || m == 0 || n == 0) return true;");
    for (const ir::Requirement& requirement : plan_.requirements) {
      line(fmt::format("// Otherwise: {}.", escape_for_comment(requirement.message)));
      line(fmt::format("if (!({})) return false;", spell(requirement.holds)));
    }
    for (int i = 0; i < std::ssize(plan_.tensors); ++i) {
      const Tensor& tensor = workload_.tensors[i];
      const bool may_be_empty =
          std::ranges::count(tensor.axes, Axis::K) > 0 && plan_.sizes[Axis::K]->range.min == 0;
      line(fmt::format("if ({}!aligned({}, {})) return false;", may_be_empty ? "k > 0 && " : "",
                       tensor_name(workload_, i),
                       std::max(plan_.tensors[i].alignment, bytes_of(tensor.type))));
    }
    line(plan_.workspace_bytes.is(0)
             ? "return true;"
             : fmt::format("return workspace_bytes(b, m, n, k) == 0 || aligned(workspace, {});",
                           ir::kWorkspaceAlignment));
    close_function();
  }

  std::string pointer_to(const ir::Buffer& buffer) const {
    const auto tensor = std::ranges::find(plan_.tensors, buffer, &ir::TensorArgument::buffer);
    if (tensor != plan_.tensors.end()) {
      return tensor_name(workload_, static_cast<int>(tensor - plan_.tensors.begin()));
    }
    const auto scratch = std::ranges::find(plan_.scratch, buffer, &ir::Scratch::buffer);
    ensure(scratch != plan_.scratch.end(), "a kernel takes a buffer that the plan lacks");
    return fmt::format("part_of(workspace, {})", spell(scratch->offset + ir::Expr(workspace_offset_)));
  }

  std::string argument(const ir::Parameter& parameter) const {
    if (parameter.buffer) return pointer_to(parameter.buffer);
    if (parameter.tensor_map >= 0) return fmt::format("maps[{}]", parameter.tensor_map);
    const auto scalar = std::ranges::find(plan_.scalars, parameter.var.get(), &ir::Expr::get);
    if (scalar == plan_.scalars.end()) return spell(parameter.var);
    return scalar_name(workload_.scalars[scalar - plan_.scalars.begin()]);
  }

  std::string symbol(const ir::Kernel& kernel) const {
    return fmt::format("{}_device::{}", name_, kernel_symbol(kernel, name_));
  }

  void attempt(std::string_view call) {
    line(fmt::format("if (const cudaError_t error = {}) return error;", call));
  }

  void print_tensor_maps() {
    if (plan_.tensor_maps.empty()) return;
    line(fmt::format("alignas(CUtensorMap) {}_device::TensorMap maps[{}];", name_, plan_.tensor_maps.size()));
    for (std::size_t i = 0; i < plan_.tensor_maps.size(); ++i) {
      const ir::TensorMap& map = plan_.tensor_maps[i];
      attempt(fmt::format("encode(&maps[{}], {}, gpu, {{{}, {}, {}, {{{}}}, {{{}}}, {{{}}}, {}, {}}})", i,
                          pointer_to(map.buffer), info(map.buffer->element).tma.name,
                          bytes_of(map.buffer->element), map.extents.size(), spell_all(map.extents),
                          spell_all(map.strides), spell_all({map.box.begin(), map.box.end()}),
                          map.swizzle_bytes, map.is_streamed));
    }
  }

  void print_preparation(const ir::Kernel& kernel) {
    const std::string resident = resident_name(kernel);
    line(fmt::format(
        "const Launch {}{{dim3({}, {}, {}), /*cluster*/ {}, /*shared bytes*/ {}, /*overlaps*/ {}, "
        "/*sm*/ {}}};",
        shape_name(kernel), kernel.block[0], kernel.block[1], kernel.block[2], kernel.cluster,
        kernel.shared_bytes, kernel.overlaps_predecessor, program_.target.sm));
    line(fmt::format("int64_t {} = 0;", resident));
    attempt(fmt::format("prepare<{}>({}, gpu, &{})", symbol(kernel), shape_name(kernel), resident));
    if (!kernel.resident_clusters.defined()) return;
    const ir::Range& range = kernel.resident_clusters->range;
    line(fmt::format("{0} = max({1}, min({0}, {2}));", resident, range.min, range.max));
  }

  void print_launch(const ir::Kernel& kernel) {
    const int outer_depth = depth_;
    if (kernel.condition.defined()) line(fmt::format("if ({}) {{", spell(kernel.condition)));
    std::vector<std::string> grid;
    for (std::size_t d = 0; d < kernel.grid.size(); ++d) {
      grid.push_back(spell(kernel.grid[d]));
      if (!kernel.first_block[d].defined()) continue;
      const std::string first = spell(kernel.first_block[d]);
      line(fmt::format("for (int64_t {0} = 0; {0} < ({1}); {0} += {2}) {{", first, grid[d], ir::kMaxGrid[d]));
      grid[d] = fmt::format("min(({}) - {}, {})", grid[d], first, ir::kMaxGrid[d]);
    }
    std::vector<std::string> arguments{symbol(kernel), shape_name(kernel),
                                       fmt::format("blocks({})", join(grid)), "stream"};
    for (const ir::Parameter& parameter : kernel.parameters) arguments.push_back(argument(parameter));
    attempt(fmt::format("launch({})", join(arguments)));
    while (depth_ > outer_depth) line("}");
  }

  void print_run() {
    line("static cudaError_t run(const Call& call, const Gpu& gpu) {");
    unpack_call();
    for (const ir::Kernel& kernel : program_.kernels) print_preparation(kernel);
    print_tensor_maps();
    for (const ir::Kernel& kernel : program_.kernels) print_launch(kernel);
    line("return cudaSuccess;");
    close_function();
  }

  const ir::Program& program_;
  const ir::Plan& plan_;
  const Workload& workload_;
  std::string_view name_;
  std::int64_t workspace_offset_;
  ir::Substitution names_;
  std::string text_;
  int depth_ = 0;
};

}  // namespace

std::string print_stride_checks(const Workload& workload) {
  std::string text;
  for (int index = 0; index < std::ssize(workload.tensors); ++index) {
    const Tensor& tensor = workload.tensors[index];
    if (!tensor.strided || tensor.axes.size() < 2) continue;
    std::vector<std::string> outer;
    std::string results;
    for (int i = 0; i + 1 < std::ssize(tensor.axes); ++i) {
      const std::string stride = stride_name(workload, index, i);
      const std::int64_t block = tensor.blocks[tensor.axes[i]];
      std::string extent = fmt::format("call.{}", name_of(tensor.axes[i]));
      if (block > 1) extent = fmt::format("{0} / {1} + ({0} % {1} > 0)", extent, block);
      outer.push_back(fmt::format("{{{}, call.{}}}", extent, stride));
      results += fmt::format("    call.{} = outer[{}].stride;\n", stride, i);
    }
    text += fmt::format(
        "  {{\n    OuterAxis outer[2] = {{{}}};\n"
        "    if (settle_strides(outer[0], outer[1], call.{}, /*written*/ {}) != Strides::Legal) return "
        "cudaErrorInvalidValue;\n{}  }}\n",
        join(outer), name_of(tensor.axes.back()), workload.is_result(index), results);
  }
  return text;
}

std::string print_plan(const ir::Program& program, std::string_view name, std::int64_t workspace_offset) {
  return PlanPrinter(program, name, workspace_offset).print();
}

}  // namespace tilewright::exporting
