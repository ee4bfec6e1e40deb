#pragma once

// A tile scheduler gives each block loop its values, from the hardware's indices or from a loop of its own,
// and says what grid to launch.

#include <vector>

#include "lower/passes.h"

namespace tilewright::lowering {

/// `launch` comes with the block's and the cluster's size.
using Scheduler = Scheduled (*)(TileKernel kernel, ir::Kernel launch, ir::Plan& plan);

Scheduled lay_on_grid(TileKernel kernel, ir::Kernel launch, ir::Plan& plan);
Scheduled walk_tiles(TileKernel kernel, ir::Kernel launch, ir::Plan& plan);
Scheduled stream_tiles(TileKernel kernel, ir::Kernel launch, ir::Plan& plan);
/// Lets one of those three share out the tiles of a grouped problem.
Scheduled walk_groups(TileKernel kernel, ir::Kernel launch, ir::Plan& plan);

/// The one of the three that the schedule asks for.
Scheduler scheduler_of_tiles(const Nest& nest);

// What they share.

/// For a grid that may be larger than needed: the clusters whose `number` reaches `count` do nothing. Returns
/// the number, kept below that.
Expr idle_from(TileKernel& kernel, const Expr& count, const Expr& number);

/// The range of a count of blocks or tiles. Unless the sample needs more and `may_exceed`, the launcher is to
/// refuse a count over the limit.
ir::Range counted(const TileKernel& kernel, const Expr& count, int step, std::int64_t limit, bool may_exceed,
                  ir::Plan& plan);

/// Gives a loop another value, everywhere.
void set_value(TileKernel& kernel, LoopId id, const Expr& value);

/// Declares the block's rank, and returns the number of its cluster along x.
Expr number_cluster(Threads& threads, std::int64_t most_clusters);

/// The loops that a resident grid walks as one, the last fastest.
class TileWalk {
 public:
  /// Takes every block loop, so that all tiles are shared out evenly however they are numbered, and the
  /// chain's loops down to that depth.
  TileWalk(TileKernel& kernel, int last_serial_loop);

  /// Launches as many clusters as fit at once, or as there are jobs.
  void launch_resident(ir::Kernel& launch, const Expr& jobs_per_tile, std::int64_t most_blocks,
                       ir::Plan& plan);

  /// Puts the kernel's body into `loop`, each iteration of which works on `tile`.
  void enter(ir::For loop, Expr tile);

  std::vector<LoopId> loops;
  Expr tiles = 1;
  ir::Range range;
  Expr cluster;   ///< This one's number.
  Expr clusters;  ///< How many there are.

 private:
  TileKernel& kernel_;
  int last_serial_loop_;
  ir::Origin origin_;
};

}  // namespace tilewright::lowering
