#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/instruction.h"
#include "ir/origin.h"

namespace tilewright::ir {

struct StmtNode;
using Stmt = std::shared_ptr<const StmtNode>;
/// Statements in order. A Let or an Alloc lasts to the end of its Body.
using Body = std::vector<Stmt>;

/// for (var = begin; var < end; var += step)
struct For {
  static constexpr int kFully = -1;

  Var var;
  Expr begin;
  Expr end;
  Expr step;
  Body body;
  int unroll = 0;  ///< kFully, a factor, or 0 to leave it to the CUDA compiler.
  auto operands() { return std::tie(begin, end, step); }
};

struct If {
  Expr condition;
  Body then;
  Body otherwise;
  auto operands() { return std::tie(condition); }
};

/// Declares a variable. Its value stays within the variable's range.
struct Let {
  Var var;
  Expr value;
  bool assignable = false;
  bool warp_uniform = false;  ///< The same in all lanes of a whole, converged warp; the compiler is told so.
  auto operands() { return std::tie(value); }
};

struct Assign {
  Var var;
  Expr value;
  auto operands() { return std::tie(value); }
};

/// Declares a local buffer, uninitialised.
struct Alloc {
  Buffer buffer;
  static auto operands() { return std::tie(); }
};

struct Comment {
  std::string text;
  static auto operands() { return std::tie(); }
};

/// An operation on whole tiles (tile/ops.h). Absent from a finished program.
struct TileOp;
struct Tile {
  std::shared_ptr<const TileOp> op;
  static auto operands() { return std::tie(); }
};

using StmtKind = std::variant<For, If, Let, Assign, Alloc, Comment, Tile, Store, Move, ConvertPair, AsyncCopy,
                              AsyncStore, AtomicIncrement, ShuffleAdd, Sync, Barrier, MbarrierInit,
                              MbarrierArrive, MbarrierWait, TmaLoad, TmaStore, TmaPrefetch, LoadMatrix,
                              StoreMatrix, Mma, Wgmma, TimeStamp, PinRegisters>;

struct StmtNode {
  StmtKind kind;
  Origin origin;

  template <typename T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&kind);
  }
};

Stmt make_stmt(StmtKind kind, Origin origin = {});

/// Calls `visitor` on every statement, outer ones first.
void visit(const Body& body, const std::function<void(const Stmt&)>& visitor);

/// A loop or a branch with its bodies replaced; any other statement as it is.
Stmt rewrite_bodies(const Stmt& stmt, const std::function<Body(const Body&)>& replace);

/// Replaces every statement, inner ones first, by what `replace` returns for it.
Body rewrite(const Body& body, const std::function<Body(const Stmt&)>& replace);

/// Calls `visitor` on the statement's own expressions, the indices of its Refs included.
void visit_operands(const Stmt& stmt, const std::function<void(const Expr&)>& visitor);

/// Calls `visitor` on the statement's own Refs. Loads inside expressions are not among them.
void visit_refs(const Stmt& stmt, const std::function<void(const Ref&)>& visitor);

/// The statement with its own expressions replaced.
Stmt rewrite_operands(const Stmt& stmt, const std::function<Expr(const Expr&)>& replace);

/// The statement with its own Refs replaced.
Stmt rewrite_refs(const Stmt& stmt, const std::function<Ref(const Ref&)>& replace);

}  // namespace tilewright::ir
