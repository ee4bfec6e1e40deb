#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "ir/expr_printer.h"
#include "tile/kernel.h"

namespace tilewright::lowering {

/// Words single statements for the loop nest.
class Describer : public ir::ExprPrinter {
 public:
  explicit Describer(const TileKernel& kernel) : kernel_(kernel) {}

  std::string header(const ir::For& loop, const ir::Origin& origin);
  /// Of any statement but a loop or a branch; empty for bookkeeping.
  std::string line(const ir::Stmt& stmt);
  /// What the kernel after a split across blocks does for one result.
  std::string final_sum(const ResultFormula& result);

  /// The named values that were spelled since the last call.
  std::vector<Expr> take_mentioned() { return std::exchange(mentioned_, {}); }

 protected:
  std::string named_value(const Expr& value) override;

 private:
  // Each is empty for bookkeeping.
  std::string describe(const op::Declare& declare);
  std::string describe(const op::Clear& clear) const;
  static std::string describe(const op::Detach& /*detach*/) { return {}; }
  std::string describe(const op::Shift& shift) const;
  std::string describe(const op::Copy& copy);
  std::string describe(const op::Mma& mma);
  std::string describe(const op::Promote& promote);
  std::string describe(const op::ReduceRegisters& reduce);
  std::string describe(const op::ReduceThreads& reduce);
  std::string describe(const op::ReduceCluster& reduce);
  static std::string describe(const op::FixUp& fix_up);
  std::string describe(const op::Store& store);
  std::string describe(const op::Stage& stage);
  [[nodiscard]] std::string describe(const op::CountRowTiles& count) const;
  static std::string describe(const op::Start& /*start*/) { return {}; }
  static std::string describe(const op::Finish& /*finish*/) { return {}; }

  std::string element(const View& view, const LoopValues& values, const Expr& slot);
  std::string element(const View& view, const LoopValues& values) { return element(view, values, view.slot); }
  /// An element of one product's accumulators.
  std::string sum_in(View accumulators, int product, const LoopValues& values);
  std::string describe(const op::Mma& mma, int product);
  std::string formula(const Formula& node, const std::function<std::string(int product)>& sum_of,
                      const LoopValues& values);
  /// A formula whose tensors are read from `views`, or else as they are.
  std::string formula_over(const Formula& node, const std::vector<ViewId>& views, const LoopValues& values);
  std::string guarded(const Expr& condition, const std::string& text);
  std::string sum(const std::function<bool(const Loop&)>& is_summed, const std::string& where);
  [[nodiscard]] LoopValues over_indices(const View& view, LoopValues values) const;

  const TileKernel& kernel_;
  std::vector<Expr> mentioned_;
};

}  // namespace tilewright::lowering
