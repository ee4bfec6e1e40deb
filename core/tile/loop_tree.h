#pragma once

#include <span>
#include <vector>

#include "schedule/nest.h"

namespace tilewright::lowering {

/// A value for each LoopId. Those of used-up loops are absent unless a tile is indexed by them.
using LoopValues = std::vector<ir::Expr>;
/// A flag for each LoopId.
using LoopSet = std::vector<bool>;

/// Undoes a nest's splits and fuses: from the values of loops to the indices of axes and their guards.
class LoopTree {
 public:
  explicit LoopTree(const Nest& nest);

  /// Safe to evaluate even in an iteration that overruns a loop.
  [[nodiscard]] ir::Expr value(LoopId loop, const LoopValues& values) const;
  [[nodiscard]] PerAxis<ir::Expr> indices(std::span<const Axis> axes, const LoopValues& values) const;

  /// Whether the indices lie within the tensors' own edges, and a row within its group.
  [[nodiscard]] ir::Expr within_edges(std::span<const Axis> axes, const LoopValues& values) const;

  struct Overrun {
    LoopId loop = kNoLoop;
    ir::Expr avoided;
  };
  /// The split loops whose pieces can count past their end without passing the tensor's edge.
  [[nodiscard]] std::vector<Overrun> overruns(std::span<const Axis> axes, const LoopValues& values) const;
  [[nodiscard]] ir::Expr avoids_overruns(std::span<const Axis> axes, const LoopValues& values) const;
  /// False where a shifted tile overlaps an earlier one.
  [[nodiscard]] ir::Expr avoids_repeats(std::span<const Axis> axes, const LoopValues& values) const;

  /// The pieces of `axis` that vary as the `free` loops do, slowest first. A fused loop that is
  /// wholly free counts as its parts.
  [[nodiscard]] std::vector<LoopId> loops_along(Axis axis, const LoopSet& free) const;

  /// The loops of the final nest that `loop` became.
  [[nodiscard]] std::vector<LoopId> leaves(LoopId loop) const;

 private:
  /// A split loop's value, as the start of a tile and an offset into it.
  struct Position {
    ir::Expr start;
    ir::Expr offset;
    ir::Expr overlap;  ///< How far the tile was shifted back.
  };

  /// In a grouped problem: the row, and where its row tile lies.
  struct GroupedRow {
    ir::Expr row;
    ir::GroupTable::Place tile;
  };
  [[nodiscard]] GroupedRow grouped_row(LoopValues values) const;
  [[nodiscard]] Position position_in(const Split& split, const LoopValues& values) const;
  [[nodiscard]] ir::Expr part_value(const Fuse& fuse, LoopId part, const LoopValues& values) const;
  [[nodiscard]] bool is_exact(const Split& split) const;
  [[nodiscard]] bool may_exceed(LoopId loop, const LoopValues& values) const;
  void find_overruns(LoopId loop, bool leading, const LoopValues& values, LoopSet& seen,
                     std::vector<Overrun>& found) const;
  void find_pieces(LoopId loop, const LoopSet& free, LoopSet& seen, std::vector<LoopId>& found) const;
  void find_leaves(LoopId loop, LoopSet& seen, std::vector<LoopId>& found) const;

  const Nest* nest_;
  std::vector<const Split*> split_of_;
  std::vector<const Fuse*> fuse_of_;
  /// Block and streamed loops run at least once, so that an empty sum still reaches the epilogue.
  bool empty_sum_runs_ = false;
};

/// The values that a loop's variable can take.
ir::Range range_below(const ir::Expr& extent);

}  // namespace tilewright::lowering
