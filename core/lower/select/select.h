#pragma once

// The parts of instruction selection: a function for each family of tile operations, and what they share.

#include <functional>

#include "lower/access.h"

namespace tilewright::lowering {

Body select_op(const TileKernel& kernel, const op::Copy& copy);
Body select_op(const TileKernel& kernel, const op::Mma& mma);
Body select_op(const TileKernel& kernel, const op::Promote& promote);
Body select_op(const TileKernel& kernel, const op::ReduceRegisters& reduce);
Body select_op(const TileKernel& kernel, const op::ReduceThreads& reduce);
Body select_op(const TileKernel& kernel, const op::ReduceCluster& reduce);
Body select_op(const TileKernel& kernel, const op::FixUp& fix_up);
Body select_op(const TileKernel& kernel, const op::Store& store);
Body select_op(const TileKernel& kernel, const op::Stage& stage);
Body select_op(const TileKernel& kernel, const op::CountRowTiles& count);

Body select_register_copy(const TileKernel& kernel, const op::Copy& copy);
Body select_scale_copy(const TileKernel& kernel, const op::Copy& copy);
Body select_tma_copy(const TileKernel& kernel, const op::Copy& copy);

/// The elements of a shared tile that one thread copies.
std::int64_t share_of_copy(const TileKernel& kernel, ViewId id);

/// The accumulators that a reduction moves in one access.
int reduction_width(const View& accumulators);

/// The blocks that write into one block's stages; 0 without multicast.
int multicast_writers(const TileKernel& kernel, const CopyPipeline& pipeline);

bool multicasts(const TileKernel& kernel);

/// Initialises the pipeline's mbarriers, if it has any.
Body initialise_mbarriers(const TileKernel& kernel, const CopyPipeline& pipeline);

/// Before the consumers end, TMA must have read the output tile.
Body await_stores(const TileKernel& kernel, const op::Store& store);

// Threads working together (cooperation.cpp).

/// Barrier 0 is the block's; each group of consumers has one for itself and one for its turn.
inline constexpr int kFirstGroupBarrier = 1;
inline constexpr int kFirstTurnBarrier = 3;

/// A barrier for one group of consumers.
Body consumer_barrier(const TileKernel& kernel);
Expr leading_consumer(const TileKernel& kernel);
Expr leading_producer(const TileKernel& kernel);
/// Whether the producer has only TMA to issue.
bool producer_is_one_thread(const TileKernel& kernel);
/// The pipeline that fills a cache.
const CopyPipeline& pipeline_of(const TileKernel& kernel, ViewId id);

struct Team {
  int size = 1;
  Expr member;
  ShareOut share_out = ShareOut::Striped;
};

/// What a member does with one vector: that at `coordinates`, the one of its `round`.
using Share = std::function<Body(const std::vector<Expr>& coordinates, const Expr& round)>;

/// Deals the vectors of a box with those extents out to a team. `width` divides the last extent.
Body share_out(const Team& team, const std::vector<std::int64_t>& extents, int width, const Share& share);

/// The widest power of two up to `wanted` that divides `extent`.
int width_for(std::int64_t wanted, std::int64_t extent);

// A thread's own elements (registers.cpp).

FragmentLayout fragment_layout(const TileKernel& kernel, const View& view);
/// The first row of an instruction that this warp holds.
Expr first_row_of_warp(const TileKernel& kernel);

/// A local view far past the registers lives in memory however its loops are written, so they are not
/// unrolled.
bool may_fit_registers(const View& view);

using PointTask = std::function<Body(const IterationPoint& point)>;

/// Loops over the indices of a local view, the innermost in steps of `step`.
Body for_indices(const TileKernel& kernel, const View& view, const IterationPoint& point, int step,
                 const PointTask& task);

/// The fastest index of a local view that has more than one value, or null.
const TileIndex* innermost_index(const View& view);

/// What to do with neighbouring registers: `point` is a function of `lane`, which runs over them.
using VectorPointTask = std::function<Body(const IterationPoint& point, const Expr& lane)>;

/// Goes through the elements that this thread holds of a local view, up to `width` at a time.
Body for_own_elements(const TileKernel& kernel, const View& view, const IterationPoint& point, int width,
                      const VectorPointTask& task);

}  // namespace tilewright::lowering
