#pragma once

// Short ways to write statements.

#include <functional>
#include <string>

#include "ir/stmt.h"

namespace tilewright::ir {

/// A body of one statement.
Body statement(StmtKind kind, Origin origin = {});

Body& operator+=(Body& body, const Body& more);
Body operator+(Body body, const Body& more);

/// An If, unless the condition is known or there is nothing to do.
Body when(const Expr& condition, Body then, Body otherwise = {});

/// A loop over 0, step, 2 · step, ... below `count`. A loop of one trip is just its body, and one of up to
/// `unroll_up_to` trips is unrolled, so that it may index registers.
Body repeat(std::string name, std::int64_t count, const std::function<Body(const Expr&)>& body,
            std::int64_t step = 1, std::int64_t unroll_up_to = 256);

/// Appends a Let to `body` and returns its variable; a constant or a variable is returned as it is.
Expr declare(Body& body, std::string name, const Expr& value, Range range = {});

/// A variable over 0 to count - 1, or 0 if that is all.
Expr counter(std::string name, std::int64_t count, std::int64_t step = 1);

Body substitute(const Body& body, const Substitution& values);

/// Gives `origin` to the statements that have none.
Body with_origin(const Body& body, const Origin& origin);

}  // namespace tilewright::ir
