#pragma once

// A schedule has one nest, so a kernel's loops form one chain, with operations before and after each.

#include <vector>

#include "tile/ops.h"

namespace tilewright::lowering {

/// One loop, with what stands before and after the next loop in its body.
struct ChainLoop {
  ir::For loop;  ///< Without a body. The kernel's top, and the innermost body, have no variable either.
  ir::Origin origin;
  Body before;
  Body after;
};

/// Indexed by depth, from the kernel's top at 0.
using LoopChain = std::vector<ChainLoop>;

/// The depth of the schedule's loop, or -1 if it is not in the chain.
int depth_of(const LoopChain& chain, LoopId loop);

/// The body at that depth, with all the loops inside it.
Body assemble(const LoopChain& chain, std::size_t depth = 0);

/// `body` within those loops.
Body inside(const LoopChain& loops, Body body);

/// The statement of the chain's first operation of that type, or null. It does not look into branches.
template <typename Op, typename Chain>
auto* find_statement(Chain& chain) {
  for (auto& link : chain) {
    for (auto* body : {&link.before, &link.after}) {
      for (auto& stmt : *body) {
        if (as_op<Op>(stmt) != nullptr) return &stmt;
      }
    }
  }
  return decltype(&chain.front().before.front())();
}

template <typename Op>
const Op* find_op(const LoopChain& chain) {
  const ir::Stmt* stmt = find_statement<Op>(chain);
  return stmt != nullptr ? as_op<Op>(*stmt) : nullptr;
}

/// Replaces each operation of that type with a copy that `edit(Op&, const Origin&)` has changed.
template <typename Op, typename Edit>
void edit_op(LoopChain& chain, const Edit& edit) {
  for (ChainLoop& link : chain) {
    for (Body* body : {&link.before, &link.after}) {
      for (ir::Stmt& stmt : *body) {
        if (as_op<Op>(stmt) == nullptr) continue;
        Op changed = *as_op<Op>(stmt);
        edit(changed, stmt->origin);
        stmt = tile(std::move(changed), stmt->origin).front();
      }
    }
  }
}

}  // namespace tilewright::lowering
