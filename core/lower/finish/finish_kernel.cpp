#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "ir/node.h"
#include "ir/verify.h"
#include "lower/finish/tidy.h"
#include "lower/passes.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr std::int64_t kMostStatements = 200000;

std::int64_t unrolled_size(const Body& body) {
  std::int64_t total = 0;
  for (const Stmt& stmt : body) {
    std::int64_t size = stmt->as<Comment>() != nullptr ? 0 : 1;
    if (const auto* loop = stmt->as<For>()) {
      const std::int64_t trips = ceil_div(loop->end - loop->begin, loop->step)->range.max;
      const std::int64_t copies =
          loop->unroll == For::kFully ? trips : std::min<std::int64_t>(loop->unroll, trips);
      size = saturating_multiply(std::max<std::int64_t>(copies, 1), unrolled_size(loop->body));
    } else if (const auto* branch = stmt->as<If>()) {
      size = saturating_add(unrolled_size(branch->then), unrolled_size(branch->otherwise));
    }
    total = saturating_add(total, size);
  }
  return total;
}

void check_size(const Context& context, const Body& body) {
  const std::int64_t size = unrolled_size(body);
  if (size <= kMostStatements) return;
  int step = context.nest().auto_unroll.step;
  for (const LoopId id : context.nest().order) step = std::max(step, context.loop(id).unroll_step);
  context.refuse(
      step >= 0 ? step : static_cast<int>(context.schedule().steps.size()) - 1,
      fmt::format("the kernel has {} statements after unrolling, over the limit of {}; {}", with_commas(size),
                  with_commas(kMostStatements),
                  step >= 0 ? "unroll fewer loops, or by a factor" : "give each thread a smaller tile"));
}

/// What a kernel takes from outside.
struct Uses {
  std::set<const ExprNode*> vars;
  std::map<const BufferNode*, int> widest_access;  ///< In bytes.
  std::set<const BufferNode*> written;
  std::set<int> maps;

  void touch(const Buffer& buffer, std::size_t count) {
    int& widest = widest_access[buffer.get()];
    widest = std::max(widest, static_cast<int>(count) * bytes_of(buffer->element));
  }

  void add(const Stmt& stmt) {
    visit_operands(stmt, [&](const Expr& expr) {
      visit(expr, [&](const Expr& node) {
        if (node->op == Op::Var) vars.insert(node.get());
        if (node->op == Op::Load) touch(node->buffer, 1);
      });
    });
    if (const auto* store = stmt->as<Store>()) {
      touch(store->to.buffer, store->values.size());
      written.insert(store->to.buffer.get());
    } else if (const auto* move = stmt->as<Move>()) {
      touch(move->from.buffer, move->count);
      touch(move->to.buffer, move->count);
      written.insert(move->to.buffer.get());
    } else if (const auto* copy = stmt->as<AsyncCopy>()) {
      touch(copy->from.buffer, copy->count);
    } else if (const auto* increment = stmt->as<AtomicIncrement>()) {
      touch(increment->at.buffer, 1);
      written.insert(increment->at.buffer.get());
    } else if (const auto* stamp = stmt->as<TimeStamp>()) {
      touch(stamp->to.buffer, TraceLayout::kWordsPerRecord);
      written.insert(stamp->to.buffer.get());
    } else if (const auto* box_in = stmt->as<TmaLoad>()) {
      maps.insert(box_in->map);
    } else if (const auto* box_out = stmt->as<TmaStore>()) {
      maps.insert(box_out->map);
    } else if (const auto* prefetch = stmt->as<TmaPrefetch>()) {
      maps.insert(prefetch->map);
    }
  }
};

void list_parameters(Plan& plan, Kernel& kernel, const std::vector<int>& results) {
  Uses uses;
  visit(kernel.body, [&](const Stmt& stmt) { uses.add(stmt); });
  const auto add_buffer = [&](const Buffer& buffer) {
    bool written = uses.written.contains(buffer.get());
    for (int map = 0; map < std::ssize(plan.tensor_maps); ++map) {
      if (!uses.maps.contains(map) || plan.tensor_maps[map].buffer != buffer) continue;
      kernel.parameters.push_back({.tensor_map = map});
      for (const int result : results) written = written || buffer == plan.tensors[result].buffer;
    }
    if (uses.widest_access.contains(buffer.get())) kernel.parameters.push_back({buffer, written});
  };
  const auto add_var = [&](const Expr& var) {
    if (uses.vars.contains(var.get())) kernel.parameters.push_back({.var = var});
  };
  for (TensorArgument& tensor : plan.tensors) {
    add_buffer(tensor.buffer);
    const bool is_mapped =
        std::ranges::find(plan.tensor_maps, tensor.buffer, &TensorMap::buffer) != plan.tensor_maps.end();
    tensor.alignment =
        std::max({tensor.alignment, uses.widest_access[tensor.buffer.get()], is_mapped ? 16 : 1});
  }
  for (const Scratch& scratch : plan.scratch) add_buffer(scratch.buffer);
  std::ranges::for_each(plan.scalars, add_var);
  for (const TensorArgument& tensor : plan.tensors) std::ranges::for_each(tensor.strides, add_var);
  std::ranges::for_each(plan.sizes.values, add_var);
  std::ranges::for_each(kernel.first_block, add_var);
}

}  // namespace

Kernel finish_kernel(const Context& context, Kernel kernel, Plan& plan) {
  kernel.body = tidy(name_values(kernel.body));
  list_parameters(plan, kernel, context.workload().tensors_like(kTensorC));
  verify(kernel);
  check_size(context, kernel.body);
  return kernel;
}

}  // namespace tilewright::lowering
