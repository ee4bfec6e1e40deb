#include "ir/verify.h"

#include <algorithm>

namespace tilewright::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) {
    for (const Parameter& parameter : kernel.parameters) {
      scope_.push_back(parameter.buffer ? static_cast<const void*>(parameter.buffer.get())
                                        : parameter.var.get());
    }
    for (const SharedPlacement& placed : kernel.shared) {
      ensure(placed.offset % placed.buffer->alignment == 0, "a shared buffer is misaligned");
      scope_.push_back(placed.buffer.get());
    }
  }

  void check(const Body& body) {
    const std::size_t outer = scope_.size();
    for (const Stmt& stmt : body) check(stmt);
    scope_.resize(outer);
  }

 private:
  void need(const void* declared, const std::string& name) const {
    if (std::ranges::find(scope_, declared) == scope_.end())
      internal_error(name + " is used where it is not declared");
  }

  void check(const Expr& node) const {
    ensure(node->op != Op::Named && node->op != Op::Edge, "a mark is left in a finished kernel");
    if (node->op == Op::Var && node->builtin == Builtin::None) need(node.get(), node->name);
    if (node->buffer) need(node->buffer.get(), node->buffer->name);
  }

  void check(const Stmt& stmt) {
    ensure(stmt->as<Tile>() == nullptr, "a tile-level operation is left in a finished kernel");
    visit_refs(stmt, [&](const Ref& ref) { need(ref.buffer.get(), ref.buffer->name); });
    visit_operands(stmt, [&](const Expr& expr) { visit(expr, [&](const Expr& node) { check(node); }); });
    if (const auto* loop = stmt->as<For>()) {
      scope_.push_back(loop->var.get());
      check(loop->body);
      scope_.pop_back();
    } else if (const auto* branch = stmt->as<If>()) {
      check(branch->then);
      check(branch->otherwise);
    } else if (const auto* let = stmt->as<Let>()) {
      scope_.push_back(let->var.get());
    } else if (const auto* assign = stmt->as<Assign>()) {
      need(assign->var.get(), assign->var->name);
    } else if (const auto* alloc = stmt->as<Alloc>()) {
      scope_.push_back(alloc->buffer.get());
    } else if (const auto* increment = stmt->as<AtomicIncrement>()) {
      scope_.push_back(increment->result.get());
    }
  }

  std::vector<const void*> scope_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).check(kernel.body); }

}  // namespace tilewright::ir
