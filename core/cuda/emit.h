#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/origin.h"
#include "ir/program.h"

namespace tilewright {

/// The CUDA text of a program. It includes no header, and both NVRTC and nvcc compile it.
struct CudaSource {
  /// The kernels, after the one-instruction helpers that they use. Everything lies in the namespace
  /// `NAME_device`, so that several programs can share a file; the kernels are `extern "C"`. Tensor maps are
  /// passed as `NAME_device::TensorMap`, and 16-bit tensors as pointers to `unsigned short`.
  ir::Listing listing;
  int first_kernel_line = 0;  ///< Counted from 0: where the helpers end.
};

enum class KernelForm : std::uint8_t {
  External,
  Internal,  ///< `static`, in place of `extern "C"`.
  /// Internal, with the same parameters, for an architecture that cannot compile the kernel. It only traps,
  /// and a launcher knows it by its launch bound: 1 thread, or 2 if the kernel has 1.
  StandIn,
};

/// `name` is a C identifier.
CudaSource emit_cuda(const ir::Program& program, std::string_view name = "matmul",
                     KernelForm form = KernelForm::External);

/// The symbol of one kernel in that text: NAME_SUFFIX.
std::string kernel_symbol(const ir::Kernel& kernel, std::string_view name = "matmul");

/// An Int or Bool expression of the plan as C++ for a host whose variables are all int64_t and bear their own
/// names. It may call `min` and `max`, which the caller provides.
std::string host_expression(const ir::Expr& expr);

}  // namespace tilewright
