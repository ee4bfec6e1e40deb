#include "lower/schedulers/scheduler.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

Scheduler scheduler_of_tiles(const Nest& nest) {
  if (!nest.persistence) return lay_on_grid;
  return nest.persistence->streamed == kNoLoop ? walk_tiles : stream_tiles;
}

Scheduled schedule_tiles(TileKernel kernel, Plan& plan) {
  const Scheduler scheduler = kernel.nest().groups ? walk_groups : scheduler_of_tiles(kernel.nest());
  Kernel launch{.suffix = "kernel", .block = kernel.threads.block, .cluster = kernel.threads.cluster};
  launch.overlaps_predecessor = kernel.starts_early();
  return scheduler(std::move(kernel), std::move(launch), plan);
}

Range counted(const TileKernel& kernel, const Expr& count, int step, std::int64_t limit, bool may_exceed,
              Plan& plan) {
  const Range range = range_below(count);
  if (range.max < limit || (may_exceed && kernel.at_sample(count) > limit)) return range;
  plan.requirements.push_back(
      {less(count, limit + 1),
       fmt::format("this loop may run {} times at most; give each block a larger tile", with_commas(limit)),
       kernel.span_of(step)});
  return {0, limit - 1};
}

void set_value(TileKernel& kernel, LoopId id, const Expr& value) {
  if (kernel.values[id].is(0)) return;
  for (View& view : kernel.views) view.base = substitute(view.base, {{kernel.values[id], value}});
  kernel.values[id] = value;
}

Expr number_cluster(Threads& threads, std::int64_t most_clusters) {
  const int size = threads.cluster;
  const Expr block =
      make_builtin(Builtin::BlockX, {0, std::min(most_clusters, kMaxGrid[0] / size) * size - 1});
  threads.rank = declare(threads.block_ids, "rank", block % size);
  for (const ChainLoop& link : threads.block_loops) {
    const auto coordinate =
        std::ranges::find(threads.cluster_coordinates, link.origin.loop, &Coordinate::loop);
    if (coordinate == threads.cluster_coordinates.end()) continue;
    threads.bound.emplace_back(link.loop.var, threads.rank / coordinate->stride % coordinate->extent);
  }
  return block / size;
}

TileWalk::TileWalk(TileKernel& kernel, int last_serial_loop)
    : kernel_(kernel), last_serial_loop_(last_serial_loop) {
  const Persistence& persistence = kernel.nest().persistence.value();
  const auto is_on_grid = [&](const ChainLoop& link) {
    return is_block(kernel.loop(link.origin.loop).binding);
  };
  for (const ChainLoop& link : kernel.threads.block_loops) {
    const LoopId id = link.origin.loop;
    if (is_on_grid(link) && id != persistence.loop && !kernel.loop(id).extent.is(1)) loops.push_back(id);
  }
  loops.push_back(persistence.loop);
  std::erase_if(kernel.threads.block_loops, is_on_grid);
  for (int depth = 1; depth <= last_serial_loop; ++depth) loops.push_back(kernel.chain[depth].origin.loop);
  const Loop& loop = kernel.loop(persistence.loop);
  origin_ = origin_of({persistence.step, loop.step, loop.bind_step}, persistence.loop);
}

void TileWalk::launch_resident(Kernel& launch, const Expr& jobs_per_tile, std::int64_t most_blocks,
                               Plan& plan) {
  for (const LoopId id : loops) tiles = tiles * max(kernel_.loop(id).extent, 1);
  range = counted(kernel_, tiles, origin_.steps.front(), kDefaultMaxSize, true, plan);
  const std::int64_t most = most_blocks / launch.cluster;
  launch.resident_clusters = make_var("resident", {1, most});
  launch.grid = {min(launch.resident_clusters, tiles * jobs_per_tile) * launch.cluster, 1, 1};
  if (jobs_per_tile.is(1)) launch.walked_tiles = tiles;
  cluster = named("first", number_cluster(kernel_.threads, most));
  clusters =
      named("stride", make_builtin(Builtin::GridX, {launch.cluster, most * launch.cluster}) / launch.cluster);
  tiles = named("tiles", tiles, {1, range.max + 1});
}

void TileWalk::enter(For loop, Expr tile) {
  for (const LoopId id : std::views::reverse(loops)) {
    const Loop& walked = kernel_.loop(id);
    const Expr extent = named(walked.name + "_count", max(walked.extent, 1), {1, range.max + 1});
    set_value(kernel_, id,
              named(walked.name, id == loops.front() ? tile : tile % extent, range_below(extent)));
    tile = tile / extent;
  }
  // The new loop gets the bodies of the kernel's top and of the loops that it replaces.
  LoopChain& chain = kernel_.chain;
  ChainLoop walk{std::move(loop), origin_};
  for (const ChainLoop& replaced : chain | std::views::take(last_serial_loop_ + 1)) {
    walk.before += replaced.before;
    walk.after = replaced.after + walk.after;
  }
  chain.erase(chain.begin(), chain.begin() + last_serial_loop_ + 1);
  chain.insert(chain.begin(), {ChainLoop{}, std::move(walk)});
  kernel_.tile_loop = depth_of(chain, origin_.loop);
  for (View& view : kernel_.views) {
    if (view.scope != Scope::Global)
      view.depth = kernel_.tile_loop + std::max(view.depth - last_serial_loop_, 0);
  }
}

}  // namespace tilewright::lowering
