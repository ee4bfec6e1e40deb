#pragma once

#include <functional>
#include <span>

#include "tile/kernel.h"

namespace tilewright::lowering {

/// A position that runs ahead of some nested loops, through their iterations in order. For one plain loop it
/// is an offset from the loop's variable; otherwise it is an odometer with a variable for each loop.
class Lookahead {
 public:
  using Work = std::function<Body(const ir::Substitution& ahead)>;

  explicit Lookahead(std::span<const ChainLoop> loops);

  /// Goes before the outermost of the loops.
  [[nodiscard]] Body start() const;

  /// Before the loops: does `work` for their iteration number `index`, if there is one, and moves on.
  [[nodiscard]] Body early(const Expr& index, const Work& work) const;

  /// In the innermost loop: does `work` for the iteration `distance` later, if there is one. The calls that
  /// move on must come in the iterations' order.
  [[nodiscard]] Body later(int distance, const Work& work, bool move_on = true) const;

  /// After the innermost loop: does `work` for the next iteration of an outer one, and moves on.
  [[nodiscard]] Body beyond(const Work& work) const;

 private:
  [[nodiscard]] Body at(const Expr& position, const Work& work, bool move_on) const;
  [[nodiscard]] Expr on_odometer(const Expr& bound) const;
  [[nodiscard]] Body advance(std::size_t digit) const;

  std::vector<ir::For> loops_;
  ir::Substitution settled_;   ///< The loops that run once, and need no digit.
  ir::Substitution odometer_;  ///< Empty for one plain loop.
};

/// `body`, made to work for the iteration in which `var` is `value`.
Body for_iteration(const Body& body, const Var& var, const Expr& value);

}  // namespace tilewright::lowering
