#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "lower/passes.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// More than any GPU holds at once.
constexpr std::int64_t kMostResidentBlocks = 8192;
/// Stream-K keeps two tiles of partial sums for each block; it uses fewer blocks rather than more
/// workspace...
constexpr std::int64_t kStreamWorkspaceBytes = std::int64_t{64} << 20;
/// ...but always enough for one on each multiprocessor.
constexpr std::int64_t kFewestStreamBlocks = 160;

/// A count of blocks or tiles. Unless the sample needs more, the launcher promises that it fits 32 bits.
Range counted(Lowering& state, const Expr& count, int step, std::int64_t limit, bool may_exceed) {
  const Range range = range_below(count);
  if (range.max < limit || (may_exceed && state.at_sample(count) > limit)) return range;
  state.plan.requirements.push_back(
      {less(count, limit + 1),
       fmt::format("this loop may run {} times at most; give each block a larger tile", with_commas(limit)),
       state.span_of(step)});
  return {0, limit - 1};
}

/// Gives a loop another value, everywhere.
void set_value(Lowering& state, LoopId id, const Expr& value) {
  if (state.values[id].is(0)) return;
  View& result = state.views[state.result];
  result.base = substitute(result.base, {{state.values[id], value}});
  state.values[id] = value;
}

/// Declares the block's rank, and returns the number of its cluster along x.
Expr number_cluster(Lowering& state, std::int64_t most_clusters) {
  const int size = state.kernel.cluster;
  const Expr block =
      make_builtin(Builtin::BlockX, {0, std::min(most_clusters, kMaxGrid[0] / size) * size - 1});
  state.threads.rank = declare(state.threads.block_ids, "rank", block % size);
  for (const Level& level : state.block_loops) {
    const auto place = std::ranges::find(state.threads.cluster_places, level.origin.loop, &Place::loop);
    if (place == state.threads.cluster_places.end()) continue;
    state.bound.emplace_back(level.loop.var, state.threads.rank / place->stride % place->extent);
  }
  return block / size;
}

void lay_on_grid(Lowering& state) {
  Kernel& kernel = state.kernel;
  kernel.grid = {kernel.cluster, 1, 1};
  const Expr cluster = number_cluster(state, kMaxGrid[0]);
  for (Level& level : state.block_loops) {
    const Loop& loop = state.loop(level.origin.loop);
    if (!is_block(loop.binding)) continue;
    const int d = static_cast<int>(loop.binding) - static_cast<int>(Binding::BlockX);
    const int width = d == 0 ? kernel.cluster : 1;
    const Expr extent = max(loop.extent, 1);
    const Range range = counted(state, extent, loop.bind_step, kMaxGrid[0] / width, width == 1);
    level.loop.var = make_var(level.loop.var->name, range);
    set_value(state, level.origin.loop, level.loop.var);
    kernel.grid.at(d) = extent * width;
    Expr index = d == 0 ? cluster
                        : make_builtin(static_cast<Builtin>(static_cast<int>(Builtin::BlockX) + d),
                                       {0, kMaxGrid.at(d) - 1});
    if (range.max >= kMaxGrid.at(d)) {
      kernel.first_block.at(d) = make_var("first_" + loop.name, range);
      index = kernel.first_block.at(d) + index;
    }
    state.bound.emplace_back(level.loop.var, index);
  }
}

/// The loops that a resident grid walks as one, the last fastest.
struct Walk {
  std::vector<LoopId> loops;
  Expr tiles = 1;
  Range range;
  Expr cluster;   ///< This one's number.
  Expr clusters;  ///< How many there are.
  Origin origin;
};

/// Takes every block loop, so that all tiles are shared out evenly however they are numbered.
Walk take_block_loops(Lowering& state, const Persistence& persistence) {
  Walk walk;
  for (const Level& level : state.block_loops) {
    const LoopId id = level.origin.loop;
    if (is_block(state.loop(id).binding) && id != persistence.loop && !state.loop(id).extent.is(1))
      walk.loops.push_back(id);
  }
  walk.loops.push_back(persistence.loop);
  std::erase_if(state.block_loops,
                [&](const Level& level) { return is_block(state.loop(level.origin.loop).binding); });
  const Loop& loop = state.loop(persistence.loop);
  walk.origin = origin_of({persistence.step, loop.step, loop.bind_step}, persistence.loop);
  return walk;
}

/// Launches as many clusters as fit at once, or as there are `jobs`.
void launch_resident(Lowering& state, Walk& walk, const Expr& jobs_per_tile, std::int64_t most_blocks) {
  for (const LoopId id : walk.loops) walk.tiles = walk.tiles * max(state.loop(id).extent, 1);
  walk.range = counted(state, walk.tiles, walk.origin.steps.front(), kDefaultMaxSize, true);
  Kernel& kernel = state.kernel;
  const std::int64_t most = most_blocks / kernel.cluster;
  kernel.resident_clusters = make_var("resident", {1, most});
  kernel.grid = {min(kernel.resident_clusters, walk.tiles * jobs_per_tile) * kernel.cluster, 1, 1};
  if (jobs_per_tile.is(1)) kernel.walked_tiles = walk.tiles;
  walk.cluster = named("first", number_cluster(state, most));
  walk.clusters =
      named("stride", make_builtin(Builtin::GridX, {kernel.cluster, most * kernel.cluster}) / kernel.cluster);
  walk.tiles = named("tiles", walk.tiles, {1, walk.range.max + 1});
}

