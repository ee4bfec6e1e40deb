#include "workbench.h"

#include <stdexcept>

namespace tilewright::simulate {

Workbench::Workbench(DataType type, std::int64_t m, std::int64_t n, std::int64_t k, int threads)
    : thread(ir::make_builtin(ir::Builtin::ThreadX, {0, threads - 1})) {
  program.target = default_target();
  program.workload.tensors = {
      {"A", {Axis::M, Axis::K}, type}, {"B", {Axis::N, Axis::K}, type}, {"C", {Axis::M, Axis::N}, type}};
  const Sizes sizes{{1, m, n, k}};
  for (const Axis axis : kAxes) {
    program.workload.sizes[axis].value = sizes[axis];
    program.plan.sizes[axis] = sizes[axis];
  }
  program.kernels = {{.suffix = "kernel", .block = {threads, 1, 1}, .grid = {1, 1, 1}}};
  for (const Tensor& tensor : program.workload.tensors) {
    const ir::Buffer buffer = ir::make_buffer({tensor.name, ir::Scope::Global, stored_as(type)});
    program.plan.tensors.push_back({buffer, {}, 16});
    kernel().parameters.push_back({.buffer = buffer});
  }
  a = program.plan.tensors[kTensorA].buffer;
  b = program.plan.tensors[kTensorB].buffer;
  c = program.plan.tensors[kTensorC].buffer;
}

ir::Buffer Workbench::shared(std::string name, DataType element, std::int64_t count) {
  ir::Buffer buffer = ir::make_buffer({std::move(name), ir::Scope::Shared, element, count});
  const std::int64_t offset = (kernel().shared_bytes + 1023) / 1024 * 1024;
  kernel().shared.push_back({buffer, offset});
  kernel().shared_bytes = offset + (count * bytes_of(element));
  return buffer;
}

ir::Buffer Workbench::local(std::string name, DataType element, std::int64_t count) {
  ir::Buffer buffer = ir::make_buffer({std::move(name), ir::Scope::Local, element, count});
  add(ir::statement(ir::Alloc{buffer}));
  return buffer;
}

ir::Buffer Workbench::scratch(std::string name, DataType element, std::int64_t count) {
  ir::Buffer buffer = ir::make_buffer({std::move(name), ir::Scope::Global, element});
  const std::int64_t bytes = count * bytes_of(element);
  program.plan.scratch.push_back({buffer, program.plan.workspace_bytes, bytes});
  program.plan.workspace_bytes = ir::round_up(program.plan.workspace_bytes + bytes, ir::kWorkspaceAlignment);
  kernel().parameters.push_back({.buffer = buffer, .written = true});
  return buffer;
}

int Workbench::tensor_map(ir::TensorMap map) {
  const auto index = static_cast<int>(program.plan.tensor_maps.size());
  program.plan.tensor_maps.push_back(std::move(map));
  kernel().parameters.push_back({.tensor_map = index});
  return index;
}

check::CheckReport Workbench::report(const Options& options) const { return report_on(program, options); }

check::CheckReport report_on(const ir::Program& program, const Options& options) {
  const Workload& workload = program.workload;
  const auto result = check(program, ir::sample_arguments(workload, workload.sample_sizes()), options);
  if (!result) throw std::runtime_error(result.error().message());
  return *result;
}

std::string Workbench::verdict() const { return verdict_of(report()); }

std::string verdict_of(const check::CheckReport& report) {
  return report.fault ? std::string(name_of(report.fault->kind)) + ": " + report.fault->message : "ok";
}

}  // namespace tilewright::simulate
