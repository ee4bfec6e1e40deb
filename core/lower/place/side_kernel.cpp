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

Walk walk_tensor(const Context& context, const View& tensor, int width, int helpers, const VectorTask& task) {
  const PerAxis<Expr>& sizes = context.nest().sizes;
  const Expr per_row = ceil_div(sizes[tensor.axes.back()], width);
  const Expr vectors = rows_of(sizes, tensor) * per_row;
  const int per_warp = kWarpSize / helpers;
  const Expr blocks = ceil_div(vectors, kSideKernelThreads / helpers);
  const Var block = make_var("block", range_below(blocks));

  Body body;
  const Expr thread = declare(body, "tid", make_builtin(Builtin::ThreadX, {0, kSideKernelThreads - 1}));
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
  return {block, blocks, std::move(body)};
}

Kernel side_kernel(const Context& context, Side when_it_runs, const std::vector<Walk>& walks) {
  Expr blocks = 0;
  for (const Walk& walk : walks) blocks = blocks + walk.blocks;
  Kernel side{.block = {kSideKernelThreads, 1, 1}, .grid = {min(max(blocks, 1), kMostBlocks), 1, 1}};
  const bool is_first = when_it_runs == Side::Before;
  side.overlaps_predecessor = is_first ? context.overlaps_other_calls() : context.overlaps_launch();
  if (side.overlaps_predecessor) side.body += statement(Sync{Sync::Kind::AwaitPredecessor});
  if (is_first ? context.overlaps_launch() : context.overlaps_other_calls())
    side.body += statement(Sync{Sync::Kind::ReleaseSuccessor});

  const Var block = walks.size() == 1 ? walks.front().block : make_var("job", range_below(blocks));
  Body body;
  for (Expr end = blocks; const Walk& walk : std::views::reverse(walks)) {
    const Expr start = end - walk.blocks;
    const Body own = (walks.size() == 1 ? Body{} : statement(Let{walk.block, block - start})) + walk.body;
    body = body.empty() ? own : when(less(block, end), own, body);
    end = start;
  }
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
