#pragma once

#include <array>
#include <vector>

#include "tile/context.h"
#include "tile/loop_chain.h"

namespace tilewright::lowering {

/// Who runs a kernel. Consumers multiply; a producer warpgroup, if any, comes before them in the block.
struct Threads {
  int consumers = 1;  ///< In one group.
  int groups = 1;     ///< Of consumers, which take alternate tiles.
  int producers = 0;
  std::array<int, 3> block{1, 1, 1};
  int cluster = 1;
  std::vector<Coordinate> coordinates;
  std::vector<Coordinate> cluster_coordinates;

  LoopChain block_loops;   ///< Bound to the grid and the cluster.
  LoopChain thread_loops;  ///< Bound to threads, warps and warpgroups.
  ir::Substitution bound;  ///< The hardware's value for each of their variables.

  Expr thread;      ///< In the block.
  Expr block_warp;  ///< In the block.
  Expr lane;
  Expr rank = 0;
  Body block_ids;  ///< Declares the above.
  Expr group = 0;
  Expr consumer;  ///< In the group.
  Expr warp;      ///< In the group.
  Body consumer_ids;
  Expr producer;
  Body producer_ids;

  [[nodiscard]] int in_block() const { return block[0] * block[1] * block[2]; }
  /// Of one group.
  [[nodiscard]] int warps() const { return (consumers + kWarpSize - 1) / kWarpSize; }
};

/// The multiplying kernel at the tile level. It is a value: a pass takes one, and returns the next.
struct TileKernel : Context {
  explicit TileKernel(const Context& context) : Context(context) {}

  std::vector<View> views;
  std::vector<Var> scalars;  ///< As Workload::scalars.
  std::vector<CopyPipeline> pipelines;
  LoopValues values;  ///< Of the schedule's final loops.
  Threads threads;

  Body declarations;  ///< Of shared tiles, once they are pipelined and so outlive their loops.
  Body opening;       ///< What the whole block does before it takes a tile.
  Expr has_tiles =
      ir::boolean(true);     ///< False in a cluster that was launched for tiles which are not there.
  LoopChain chain;           ///< What the consumers run.
  LoopChain producer_chain;  ///< What the producer runs, if there is one.
  int tile_loop = 0;         ///< The depth of the loop in which a resident grid walks its tiles, or 0.
  int drain_depth = 0;       ///< At the end of the body at this depth, no asynchronous product is in flight.

  [[nodiscard]] const op::Mma& product() const { return *find_op<op::Mma>(chain); }
  /// The left and the right operand of the first product, or of the second.
  [[nodiscard]] std::array<ViewId, 2> operands_of(int index) const;
  /// The first; they differ only in their tensors, formulas and tiles.
  [[nodiscard]] const op::Store& store() const { return *find_op<op::Store>(chain); }
  [[nodiscard]] const View& accumulators() const { return views[store().from]; }
  /// What the product reads of that tensor.
  [[nodiscard]] const View& operand(int tensor) const;
  /// What the epilogue reads of that tensor.
  [[nodiscard]] const View& epilogue_input(int tensor) const;
  /// Whether this kernel may start before the one before it has ended.
  [[nodiscard]] bool starts_early() const;
  /// Whether tensor cores read the view from shared memory themselves, and no thread does.
  [[nodiscard]] bool read_by_descriptor(ViewId id) const;
  /// Whether one batch's fragments are loaded while the batch before multiplies. No branch may then stand
  /// between batches, or ptxas would wait after every instruction.
  [[nodiscard]] bool fragments_take_turns() const {
    return multiplies_asynchronously() && operand(row_operand()).scope == Scope::Local &&
           drain_depth < operand(row_operand()).depth;
  }
  /// Whether a loop may run the body at that depth more than once.
  [[nodiscard]] bool repeats(int depth) const;
  /// The outermost loop all of whose iterations a consumer group runs.
  [[nodiscard]] int first_whole_loop() const { return (threads.groups > 1 ? tile_loop : 0) + 1; }
  /// The value of an expression in the sizes and strides, at their samples, and with the most row tiles.
  [[nodiscard]] std::int64_t at_sample(const Expr& expr) const;
  /// The loops' values in the iteration that a copy works for.
  [[nodiscard]] IterationPoint point_of(const op::Copy& copy) const;

  ViewId add(View view);
  /// The origin of a new operation, from the steps among `steps` that exist.
  ir::Origin new_operation(const std::vector<int>& steps);

 private:
  int operations_ = 0;
};

/// A tensor's own indices for those values of the loops: along an axis with blocks, that of the block.
PerAxis<Expr> element_indices(const Context& context, const View& tensor, const LoopValues& values);
/// Its elements along an axis. Interleaved ones count in whole pieces.
Expr extent_of(const Context& context, const View& tensor, Axis axis);

}  // namespace tilewright::lowering