void decode(Lowering& state, const Walk& walk, Expr tile) {
  for (const LoopId id : std::views::reverse(walk.loops)) {
    const Loop& loop = state.loop(id);
    const Expr extent = named(loop.name + "_count", max(loop.extent, 1), {1, walk.range.max + 1});
    set_value(state, id,
              named(loop.name, id == walk.loops.front() ? tile : tile % extent, range_below(extent)));
    tile = tile / extent;
  }
}

/// Puts `level` just inside the kernel's top, in place of the first `replaced` loops, and moves their bodies
/// into it.
void insert_walk(Lowering& state, Level level, int replaced) {
  Spine& spine = state.spine;
  for (int i = 0; i <= replaced; ++i) {
    level.before += spine[i].before;
    level.after = spine[i].after + level.after;
  }
  spine.erase(spine.begin(), spine.begin() + replaced + 1);
  spine.insert(spine.begin(), {Level{}, std::move(level)});
  for (View& view : state.views) {
    if (view.scope != Scope::Global) view.level = std::max(view.level - replaced, 0) + 1;
  }
}

void walk_tiles(Lowering& state, const Persistence& persistence) {
  Walk walk = take_block_loops(state, persistence);
  launch_resident(state, walk, 1, kMostResidentBlocks);
  const Var tile = make_var(walk.loops.size() == 1 ? state.loop(persistence.loop).name : "tile", walk.range);
  decode(state, walk, tile);
  insert_walk(state, {{tile, walk.cluster, walk.tiles, walk.clusters}, walk.origin}, 0);
}

/// Whole tiles for all but the last one or two waves, whose iterations are dealt out in equal, unbroken
/// stretches. Blocks that work on whole tiles stay in step along k, and so share their operands in L2.
void stream_tiles(Lowering& state, const Persistence& persistence) {
  Walk walk = take_block_loops(state, persistence);
  int outer_loops = 0;
  while (state.spine[outer_loops + 1].origin.loop != persistence.streamed) {
    walk.loops.push_back(state.spine[++outer_loops].origin.loop);
  }
  const View& sums = state.views[state.accumulators];
  const std::int64_t tile_bytes = sums.shape.count() * std::max(sums.fragment, 1) * state.threads.workers * 4;
  const std::int64_t most_blocks =
      std::clamp(kStreamWorkspaceBytes / (2 * tile_bytes), kFewestStreamBlocks, kMostStreamBlocks);
  const Expr plain_steps = max(state.loop(persistence.streamed).extent, 1);
  launch_resident(state, walk, plain_steps, most_blocks);

  const Expr steps = named("steps", plain_steps);
  const Expr& blocks = walk.clusters;
  const Expr waves = named("whole_waves", max((walk.tiles / blocks) - 1, 0));
  const Expr streamed = named("streamed_tiles", walk.tiles - (waves * blocks), {1, 2 * blocks->range.max});
  const Expr work = streamed * steps;
  const auto start_of = [=](const Expr& block) { return block * work / blocks; };
  const Expr start = named("start", start_of(walk.cluster), {0, work->range.max});
  const Expr last = named("last", start_of(walk.cluster + 1) - 1, {0, work->range.max});
  const Expr pieces = named("pieces", (last / steps) - (start / steps) + 1, {1, 3});

  const Var segment = make_var("segment", range_below(pieces + waves));
  const Expr is_streamed = less(segment, pieces);
  const Expr tile = named(
      "tile",
      select(is_streamed, (start / steps) + segment, streamed + ((segment - pieces) * blocks) + walk.cluster),
      walk.range);
  decode(state, walk, tile);
  insert_walk(state, {{segment, 0, pieces + waves, 1}, walk.origin}, outer_loops);
  For& sum = state.spine[2].loop;
  sum.begin = named("k_begin", select(equal(segment, 0), start % steps, 0));
  sum.end = named("k_end", select(equal(segment + 1, pieces), (last % steps) + 1, steps));

  const auto holder = [=](const char* name, const Expr& iteration) {
    return named(name, min(((iteration + 1) * blocks - 1) / work, blocks - 1), range_below(blocks));
  };
  state.segments = {
      .is_partial = less(sum.end - sum.begin, steps),
      .first_block = holder("first_holder", tile * steps),
      .last_block = holder("last_holder", (tile * steps) + steps - 1),
      .block = walk.cluster,
      .slot_of =
          [=](const Expr& block) { return (block * 2) + select(equal(start_of(block) / steps, tile), 0, 1); },
      .most_blocks = substitute(state.kernel.grid[0], {{state.kernel.resident_clusters, blocks->range.max}})};
  Stmt& output = state.spine[1].after.back();
  output =
      lowering::tile({TileOp::Kind::SumSegments}, state.new_operation({persistence.step, state.output.step}))
          .front();
}

}  // namespace

void schedule_tiles(Lowering& state) {
  const std::optional<Persistence>& persistence = state.nest.persistence;
  if (!persistence) {
    lay_on_grid(state);
  } else if (persistence->streamed == kNoLoop) {
    state.kernel.scheduler = TileScheduler::Persistent;
    walk_tiles(state, *persistence);
  } else {
    state.kernel.scheduler = TileScheduler::StreamK;
    stream_tiles(state, *persistence);
  }
}

}  // namespace tilewright::lowering
