// Whole tiles for all but the last one or two waves, whose iterations are dealt out in equal, unbroken
// stretches. Blocks that work on whole tiles stay in step along k, and so share their operands in L2.
// A stretch is the end of one tile, perhaps a whole tile, and the start of another. The end is taken last:
// all blocks then begin at k = 0 and finish at the last k, in step, and each finds its neighbour's part
// waiting.

#include <algorithm>

#include "lower/schedulers/scheduler.h"
#include "lower/workspace.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr std::int64_t kMostStreamBlocks = 4096;
/// Each block keeps two tiles of partial sums; there are fewer blocks rather than more workspace...
constexpr std::int64_t kStreamWorkspaceBytes = std::int64_t{64} << 20;
/// ...but always enough for one on each SM.
constexpr std::int64_t kFewestStreamBlocks = 160;

/// Puts the fix-up before the stores, which only the block that finishes a tile then runs.
void insert_fix_up(TileKernel& kernel, const op::FixUp& fix_up, int step) {
  const Origin origin = kernel.new_operation({step, kernel.store().how.step});
  Body& after = kernel.chain[kernel.accumulators().depth].after;
  Body stores;
  for (const Stmt& stmt : after) {
    if (as_op<op::Store>(stmt) == nullptr) continue;
    op::Store store = *as_op<op::Store>(stmt);
    store.condition = equal(fix_up.finishes, 1);
    stores += tile(std::move(store), origin);
  }
  std::erase_if(after, as_op<op::Store>);
  after += tile(fix_up, origin) + stores;
}

}  // namespace

Scheduled stream_tiles(TileKernel kernel, Kernel launch, Plan& plan) {
  launch.scheduler = TileScheduler::StreamK;
  const Persistence& persistence = kernel.nest().persistence.value();
  TileWalk walk(kernel, depth_of(kernel.chain, persistence.streamed) - 1);
  const View& accumulators = kernel.accumulators();
  const std::int64_t tile_bytes =
      accumulators.slot_size() * kernel.threads.consumers * bytes_of(accumulators.type);
  const std::int64_t most_blocks =
      std::clamp(kStreamWorkspaceBytes / (2 * tile_bytes), kFewestStreamBlocks, kMostStreamBlocks);
  const Expr plain_steps = max(kernel.loop(persistence.streamed).extent, 1);
  walk.launch_resident(launch, plain_steps, most_blocks, plan);

  const Expr steps = named("steps", plain_steps);
  if (kernel.nest().groups) {
    walk.clusters = named("busy", min(walk.clusters, walk.tiles * steps));
    walk.cluster = named("number", idle_from(kernel, walk.clusters, walk.cluster));
  }
  const Expr blocks = walk.clusters;
  const Expr waves = named("whole_waves", max((walk.tiles / blocks) - 1, 0));
  const Expr streamed = named("streamed_tiles", walk.tiles - (waves * blocks), {1, 2 * blocks->range.max});
  const Expr work = streamed * steps;
  // Whole tiles would take a wave of `steps` for those left over, however few they are.
  const Expr idle = (blocks - (walk.tiles % blocks)) % blocks;
  const Expr keeps_whole = less(idle * steps, blocks * persistence.least_saving);
  const Expr unit = persistence.least_saving == 0 ? 1 : named("unit", select(keeps_whole, steps, 1));
  const auto start_of = [=](const Expr& block) { return block * (work / unit) / blocks * unit; };
  const Expr start = named("start", start_of(walk.cluster), {0, work->range.max});
  const Expr end = named("end", start_of(walk.cluster + 1), {0, work->range.max});
  const Expr pieces = named("pieces", ceil_div(end, steps) - (start / steps), {0, 3});

  const Var segment = make_var("segment", range_below(pieces + waves));
  const Expr is_streamed = less(segment, pieces);
  const Expr piece = named("piece", select(equal(segment + 1, pieces), 0, segment + 1));
  const Expr tile = named(
      "tile",
      select(is_streamed, (start / steps) + piece, streamed + ((segment - pieces) * blocks) + walk.cluster),
      walk.range);
  walk.enter({segment, 0, pieces + waves, 1}, tile);
  For& main_loop = kernel.chain[depth_of(kernel.chain, persistence.streamed)].loop;
  main_loop.begin = named("k_begin", select(equal(piece, 0), start % steps, 0));
  main_loop.end = named("k_end", select(equal(piece + 1, pieces), ((end + steps - 1) % steps) + 1, steps));

  const auto holder = [=](const char* name, const Expr& iteration) {
    return named(name, min(((iteration + 1) * blocks - 1) / work, blocks - 1), range_below(blocks));
  };
  const Expr launched = substitute(launch.grid[0], {{launch.resident_clusters, blocks->range.max}});
  const std::int64_t tile_size = accumulators.reduced().slot_size() * kernel.threads.consumers;
  insert_fix_up(kernel,
                {.view = kernel.store().from,
                 .is_partial = less(main_loop.end - main_loop.begin, steps),
                 .first_cluster = holder("first_holder", tile * steps),
                 .last_cluster = holder("last_holder", (tile * steps) + steps - 1),
                 .cluster = walk.cluster,
                 .slot_of =
                     [=](const Expr& block) {
                       return (block * 2) + select(equal(start_of(block) / steps, tile), 0, 1);
                     },
                 .parts = add_to_workspace(plan, "tile_parts", accumulators.type, launched * (2 * tile_size)),
                 .arrivals = add_counters(plan, "arrivals", kMostStreamBlocks),
                 .finishes = make_var("finishes", {0, 1})},
                persistence.step);
  return {std::move(kernel), std::move(launch)};
}

}  // namespace tilewright::lowering
