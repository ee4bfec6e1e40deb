#include "tile/print.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/packing.h"
#include "tile/describe.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

class NestPrinter {
 public:
  explicit NestPrinter(const TileKernel& kernel) : kernel_(kernel), describer_(kernel) {}

  Listing run(const Body& body) {
    print_packing();
    for (const View& view : kernel_.views) {
      if (view.scope != Scope::Global || !view.is_cache()) continue;
      line(fmt::format("{} = {}({})  # in the workspace, by a kernel of its own", view.name,
                       view.conversion ? "convert" : "repack", kernel_.views[view.source].name),
           view.origin);
    }
    print(body);
    if (const ViewId to = kernel_.store().to; to != kernel_.workload().result) {
      for (const ResultFormula& result : kernel_.product_plan().results())
        line(describer_.final_sum(result), kernel_.views[to].origin);
    }
    return std::move(listing_);
  }

 private:
  void print_packing() {
    const Workload& workload = kernel_.workload();
    for (int i = 0; kernel_.nest().pack_constants_step >= 0 && i < std::ssize(workload.tensors); ++i) {
      if (const std::string text = describe_packing(workload, i); !text.empty())
        line(fmt::format("{0} = pack({0})  # once, beforehand: {1}", workload.tensors[i].name, text),
             kernel_.views[i].origin);
    }
  }

  void write(const std::string& text, const Origin& origin) {
    listing_.text += std::string(2 * depth_, ' ') + text + '\n';
    listing_.lines.push_back(origin);
  }

  /// Writes a line, after the named values that its text has just mentioned.
  void line(const std::string& text, const Origin& origin) {
    for (const Expr& value : describer_.take_mentioned()) define(value, origin);
    write(text, origin);
  }

  void define(const Expr& value, const Origin& origin) {
    if (std::ranges::any_of(defined_, [&](const Expr& known) { return same(known, value); })) return;
    line(fmt::format("{} = {}", value->name, describer_.print(value->operands[0])), {origin.steps});
    defined_.push_back(value);
  }

  /// Decodes a fused loop as soon as all its pieces have values.
  void decode_fuses(const Stmt& loop) {
    for (const Fuse& fuse : kernel_.nest().fuses) {
      for (const LoopId part : fuse.parts) {
        const Expr value = kernel_.tree().value(part, kernel_.values);
        if (value->op != Op::Named || !uses(value, loop->as<For>()->var)) continue;
        const auto is_open = [&](LoopId id) {
          return kernel_.values[id]->op != Op::Var ||
                 std::ranges::find(open_, kernel_.values[id].get()) != open_.end();
        };
        if (std::ranges::all_of(kernel_.tree().leaves(part), is_open))
          define(value, origin_of({kernel_.loop(fuse.fused).step}));
      }
    }
  }

  void print_nested(const Body& body, const Stmt& loop = nullptr) {
    const std::size_t defined = defined_.size();
    ++depth_;
    if (loop) decode_fuses(loop);
    print(body);
    --depth_;
    defined_.resize(defined);
  }

  void print(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* loop = stmt->as<For>()) {
        line(describer_.header(*loop, stmt->origin), stmt->origin);
        open_.push_back(loop->var.get());
        print_nested(loop->body, stmt);
        open_.pop_back();
      } else if (const auto* branch = stmt->as<If>()) {
        line(fmt::format("if {}:", describer_.print(branch->condition)), stmt->origin);
        print_nested(branch->then);
        if (branch->otherwise.empty()) continue;
        line("else:", stmt->origin);
        print_nested(branch->otherwise);
      } else if (const std::string text = describer_.line(stmt); !text.empty()) {
        line(text, stmt->origin);
      }
    }
  }

  const TileKernel& kernel_;
  Describer describer_;
  Listing listing_;
  std::size_t depth_ = 0;
  std::vector<Expr> defined_;
  std::vector<const ExprNode*> open_;
};

}  // namespace

Listing print(const TileKernel& kernel, const Body& body) { return NestPrinter(kernel).run(body); }

Listing print(const TileKernel& kernel) {
  const Threads& threads = kernel.threads;
  return print(kernel, kernel.declarations + kernel.opening +
                           inside(threads.block_loops, inside(threads.thread_loops, assemble(kernel.chain))));
}

}  // namespace tilewright::lowering
