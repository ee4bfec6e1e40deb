#include "lower/schedulers/scheduler.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

Scheduled lay_on_grid(TileKernel kernel, Kernel launch, Plan& plan) {
  launch.grid = {launch.cluster, 1, 1};
  const Expr cluster = number_cluster(kernel.threads, kMaxGrid[0]);
  for (ChainLoop& link : kernel.threads.block_loops) {
    const Loop& loop = kernel.loop(link.origin.loop);
    if (!is_block(loop.binding)) continue;
    const int d = static_cast<int>(loop.binding) - static_cast<int>(Binding::BlockX);
    const int width = d == 0 ? launch.cluster : 1;
    const Expr extent = max(loop.extent, 1);
    const Range range = counted(kernel, extent, loop.bind_step, kMaxGrid[0] / width, width == 1, plan);
    link.loop.var = make_var(link.loop.var->name, range);
    set_value(kernel, link.origin.loop, link.loop.var);
    launch.grid.at(d) = extent * width;
    Expr index = d == 0 ? cluster
                        : make_builtin(static_cast<Builtin>(static_cast<int>(Builtin::BlockX) + d),
                                       {0, kMaxGrid.at(d) - 1});
    if (range.max >= kMaxGrid.at(d)) {
      launch.first_block.at(d) = make_var("first_" + loop.name, range);
      index = launch.first_block.at(d) + index;
    }
    if (const auto& groups = kernel.nest().groups; groups && uses(extent, groups->table.row_tiles))
      index = idle_from(kernel, extent, named("launched_" + loop.name, index));
    kernel.threads.bound.emplace_back(link.loop.var, index);
  }
  return {std::move(kernel), std::move(launch)};
}

}  // namespace tilewright::lowering
