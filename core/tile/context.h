#pragma once

#include <string>
#include <vector>

#include "ir/operands.h"
#include "ir/origin.h"
#include "schedule/schedule.h"
#include "target/mma.h"
#include "tile/loop_tree.h"

namespace tilewright::lowering {

/// A schedule and its target, and what follows from them alone. No pass can change it.
class Context {
 public:
  /// Both must outlive it.
  Context(const Schedule& schedule, const Target& target)
      : schedule_(&schedule),
        target_(&target),
        tree_(schedule.nest),
        product_plan_(plan_product(schedule.workload)) {}

  [[nodiscard]] const Schedule& schedule() const { return *schedule_; }
  [[nodiscard]] const Workload& workload() const { return schedule_->workload; }
  [[nodiscard]] const Nest& nest() const { return schedule_->nest; }
  [[nodiscard]] const Target& target() const { return *target_; }
  [[nodiscard]] const LoopTree& tree() const { return tree_; }
  [[nodiscard]] const ProductPlan& product_plan() const { return product_plan_; }
  [[nodiscard]] const Loop& loop(LoopId id) const { return nest().loops[id]; }

  [[nodiscard]] bool tensorized() const { return nest().tensorization.has_value(); }
  /// The tensorize step; there must be one.
  [[nodiscard]] const Tensorization& instruction() const;
  [[nodiscard]] const MmaAtom& atom() const { return *instruction().atom; }
  [[nodiscard]] bool in_instruction(LoopId id) const;
  /// The threads that make one product together.
  [[nodiscard]] int product_threads() const { return tensorized() ? atom().threads : 1; }
  [[nodiscard]] bool multiplies_asynchronously() const { return tensorized() && atom().is_asynchronous; }
  /// The tensors that the instruction's rows and its columns run along.
  [[nodiscard]] int row_operand() const;
  [[nodiscard]] int column_operand() const { return workload().product.other_than(row_operand()); }

  /// Whether the tensor is that operand, or its twin.
  [[nodiscard]] bool along_rows(int tensor) const { return workload().role_of(tensor) == row_operand(); }
  [[nodiscard]] bool along_columns(int tensor) const {
    return workload().role_of(tensor) == column_operand();
  }

  [[nodiscard]] bool touches(LoopId id, int tensor) const;
  [[nodiscard]] const Pipeline* pipeline_at(LoopId id) const;
  /// The first specialize step, or -1.
  [[nodiscard]] int specialize_step() const;
  [[nodiscard]] bool overlaps_launch() const { return nest().overlap_launch_step >= 0 && target().has_tma; }
  /// Whether the first kernel may start before an earlier call has ended, and the next before the last has.
  [[nodiscard]] bool overlaps_other_calls() const { return overlaps_launch() && nest().overlaps_other_calls; }

  [[nodiscard]] Span span_of(int step) const { return step >= 0 ? schedule_->steps[step].span : Span{}; }
  [[noreturn]] void refuse(int step, std::string message) const {
    throw Refusal(span_of(step), std::move(message));
  }

 private:
  const Schedule* schedule_;
  const Target* target_;
  LoopTree tree_;
  ProductPlan product_plan_;
};

/// The steps among `steps` that exist, each once.
ir::Origin origin_of(const std::vector<int>& steps, LoopId loop = kNoLoop);

}  // namespace tilewright::lowering
