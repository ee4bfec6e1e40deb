// Groups. The loop over row tiles has an extent that only the device knows. The host launches for the most
// that there can be, and each block counts them before it takes its tiles from one of the other schedulers.

#include <algorithm>

#include "lower/schedulers/scheduler.h"

namespace tilewright::lowering {

Scheduled walk_groups(TileKernel kernel, ir::Kernel launch, ir::Plan& plan) {
  const ir::GroupTable table = kernel.nest().groups.value().table;
  const Scheduler scheduler = scheduler_of_tiles(kernel.nest());
  Scheduled scheduled = scheduler(std::move(kernel), std::move(launch), plan);
  scheduled.kernel.opening = tile(op::CountRowTiles{}, scheduled.kernel.new_operation({}));
  scheduled.launch.groups = table;
  scheduled.launch.busy_grid = scheduled.launch.grid;

  const auto on_host = [&](Expr& expr) { expr = table.at_most(expr); };
  std::ranges::for_each(scheduled.launch.grid, on_host);
  for (ir::Requirement& requirement : plan.requirements) on_host(requirement.holds);
  for (ir::Scratch& scratch : plan.scratch) {
    on_host(scratch.offset);
    on_host(scratch.bytes);
  }
  on_host(plan.workspace_bytes);
  return scheduled;
}

Expr idle_from(TileKernel& kernel, const Expr& count, const Expr& number) {
  kernel.has_tiles = logical_and(kernel.has_tiles, less(number, count));
  return min(number, count - 1);
}

}  // namespace tilewright::lowering
