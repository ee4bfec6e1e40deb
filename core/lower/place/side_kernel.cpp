#include "lower/place/side_kernel.h"

#include <ranges>

#include "lower/workspace.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr std::int64_t kMostBlocks = 1 << 20;

Expr rows_of(const PerAxis<Expr>& sizes, const View& tensor) {
  Expr rows = 1;
  for (std::size_t i = 0; i + 1 < tensor.axes.size(); ++i) rows = rows * sizes[tensor.axes[i]];
  return rows;
}

}  // namespace

Expr padded_count(const PerAxis<Expr>& sizes, const View& tensor) {
  return rows_of(sizes, tensor) * tensor.row_pitch;
}

void allocate_in_workspace(Plan& plan, View& tensor, std::int64_t row_multiple, const Expr& copies) {
  tensor.row_pitch = ir::round_up(plan.sizes[tensor.axes.back()], row_multiple);
  tensor.buffer =
      add_to_workspace(plan, tensor.name, stored_as(tensor.type), copies * padded_count(plan.sizes, tensor));
}

Kernel walk_tensor(const Context& context, const View& tensor, int width, int helpers,
                   const VectorTask& task) {
  const PerAxis<Expr>& sizes = context.nest().sizes;
  const Expr per_row = ceil_div(sizes[tensor.axes.back()], width);
  const Expr vectors = rows_of(sizes, tensor) * per_row;
  const int per_warp = kWarpSize / helpers;
  const Expr blocks = ceil_div(vectors, kSideKernelThreads / helpers);

  Kernel side{.block = {kSideKernelThreads, 1, 1}, .grid = {min(max(blocks, 1), kMostBlocks), 1, 1}};
  side.overlaps_predecessor = context.overlaps_launch();
  if (side.overlaps_predecessor) {
    side.body = statement(Sync{Sync::Kind::AwaitPredecessor}) + statement(Sync{Sync::Kind::ReleaseSuccessor});
  }
  const Expr thread = declare(side.body, "tid", make_builtin(Builtin::ThreadX, {0, kSideKernelThreads - 1}));
  const Var block = make_var("block", range_below(blocks));

  Body body;
  Expr number = declare(
      body, "vector",
      (block * (kSideKernelThreads / helpers)) + (thread / kWarpSize * per_warp) + (thread % per_warp));
  const Expr exists = less(number, vectors);
  PerAxis<Expr> indices{{0, 0, 0, 0}};
  for (const Axis axis : std::views::reverse(tensor.axes)) {
    const bool is_last = axis == tensor.axes.back();
    const Expr extent = max(is_last ? per_row : sizes[axis], 1);
    indices[axis] = declare(body, std::string(name_of(axis)) + "i", number % extent * (is_last ? width : 1));
    number = number / extent;
  }
  body += task(indices, thread % kWarpSize / per_warp, exists);

  const Expr first = make_builtin(Builtin::BlockX, range_below(side.grid[0]));
  if (blocks->range.min >= 1 && blocks->range.max <= kMostBlocks) {
    side.body += statement(Let{block, first}) + body;
  } else {
    side.body += statement(
        For{block, first, blocks, make_builtin(Builtin::GridX, {1, kMostBlocks}), std::move(body), 1});
  }
  return side;
}

}  // namespace tilewright::lowering
