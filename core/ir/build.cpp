#include "ir/build.h"

#include <algorithm>

namespace tilewright::ir {

Body statement(StmtKind kind, Origin origin) { return {make_stmt(std::move(kind), std::move(origin))}; }

Body& operator+=(Body& body, const Body& more) {
  body.insert(body.end(), more.begin(), more.end());
  return body;
}

Body operator+(Body body, const Body& more) {
  body += more;
  return body;
}

Body when(const Expr& condition, Body then, Body otherwise) {
  if (condition.is(1)) return then;
  if (condition.is(0) || (then.empty() && otherwise.empty())) return otherwise;
  return statement(If{condition, std::move(then), std::move(otherwise)});
}

Expr counter(std::string name, std::int64_t count, std::int64_t step) {
  if (count <= step) return 0;
  return make_var(std::move(name), {0, (count - 1) / step * step}, step);
}

Body repeat(std::string name, std::int64_t count, const std::function<Body(const Expr&)>& body,
            std::int64_t step, std::int64_t unroll_up_to) {
  if (count <= 0) return {};
  const Expr var = counter(std::move(name), count, step);
  Body inner = body(var);
  if (var.is(0) || inner.empty()) return inner;
  return statement(
      For{var, 0, count, step, std::move(inner), count / step <= unroll_up_to ? For::kFully : 0});
}

Expr declare(Body& body, std::string name, const Expr& value, Range range) {
  range = {std::max(range.min, value->range.min), std::min(range.max, value->range.max)};
  if (value->op == Op::Const) return value;
  if (range.min == range.max) return range.min;
  if (value->op == Op::Var && value->builtin == Builtin::None && range.max == value->range.max) return value;
  const Var var = make_var(std::move(name), range, value->multiple);
  body += statement(Let{var, value});
  return var;
}

Body substitute(const Body& body, const Substitution& values) {
  return rewrite(body, [&](const Stmt& stmt) -> Body {
    return {rewrite_operands(stmt, [&](const Expr& expr) { return substitute(expr, values); })};
  });
}

Body with_origin(const Body& body, const Origin& origin) {
  return rewrite(body, [&](const Stmt& stmt) -> Body {
    const Origin& own = stmt->origin;
    return own.steps.empty() && own.loop < 0 && own.operation < 0 ? statement(stmt->kind, origin)
                                                                  : Body{stmt};
  });
}

}  // namespace tilewright::ir
