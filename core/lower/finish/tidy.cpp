#include "lower/finish/tidy.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// Named values, and the variables that hold them.
using Names = std::vector<std::pair<Expr, Var>>;

const Var* find_name(const Names& names, const Expr& value) {
  const auto found = std::ranges::find_if(names, [&](const auto& name) { return same(name.first, value); });
  return found != names.end() ? &found->second : nullptr;
}

Expr with_names(const Expr& expr, const Names& names) {
  return rewrite(expr,
                 [&](const Expr& node) { return node->op == Op::Named ? *find_name(names, node) : Expr(); });
}

const Var* declared_by(const Stmt& stmt) {
  if (const auto* loop = stmt->as<For>()) return &loop->var;
  if (const auto* let = stmt->as<Let>()) return &let->var;
  const auto* increment = stmt->as<AtomicIncrement>();
  return increment != nullptr ? &increment->result : nullptr;
}

/// Declares the values in `stmt` that need none of its own variables.
Body declare_names(const Stmt& stmt, Names& names) {
  std::vector<Var> inner;
  std::vector<Expr> wanted;
  const std::function<void(const Expr&)> collect = [&](const Expr& expr) {
    const bool is_named = expr->op == Op::Named;
    if (is_named && (find_name(names, expr) != nullptr ||
                     std::ranges::any_of(wanted, [&](const Expr& x) { return same(x, expr); })))
      return;
    for (const Expr& operand : expr->operands) collect(operand);
    if (is_named) wanted.push_back(expr);
  };
  visit({stmt}, [&](const Stmt& part) {
    if (const Var* var = declared_by(part)) inner.push_back(*var);
    visit_operands(part, collect);
  });
  Body body;
  for (const Expr& value : wanted) {
    if (std::ranges::any_of(inner, [&](const Var& var) { return uses(value, var); })) continue;
    const Var var = make_var(value->name, value->range, value->multiple);
    body += statement(Let{var, with_names(value->operands[0], names)}, {stmt->origin.steps});
    names.emplace_back(value, var);
  }
  return body;
}

/// A name stands for one value, so a value that reads a variable which changes can have none.
Body without_changing_names(const Body& body) {
  std::vector<Var> changing;
  visit(body, [&](const Stmt& stmt) {
    if (const auto* let = stmt->as<Let>(); let != nullptr && let->assignable) changing.push_back(let->var);
  });
  const std::function<Expr(const Expr&)> spelled_out = [&](const Expr& expr) {
    return rewrite(expr, [&](const Expr& node) {
      const bool changes = node->op == Op::Named &&
                           std::ranges::any_of(changing, [&](const Var& var) { return uses(node, var); });
      return changes ? spelled_out(node->operands[0]) : Expr();
    });
  };
  return changing.empty()
             ? body
             : rewrite(body, [&](const Stmt& stmt) { return Body{rewrite_operands(stmt, spelled_out)}; });
}

Body name_values(const Body& body, Names names) {
  Body result;
  for (const Stmt& stmt : body) {
    // A comment stays with what it describes.
    const bool commented = !result.empty() && result.back()->as<Comment>() != nullptr && result.size() > 1;
    const Body declarations = declare_names(stmt, names);
    result.insert(result.end() - (commented ? 1 : 0), declarations.begin(), declarations.end());
    const Stmt own = rewrite_operands(stmt, [&](const Expr& expr) { return with_names(expr, names); });
    result.push_back(rewrite_bodies(own, [&](const Body& inner) { return name_values(inner, names); }));
  }
  return result;
}

Expr unmarked(const Expr& expr, const Substitution& known) {
  return rewrite(expr, [&](const Expr& node) -> Expr {
    if (node->op == Op::Edge) return unmarked(node->operands[0], known);
    return node->op == Op::Var && !known.empty() ? substitute(node, known) : Expr();
  });
}

/// `known` holds the variables that turned out to be constants.
Body fold(const Body& body, Substitution known) {
  Body result;
  for (const Stmt& original : body) {
    const Stmt stmt = rewrite_operands(original, [&](const Expr& expr) { return unmarked(expr, known); });
    const auto* let = stmt->as<Let>();
    const auto* loop = stmt->as<For>();
    const auto* branch = stmt->as<If>();
    if (let != nullptr && !let->assignable && let->value.constant()) {
      known.emplace_back(let->var, let->value);
    } else if (loop != nullptr && less(loop->begin, loop->end).is(0)) {
      continue;
    } else if (loop != nullptr && less(loop->begin, loop->end).is(1) &&
               less(loop->begin + loop->step, loop->end).is(0)) {
      result += fold(statement(Let{loop->var, loop->begin}, stmt->origin) + loop->body, known);
    } else if (branch != nullptr && branch->condition.constant()) {
      result += fold(branch->condition.is(1) ? branch->then : branch->otherwise, known);
    } else if (const auto* move = stmt->as<Move>(); move != nullptr && move->valid.is(1)) {
      result += statement(Move{move->to, move->from, move->count, {}, move->coherent}, stmt->origin);
    } else if (const auto* copy = stmt->as<AsyncCopy>(); copy != nullptr && copy->valid.is(1)) {
      result += statement(AsyncCopy{copy->to, copy->from, copy->count}, stmt->origin);
    } else {
      result.push_back(rewrite_bodies(stmt, [&](const Body& inner) { return fold(inner, known); }));
    }
  }
  return result;
}

bool does_nothing(const Body& body) {
  return std::ranges::all_of(body, [](const Stmt& stmt) { return stmt->as<Comment>() != nullptr; });
}

/// Goes backwards, so that `used` holds what later statements need.
Body prune(const Body& body, std::unordered_set<const void*>& used) {
  Body result;
  for (const Stmt& original : std::views::reverse(body)) {
    const Stmt stmt = rewrite_bodies(original, [&](const Body& inner) { return prune(inner, used); });
    if (const auto* let = stmt->as<Let>(); let != nullptr && used.erase(let->var.get()) == 0) continue;
    if (const auto* alloc = stmt->as<Alloc>(); alloc != nullptr && used.erase(alloc->buffer.get()) == 0)
      continue;
    if (const auto* loop = stmt->as<For>(); loop != nullptr && does_nothing(loop->body)) continue;
    if (const auto* branch = stmt->as<If>();
        branch != nullptr && does_nothing(branch->then) && does_nothing(branch->otherwise))
      continue;
    if (const auto* assign = stmt->as<Assign>()) used.insert(assign->var.get());
    if (const auto* pin = stmt->as<PinRegisters>()) used.insert(pin->buffer.get());
    visit_refs(stmt, [&](const Ref& ref) { used.insert(ref.buffer.get()); });
    visit_operands(stmt, [&](const Expr& expr) {
      visit(expr, [&](const Expr& node) {
        if (node->op == Op::Var) used.insert(node.get());
        if (node->buffer) used.insert(node->buffer.get());
      });
    });
    result.push_back(stmt);
  }
  std::ranges::reverse(result);
  return result;
}

}  // namespace

Body name_values(const Body& body) { return name_values(without_changing_names(body), {}); }

Body tidy(const Body& body) {
  std::unordered_set<const void*> used;
  return prune(fold(body, {}), used);
}

}  // namespace tilewright::lowering
