#include "cuda/emit.h"

#include <fmt/core.h>

#include <algorithm>

#include "cuda/kernel_writer.h"
#include "ir/packing.h"

namespace tilewright {

std::string kernel_symbol(const ir::Kernel& kernel, std::string_view name) {
  return fmt::format("{}_{}", name, kernel.suffix);
}

CudaSource emit_cuda(const ir::Program& program, std::string_view name, KernelForm form) {
  cuda::Helpers helpers(program.target);
  ir::Listing kernels;
  for (int i = 0; program.plan.reads_packed && i < std::ssize(program.workload.tensors); ++i) {
    const std::string packing = describe_packing(program.workload, i);
    if (packing.empty() || form == KernelForm::StandIn) continue;
    kernels.text += fmt::format("// {} comes packed: {}.\n", program.workload.tensors[i].name, packing);
    kernels.lines.emplace_back();
  }
  for (const ir::Kernel& kernel : program.kernels) {
    cuda::KernelWriter(program, kernel, helpers, kernels).write(kernel_symbol(kernel, name), form);
    kernels.text += '\n';
    kernels.lines.emplace_back();
  }

  CudaSource source;
  ir::Listing& listing = source.listing;
  listing.text = fmt::format("namespace {}_device {{\n\n{}", name, helpers.text());
  source.first_kernel_line = static_cast<int>(std::ranges::count(listing.text, '\n'));
  listing.lines.resize(source.first_kernel_line);
  listing.text += kernels.text + fmt::format("}}  // namespace {}_device\n", name);
  listing.lines.insert(listing.lines.end(), kernels.lines.begin(), kernels.lines.end());
  listing.lines.emplace_back();
  return source;
}

std::string host_expression(const ir::Expr& expr) { return to_string(expr); }

}  // namespace tilewright
