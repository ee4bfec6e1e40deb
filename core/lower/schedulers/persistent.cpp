#include "lower/schedulers/scheduler.h"

namespace tilewright::lowering {

Scheduled walk_tiles(TileKernel kernel, ir::Kernel launch, ir::Plan& plan) {
  constexpr std::int64_t kMostResidentBlocks = 8192;  // More than any GPU holds at once.
  launch.scheduler = ir::TileScheduler::Persistent;
  TileWalk walk(kernel, 0);
  walk.launch_resident(launch, 1, kMostResidentBlocks, plan);
  const Var tile =
      ir::make_var(walk.loops.size() == 1 ? kernel.loop(walk.loops.front()).name : "tile", walk.range);
  walk.enter({tile, walk.cluster, walk.tiles, walk.clusters}, tile);
  return {std::move(kernel), std::move(launch)};
}

}  // namespace tilewright::lowering
