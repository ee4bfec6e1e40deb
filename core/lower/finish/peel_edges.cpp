#include <algorithm>
#include <unordered_set>

#include "ir/linear.h"
#include "lower/passes.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

using VarSet = std::unordered_set<const ExprNode*>;

/// Parts a condition into the guards that do not use `var`, and the rest.
void part_guards(const Expr& condition, const Var& var, Expr& invariant, Expr& rest) {
  if (condition->op == Op::And) {
    for (const Expr& operand : condition->operands) part_guards(operand, var, invariant, rest);
    return;
  }
  Expr& side = condition->op == Op::Edge && !uses(condition, var) ? invariant : rest;
  side = logical_and(side, condition);
}

Body lift_guard(const Stmt& stmt) {
  const auto* loop = stmt->as<For>();
  const If* branch = loop != nullptr && loop->body.size() == 1 ? loop->body[0]->as<If>() : nullptr;
  if (branch == nullptr || !branch->otherwise.empty()) return {stmt};
  Expr invariant = boolean(true);
  Expr rest = boolean(true);
  part_guards(branch->condition, loop->var, invariant, rest);
  if (invariant.is(1)) return {stmt};
  For lifted = *loop;
  lifted.body = with_origin(when(rest, branch->then), loop->body[0]->origin);
  return with_origin(when(invariant, statement(std::move(lifted), stmt->origin)), loop->body[0]->origin);
}

/// Adds a region's variables, and tells whether each warp can run it on its own, for a known number of
/// trips.
bool is_plain(const Body& region, VarSet& inner) {
  bool plain = true;
  visit(region, [&](const Stmt& stmt) {
    if (const auto* nested = stmt->as<For>()) {
      inner.insert(nested->var.get());
      plain = plain && nested->end.constant();
    } else if (const auto* let = stmt->as<Let>()) {
      inner.insert(let->var.get());
    } else {
      plain = plain && (stmt->as<If>() != nullptr || stmt->as<Store>() != nullptr ||
                        stmt->as<Move>() != nullptr || stmt->as<ConvertPair>() != nullptr ||
                        stmt->as<AsyncCopy>() != nullptr || stmt->as<StoreMatrix>() != nullptr ||
                        stmt->as<Alloc>() != nullptr || stmt->as<Comment>() != nullptr);
    }
  });
  return plain;
}

/// A condition without inner variables under which `guard` holds for all their values; or false.
Expr holds_throughout(const Expr& guard, const VarSet& inner) {
  const auto count = [&](const Expr& expr, bool inside) {
    int found = 0;
    visit(expr, [&](const Expr& node) {
      found += node->op == Op::Var && inner.contains(node.get()) == inside ? 1 : 0;
    });
    return found;
  };
  if (count(guard, true) == 0) return guard;
  if (guard->op != Op::Less || count(guard->operands[1], true) > 0) return boolean(false);
  const Linear sum(guard->operands[0]);
  Expr most = sum.constant;
  for (const Linear::Term& term : sum.terms) {
    const bool varies = count(term.atom, true) > 0;
    if (varies && count(term.atom, false) > 0) return boolean(false);
    most = most + (varies ? Expr(term.range().max) : term.atom * term.factor);
  }
  return less(most, guard->operands[1]);
}

/// A region without the guards that can be settled before it, and the condition that settles them.
struct Interior {
  Expr condition = boolean(true);
  Body body;
};

Interior interior_of(const Body& region, const VarSet& inner) {
  Interior interior;
  const auto drop_guard = [&](const Expr& node) -> Expr {
    if (node->op == Op::Named) return node;
    if (node->op != Op::Edge) return {};
    const Expr holds = holds_throughout(node->operands[0], inner);
    if (holds.is(0)) return node;
    interior.condition = logical_and(interior.condition, holds);
    return boolean(true);
  };
  interior.body = rewrite(region, [&](const Stmt& guarded) -> Body {
    const Stmt changed =
        rewrite_operands(guarded, [&](const Expr& expr) { return rewrite(expr, drop_guard); });
    const auto* branch = changed->as<If>();
    return branch != nullptr && branch->condition.is(1) ? branch->then : Body{changed};
  });
  return interior;
}

Body either_version(const Interior& interior, const Body& region) {
  if (interior.condition.is(1)) return interior.body;
  return with_origin(
      when(interior.condition, statement(Comment{"interior: no guards"}) + interior.body, region),
      region.front()->origin);
}

bool is_sync(const Stmt& stmt, Sync::Kind kind) {
  return stmt->as<Sync>() != nullptr && stmt->as<Sync>()->kind == kind;
}

Body peel(const Body& body, const VarSet& thread_vars) {
  const auto go_inside = [&](const Stmt& outer) {
    return rewrite_bodies(outer, [&](const Body& nested) { return peel(nested, thread_vars); });
  };
  Body result;
  for (auto next = body.begin(); next != body.end();) {
    // ptxas keeps a batch of wgmma together only if no branch cuts it, so the batch is one region.
    const bool is_batch = is_sync(*next, Sync::Kind::WgmmaFence);
    const auto last =
        is_batch ? std::find_if(next, body.end(),
                                [](const Stmt& stmt) { return is_sync(stmt, Sync::Kind::WgmmaCommit); })
                 : next;
    const Body region(next, last + 1);
    next = last + 1;
    VarSet inner = thread_vars;
    if (is_batch) {
      is_plain(region, inner);
      result += either_version(interior_of(region, inner), region);
    } else if (region.front()->as<For>() != nullptr && is_plain(region, inner)) {
      Interior interior = interior_of(region, inner);
      interior.body = {go_inside(interior.body.front())};
      result += either_version(interior, region);
    } else {
      result.push_back(go_inside(region.front()));
    }
  }
  return result;
}

}  // namespace

Body peel_edges(const Threads& threads, const Body& body) {
  // Guards are bounded over the threads too, so that a block takes one side or the other as a whole.
  VarSet thread_vars;
  for (const Expr& id :
       {threads.thread, threads.block_warp, threads.lane, threads.consumer, threads.warp, threads.producer}) {
    thread_vars.insert(id.get());
  }
  for (const ChainLoop& link : threads.thread_loops) thread_vars.insert(link.loop.var.get());
  return peel(rewrite(body, lift_guard), thread_vars);
}

}  // namespace tilewright::lowering
