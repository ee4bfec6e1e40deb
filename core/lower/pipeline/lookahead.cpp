#include "lower/pipeline/lookahead.h"

#include <algorithm>

#include "ir/node.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// A variable with a loop's own range, so that all that was simplified for the loop holds for it too.
Var stand_in(const Var& var, const char* suffix) { return make_var(var->name + suffix, var->range); }

}  // namespace

Lookahead::Lookahead(std::span<const ChainLoop> loops) {
  for (const ChainLoop& link : loops) {
    const For& loop = link.loop;
    const bool runs_once = loop.begin.is(0) && loop.end.is(1);
    if (runs_once && &link != &loops.back()) {
      settled_.emplace_back(loop.var, 0);
    } else {
      loops_.push_back(loop);
    }
  }
  if (loops_.size() == 1 && loops_[0].step.is(1)) return;
  for (const For& loop : loops_) {
    const std::int64_t most =
        std::max(loop.begin->range.max, saturating_add(loop.var->range.max, loop.step->range.max));
    odometer_.emplace_back(loop.var, make_var("next_" + loop.var->name, {0, most}));
  }
}

Expr Lookahead::on_odometer(const Expr& bound) const {
  // A name stands for one value, and the odometer's variables change.
  return rewrite(bound, [&](const Expr& node) -> Expr {
    const bool changes =
        std::ranges::any_of(odometer_, [&](const auto& digit) { return uses(node, digit.first); });
    if (!changes) return node;
    if (node->op == Op::Named) return on_odometer(node->operands[0]);
    return node->op == Op::Var ? substitute(node, odometer_) : Expr();
  });
}

Body Lookahead::start() const {
  Body body;
  for (std::size_t i = 0; i < odometer_.size(); ++i) {
    body +=
        statement(Let{.var = odometer_[i].second, .value = on_odometer(loops_[i].begin), .assignable = true});
  }
  return body;
}

Body Lookahead::advance(std::size_t digit) const {
  const For& loop = loops_[digit];
  const Var& var = odometer_[digit].second;
  Body step = statement(Assign{var, var + loop.step});
  if (digit == 0) return step;
  return step + when(negate(less(var, on_odometer(loop.end))),
                     advance(digit - 1) + statement(Assign{var, on_odometer(loop.begin)}));
}

Body Lookahead::at(const Expr& position, const Work& work, bool move_on) const {
  Expr exists = boolean(true);
  Body body;
  Substitution ahead = settled_;
  for (std::size_t i = 0; i < loops_.size(); ++i) {
    const For& loop = loops_[i];
    const Expr value = odometer_.empty() ? position : odometer_[i].second;
    // An inner digit is always in range, unless its loop is empty.
    if (i == 0) exists = less(value, loop.end);
    if (i > 0 && loop.begin.is(0)) exists = logical_and(exists, less(0, loop.end));
    ahead.emplace_back(loop.var, stand_in(loop.var, "_ahead"));
    body += statement(Let{ahead.back().second, value});
  }
  body += work(ahead);
  if (move_on && !odometer_.empty()) body += advance(loops_.size() - 1);
  return when(exists, body);
}

Body Lookahead::early(const Expr& index, const Work& work) const {
  return at(loops_.back().begin + index, work, true);
}

Body Lookahead::later(int distance, const Work& work, bool move_on) const {
  return at(loops_.back().var + distance, work, move_on);
}

Body Lookahead::beyond(const Work& work) const { return odometer_.empty() ? Body{} : at({}, work, true); }

Body for_iteration(const Body& body, const Var& var, const Expr& value) {
  const Substitution shift{{var, stand_in(var, "_read")}};
  return statement(Let{shift[0].second, value}) +
         rewrite(substitute(body, shift), [&](const Stmt& stmt) -> Body {
           const auto* copy = as_op<op::Copy>(stmt);
           if (copy == nullptr) return {stmt};
           op::Copy shifted = *copy;
           shifted.ahead.push_back(shift[0]);
           return tile(std::move(shifted), stmt->origin);
         });
}

}  // namespace tilewright::lowering
