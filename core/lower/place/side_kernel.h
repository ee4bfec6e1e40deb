#pragma once

// The small kernels that run before or after the product, which walk over tensors.

#include <functional>

#include "ir/program.h"
#include "tile/kernel.h"

namespace tilewright::lowering {

inline constexpr int kSideKernelThreads = 256;

/// A tensor in the workspace, whose rows start on a multiple of `row_multiple` elements. It holds `copies` of
/// it.
void allocate_in_workspace(ir::Plan& plan, View& tensor, std::int64_t row_multiple, const Expr& copies = 1);

/// The elements of one copy of such a tensor.
Expr padded_count(const PerAxis<Expr>& sizes, const View& tensor);

/// What a thread does with one vector, which starts at `indices`. It is number `helper` of the vector's
/// threads, and `exists` is false for the surplus threads of the last block.
using VectorTask = std::function<Body(const PerAxis<Expr>& indices, const Expr& helper, const Expr& exists)>;

/// Work for some blocks: `body` is that of number `block`.
struct Walk {
  Var block;
  Expr blocks;
  Body body;
};

/// A walk in which `helpers` threads of a warp, 32 / `helpers` lanes apart, take each `width` elements of
/// `tensor`.
Walk walk_tensor(const Context& context, const View& tensor, int width, int helpers, const VectorTask& task);

enum class Side : std::uint8_t { Before, After };

/// The kernel on that side of the product, which does all those walks at once.
ir::Kernel side_kernel(const Context& context, Side when_it_runs, const std::vector<Walk>& walks);

}  // namespace tilewright::lowering
