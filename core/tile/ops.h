#pragma once

// The tile level of the IR: operations on whole views. Each names its operands. Members under the name of a
// pass are that pass's to fill in; instruction selection only reads them.

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "ir/build.h"
#include "tile/view.h"

namespace tilewright::lowering {

using ir::Body;

namespace op {

struct Declare {
  ViewId view;
};

struct Clear {
  ViewId view;
};

/// Copies accumulators to new registers. A vector store would tie each to a register of fixed parity, and so
/// to a bank, in the main loop too; there, one FFMA in five would then wait for two operands of one bank.
struct Detach {
  ViewId view;
};

/// Moves each stage of a register cache down by one.
struct Shift {
  ViewId view;
};

struct Copy {
  enum class Part : std::uint8_t {
    Whole,
    Fetch,     ///< The first half: into View::staging.
    Deposit,   ///< The second half.
    Prefetch,  ///< Only as far as L2.
  };

  ViewId to;
  ViewId from;
  Part part = Part::Whole;
  Expr slot = 0;           ///< The stage that it fills.
  ir::Substitution ahead;  ///< The later iteration that it works for.
  Expr box;                ///< If present, TMA moves only the box of this number, if there is one.
};

/// d += lhs · rhs, by one instruction; without an atom, by one thread's multiply-add.
struct Mma {
  const MmaAtom* atom;
  ViewId d;
  ViewId lhs;
  ViewId rhs;
  Expr accumulate;        ///< If present and false, d is overwritten.
  ViewId twin = kNoView;  ///< A second product, into the same `d`, has this in the place of one operand.
  // join_products
  bool is_joined = false;  ///< One instruction of twice the columns makes both.
};

/// to += from, where `from` holds what tensor cores have added with fewer bits, or within one block of a
/// scale.
struct Promote {
  ViewId to;
  ViewId from;
  std::optional<Formula> scale;  ///< Multiplies `from`.
  std::vector<ViewId> scales;    ///< The registers that hold its tensors.
  int product = 0;
};

/// Shared memory through which accumulators pass, `span` of each thread's a round.
struct Scratch {
  ir::Ref start;
  std::int64_t span = 1;
};

/// Adds up a thread's own partial sums.
struct ReduceRegisters {
  ViewId view;
};

struct ReduceThreads {
  ViewId view;
  // plan_reductions
  std::vector<Coordinate> by_shuffle;
  std::vector<Coordinate> through_shared;
  Expr owns;  ///< Whether a thread ends up with the total.
  // allocate_shared
  Scratch scratch;
  // place_barriers
  bool barrier_first = false;
};

/// Each thread sends its partial sums to the block that owns them, which adds them in a fixed order.
struct ReduceCluster {
  ViewId view;
  // plan_reductions
  std::vector<Coordinate> blocks;
  Expr holds;   ///< Whether a thread has its block's partial sums.
  Expr holder;  ///< Its number among those that have.
  int holders = 1;
  int run = 1;  ///< Runs of this many holders are dealt out to `blocks` in turn.
  Expr owner;   ///< Which of `blocks` ends up with this thread's totals.
  Expr owns;    ///< Whether that is this block.
  // allocate_shared
  Scratch scratch;
  ir::Buffer mbarriers;  ///< For each consumer group: two that say the scratches are free, and one that its
                         ///< own is full.
  Var round;             ///< Counts the rounds, modulo 4.

  static constexpr int kMbarriers = 3;
};

/// Stream-K's fix-up: the clusters leave their parts of a tile in the workspace, and the last to come adds
/// them.
struct FixUp {
  ViewId view;
  Expr is_partial;
  Expr first_cluster;  ///< Those that hold parts of this tile.
  Expr last_cluster;
  Expr cluster;
  std::function<Expr(const Expr& cluster)> slot_of;  ///< Where that one leaves its part.
  ir::Buffer parts;
  ir::Buffer arrivals;  ///< Counts the parts that each tile has so far.
  Var finishes;         ///< Declared by this: 1 if the block now has the whole sums.
  // allocate_shared
  ir::Buffer is_last;  ///< Two flags for each consumer group.
};

/// The shared tile through which results leave, a piece at a time. Under tensorize each warp has its own.
struct OutputTile {
  // lay_out_output
  Shape shape;
  IterationPoint corner;
  bool by_matrices = false;  ///< An instruction's results lie together, in matrices of 8 × 8.
  bool transposed = false;   ///< The instruction's rows run along the result's contiguous axis.
  std::int64_t rows = 1;     ///< Of a piece.
  std::int64_t columns = 1;
  Geometry geometry;
  int map = 0;
  // allocate_shared
  int buffers = 1;
  ir::Ref start;
  // place_barriers
  bool barrier_first = false;

  [[nodiscard]] std::int64_t pieces() const { return shape.count() / (rows * columns); }
};

/// to = formula(from). There is one for each result.
struct Store {
  ViewId to;
  ViewId from;
  Formula formula;
  Output how;
  Expr condition = ir::boolean(true);  ///< The same in all of a consumer group's threads.
  // plan_reductions: whether the accumulators hold the whole sums.
  Expr thread_owns = ir::boolean(true);
  Expr block_owns = ir::boolean(true);
  std::optional<OutputTile> tile;
};

/// A step in the protocol of TileKernel::pipelines[pipeline].
struct Stage {
  enum class Action : std::uint8_t {
    OpenForWriting,
    OpenForReading,
    Acquire,  ///< A writer waits for a free stage.
    Commit,
    AdvanceWriter,
    Drain,    ///< A writer waits until every stage is free.
    Wait,     ///< A reader waits for a full stage.
    Release,  ///< Of the stage `count` back.
    AdvanceReader,
    Skip,  ///< A reader passes over `count` stages.
  };

  Action action;
  int pipeline;
  Expr count = 0;
  Expr is_due = ir::boolean(true);  ///< Of a release that must not branch: whether the warp arrives.
};

/// The block fills its table of groups, and declares the number of row tiles.
struct CountRowTiles {};

enum class Role : std::uint8_t { Block, Consumers, Producer };

struct Start {
  Role role;
};

struct Finish {
  Role role;
};

using Any = std::variant<Declare, Clear, Detach, Shift, Copy, Mma, Promote, ReduceRegisters, ReduceThreads,
                         ReduceCluster, FixUp, Store, Stage, CountRowTiles, Start, Finish>;

}  // namespace op
}  // namespace tilewright::lowering

struct tilewright::ir::TileOp {
  lowering::op::Any kind;
};

namespace tilewright::lowering {

/// A body of one operation.
Body tile(op::Any operation, ir::Origin origin);

/// The operation, if the statement is one.
const op::Any* as_tile(const ir::Stmt& stmt);

template <typename Op>
const Op* as_op(const ir::Stmt& stmt) {
  return std::get_if<Op>(as_tile(stmt));
}

}  // namespace tilewright::lowering
