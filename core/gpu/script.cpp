#include "gpu/script.h"

#include <algorithm>

namespace tilewright::gpu {
namespace {

using Kind = Operand::Kind;

Operand address_of(const ir::Buffer& buffer, const ir::Plan& plan, const ir::Bindings& bindings) {
  const auto tensor = std::ranges::find(plan.tensors, buffer, &ir::TensorArgument::buffer);
  if (tensor != plan.tensors.end()) return {Kind::Tensor, tensor - plan.tensors.begin()};
  const auto scratch = std::ranges::find(plan.scratch, buffer, &ir::Scratch::buffer);
  ensure(scratch != plan.scratch.end(), "a kernel takes a buffer that the plan lacks");
  return {Kind::Workspace, ir::evaluate(scratch->offset, bindings)};
}

Operand operand_of(const ir::Parameter& parameter, const ir::Plan& plan, const ir::Bindings& bindings) {
  if (parameter.buffer) return address_of(parameter.buffer, plan, bindings);
  if (parameter.tensor_map >= 0) return {Kind::TensorMap, parameter.tensor_map};
  const ir::Var& var = parameter.var;
  if (var->type != ir::Type::Real) {
    return {var->range.fits_32_bits() ? Kind::Int32 : Kind::Int64, ir::evaluate(var, bindings)};
  }
  const auto scalar = std::ranges::find(plan.scalars, var.get(), &ir::Var::get);
  ensure(scalar != plan.scalars.end(), "a kernel takes a scalar that the plan lacks");
  return {Kind::Scalar, scalar - plan.scalars.begin()};
}

ScriptedTensorMap shape_of(const ir::TensorMap& map, const ir::Plan& plan, const ir::Bindings& bindings) {
  launch_rules::TensorMapShape shape{.data_type = info(map.buffer->element).tma.value,
                                     .element_bytes = bytes_of(map.buffer->element),
                                     .rank = static_cast<unsigned>(map.extents.size()),
                                     .swizzle_bytes = map.swizzle_bytes,
                                     .is_streamed = map.is_streamed};
  const auto value = [&](const ir::Expr& expr) { return ir::evaluate(expr, bindings); };
  std::ranges::transform(map.extents, shape.extents, value);
  std::ranges::transform(map.strides, shape.stride_bytes, value);
  std::ranges::copy(map.box, shape.box);
  return {address_of(map.buffer, plan, bindings), shape};
}

/// Time enough for a kernel that keeps a single multiprocessor poorly busy.
double patience_for(double products) { return std::min(5 + (products / 5e9), 120.0); }

}  // namespace

std::vector<KernelShape> shapes_of(const ir::Program& program, const std::vector<std::string>& symbols) {
  std::vector<KernelShape> shapes;
  shapes.reserve(symbols.size());
  for (const ir::Kernel& kernel : program.kernels) {
    shapes.push_back({symbols[shapes.size()], kernel.block, kernel.cluster, kernel.shared_bytes,
                      kernel.overlaps_predecessor});
  }
  return shapes;
}

Result<Script> write_script(const ir::Program& program, const ir::Residency& residency) {
  return write_script(program, ir::sample_arguments(program.workload, program.workload.sample_sizes()),
                      residency);
}

Result<Script> write_script(const ir::Program& program, const ir::Arguments& arguments,
                            const ir::Residency& residency) {
  const ir::Plan& plan = program.plan;
  Script script{program.workload, arguments};
  script.promotion_depth = program.promotion_depth;
  const Result<ir::Call> call = ir::plan_call(program, script.arguments, residency);
  if (!call) return tl::unexpected(call.error());
  if (call->launches.empty()) return script;
  return capture_failure([&] {
    script.reads_packed = plan.reads_packed;
    script.workspace_bytes = call->workspace_bytes;
    script.zeroed_bytes = std::min(plan.zeroed_bytes, call->workspace_bytes);
    script.timeout_seconds = patience_for(program.workload.multiplications(arguments.sizes));
    if (program.trace) {
      script.stamps_offset = address_of(program.trace->buffer, plan, call->bindings).value;
      script.stamp_words = program.trace->records * ir::TraceLayout::kWordsPerRecord;
    }
    for (const ir::TensorMap& map : plan.tensor_maps)
      script.tensor_maps.push_back(shape_of(map, plan, call->bindings));
    for (const ir::Launch& launch : call->launches) {
      ScriptedLaunch& scripted = script.launches.emplace_back(ScriptedLaunch{launch.kernel, launch.grid});
      for (const ir::Parameter& parameter : program.kernels[launch.kernel].parameters) {
        scripted.operands.push_back(operand_of(parameter, plan, launch.integers));
      }
    }
    return script;
  });
}

}  // namespace tilewright::gpu
