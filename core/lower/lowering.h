#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.h"
#include "lower/tile.h"
#include "schedule/schedule.h"

namespace tilewright::lowering {

using ir::Body;
using ir::Expr;
using ir::Scope;
using ir::Var;

/// A bound loop as a digit of a thread's number, or of a block's rank.
struct Place {
  LoopId loop = kNoLoop;
  int stride = 1;
  int extent = 1;
};

/// Who runs the kernel. Workers compute; a producer warpgroup, if any, comes before them in the block.
struct Threads {
  int workers = 1;  ///< In one set.
  int sets = 1;
  int producers = 0;
  std::vector<Place> places;
  std::vector<Place> cluster_places;

  Expr thread;      ///< In the block.
  Expr block_warp;  ///< In the block.
  Expr lane;
  Expr rank = 0;
  Body block_ids;  ///< Declares the above.
  Expr set = 0;
  Expr worker;  ///< In the set.
  Expr warp;    ///< In the set.
  Body worker_ids;
  Expr producer;
  Body producer_ids;

  [[nodiscard]] int warps() const { return (workers + kWarpSize - 1) / kWarpSize; }
};

inline constexpr std::int64_t kMostStreamBlocks = 4096;

/// How stream-K has cut the work, as expressions that hold inside the loop over a block's segments.
struct Segments {
  Expr is_partial;
  Expr first_block;  ///< The clusters that hold parts of this segment's tile.
  Expr last_block;
  Expr block;
  std::function<Expr(const Expr& block)> slot_of;  ///< Where that cluster leaves its part of this tile.
  Expr most_blocks;                                ///< From the sizes alone.
};

/// Shared buffers of different phases are never live together, unless a loop takes the kernel through them
/// again.
enum class Phase : std::uint8_t { Caches, ThreadSum, ClusterSum, Output, Always };

struct SharedBuffer {
  ir::Buffer buffer;
  Phase phase = Phase::Caches;
  ir::Origin origin;
};

/// What the passes work on.
struct Lowering {
  Lowering(const Schedule& given, const Target& chosen);

  const Schedule& schedule;
  const Nest& nest;
  const Target& target;
  LoopTree tree;
  Diagnostics warnings;
  Diagnostics errors;  ///< Those past which lowering goes on, to find the rest.

  ir::Plan plan;
  std::vector<ir::Kernel> kernels_before;
  ir::Kernel kernel;  ///< The one that multiplies. Its body is the spine until the roles are split.
  std::vector<ir::Kernel> kernels_after;

  std::vector<View> views;                             ///< The workload's tensors come first.
  std::array<ViewId, 2> operands{kTensorA, kTensorB};  ///< What the product reads.
  ViewId accumulators = kNoView;
  ViewId result = kTensorC;
  Formula formula;  ///< Applied on the way to `result`.
  Output output;

  LoopValues values;  ///< Of the final nest's loops.
  Spine spine;
  Spine producer_spine;
  Body shared_tiles;       ///< Their declarations, once they have left the spine.
  Spine block_loops;       ///< Bound to the grid and the cluster.
  Spine thread_loops;      ///< Bound to threads, warps and warpgroups.
  ir::Substitution bound;  ///< The hardware's value for each of their variables.
  Threads threads;
  std::optional<Segments> segments;
  ir::Buffer arrivals;  ///< Stream-K counts here the parts that a tile has so far.
  std::vector<Ring> rings;
  std::vector<SharedBuffer> shared;
  std::optional<std::int64_t> most_scratch_bytes;  ///< For the partial sums of threads, and for a cluster's.

  Expr thread_owns = ir::boolean(true);  ///< Whether a thread's accumulators hold the full sums.
  Expr block_owns = ir::boolean(true);
  Body worker_start;  ///< What instruction selection wants done once, round the workers' loops.
  Body worker_end;
  std::vector<std::pair<ir::Buffer, int>> mbarriers;  ///< With the arrivals that each expects.
  bool signals_cluster = false;                       ///< Whether blocks arrive at each other's mbarriers.
  int operations = 0;

  [[nodiscard]] const Loop& loop(LoopId id) const { return nest.loops[id]; }
  [[nodiscard]] bool tensorized() const { return nest.tensorization.has_value(); }
  [[nodiscard]] bool uses_wgmma() const;
  /// The tensorize step; there must be one.
  [[nodiscard]] const Tensorization& instruction() const;
  [[nodiscard]] bool in_instruction(LoopId id) const;
  /// kTensorA or kTensorB: the operand that the instruction's rows run along.
  [[nodiscard]] int row_operand() const;
  [[nodiscard]] bool touches(LoopId id, int tensor) const;
  [[nodiscard]] const Pipeline* pipeline_at(LoopId id) const;
  /// The first specialize step, or -1.
  [[nodiscard]] int specialize_step() const;
  /// Whether wgmma reads the view from shared memory.
  [[nodiscard]] bool read_by_wgmma(ViewId id) const;
  /// Whether a loop may run the body of that level of the spine more than once.
  [[nodiscard]] bool repeats(int level) const;
  /// The value of an expression in the sizes and strides, at their samples.
  [[nodiscard]] std::int64_t at_sample(const Expr& expr) const;

  /// A new tile-level operation, from the steps among `steps` that exist.
  ir::Origin new_operation(const std::vector<int>& steps);
  ViewId add(View view);
  ir::Buffer add_shared(ir::BufferNode node, Phase phase, const ir::Origin& origin);
  ir::Buffer add_scratch(std::string name, DataType element, const Expr& count);

  [[nodiscard]] Span span_of(int step) const { return step >= 0 ? schedule.steps[step].span : Span{}; }
  [[noreturn]] void refuse(int step, std::string message) const {
    throw Refusal(span_of(step), std::move(message));
  }
  void object(int step, std::string message) { errors.push_back({span_of(step), std::move(message)}); }
  void warn(int step, std::string message) {
    warnings.push_back({span_of(step), std::move(message), Severity::Warning});
  }
};

/// The steps among `steps` that exist, each once.
ir::Origin origin_of(const std::vector<int>& steps, LoopId loop = kNoLoop);

}  // namespace tilewright::lowering
