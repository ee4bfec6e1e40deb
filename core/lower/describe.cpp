#include "lower/describe.h"

#include <fmt/core.h>

#include <algorithm>

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

using Kind = TileOp::Kind;

void append(std::string& list, const std::string& item, const char* separator = ", ") {
  list += (list.empty() ? "" : separator) + item;
}

std::string noted(const std::string& text, const std::string& note) {
  return note.empty() ? text : text + "  # " + note;
}

/// The digits of a tile that have more than one value.
std::vector<LoopId> digits_of(const Lowering& state, const View& view) {
  std::vector<LoopId> digits;
  for (const Dimension& dimension : view.shape.dimensions) {
    for (const Digit& digit : dimension.digits) {
      if (digit.extent != 1) digits.push_back(digit.loop);
    }
  }
  if (view.fragment == 0) return digits;
  const Tensorization& instruction = state.instruction();
  for (const LoopId id : {instruction.rows, instruction.columns, instruction.depth}) {
    if (state.touches(id, view.source == kNoView ? kTensorC : view.cache.tensor)) digits.push_back(id);
  }
  return digits;
}

std::string sync_name(const Sync& sync) {
  static constexpr std::array kNames{"sync_warp()",         "sync_cluster()",     "sync_cluster()",
                                     "fence_device()",      "fence_proxy()",      "fence_mbarrier_init()",
                                     "async_commit()",      "async_wait({})",     "bulk_commit()",
                                     "bulk_wait_read({})",  "wgmma_fence()",      "wgmma_commit()",
                                     "wgmma_wait({})",      "grow_registers({})", "shrink_registers({})",
                                     "await_predecessor()", "release_successor()"};
  return fmt::format(fmt::runtime(kNames.at(static_cast<int>(sync.kind))), sync.count);
}

const char* instruction_name(const Stmt& stmt) {
  static constexpr std::array<const char*, std::variant_size_v<StmtKind>> kNames{"",
                                                                                 "",
                                                                                 "",
                                                                                 "",
                                                                                 "",
                                                                                 "",
                                                                                 "",
                                                                                 "store",
                                                                                 "move",
                                                                                 "copy_async",
                                                                                 "atomic_increment",
                                                                                 "shuffle_add",
                                                                                 "",
                                                                                 "barrier",
                                                                                 "mbarrier_init",
                                                                                 "mbarrier_arrive",
                                                                                 "mbarrier_wait",
                                                                                 "tma_load",
                                                                                 "tma_store",
                                                                                 "tma_prefetch",
                                                                                 "load_matrix",
                                                                                 "store_matrix",
                                                                                 "mma",
                                                                                 "wgmma",
                                                                                 ""};
  return kNames.at(stmt->kind.index());
}

}  // namespace

std::string Describer::named_value(const Expr& value) {
  mentioned_.push_back(value);
  return value->name;
}

std::string Describer::header(const For& loop, const Origin& origin) {
  std::string text = fmt::format("for {} in {}..{}", loop.var->name, print(loop.begin), print(loop.end));
  if (!loop.step.is(1)) text += " step " + print(loop.step);
  if (origin.loop == kNoLoop) return text + ":";
  const Loop& scheduled = state_.loop(origin.loop);
  const std::optional<Persistence>& persistence = state_.nest.persistence;
  const bool walked = persistence && persistence->loop == origin.loop;
  const bool is_walk = walked && state_.kernel.resident_clusters.defined();
  if (scheduled.binding != Binding::Serial && !is_walk)
    text += fmt::format(" on {}", name_of(scheduled.binding));

  std::string notes;
  if (walked) append(notes, persistence->streamed == kNoLoop ? "persistent" : "stream-K");
  if (scheduled.rfactor_step >= 0) append(notes, "partial sums");
  if (scheduled.zigzag_step >= 0) append(notes, "zigzag");
  if (scheduled.vectorize_step >= 0) {
    append(notes, "vectorized");
  } else if (scheduled.unroll > 0) {
    append(notes, fmt::format("unrolled by {}", scheduled.unroll));
  } else if (scheduled.unroll_step >= 0 || (loop.unroll == For::kFully && !loop.end.is(1))) {
    append(notes, "unrolled");
  }
  if (const Pipeline* pipeline = state_.pipeline_at(origin.loop)) {
    append(notes, fmt::format("{} stages", pipeline->stages));
    if (pipeline->specialize_step >= 0 && state_.rings.empty()) append(notes, "filled by a producer");
  }
  return noted(text + ":", notes);
}

LoopValues Describer::over_digits(const View& view, LoopValues values) const {
  for (const LoopId id : digits_of(state_, view)) {
    values[id] = make_var(state_.loop(id).name, range_below(state_.loop(id).extent));
  }
  return values;
}

std::string Describer::declaration(const View& view) {
  std::string digits;
  for (const LoopId id : digits_of(state_, view))
    append(digits, fmt::format("{}: {}", state_.loop(id).name, print(state_.loop(id).extent)));
  std::string notes;
  const Cache& cache = view.cache;
  if (view.fragment > 0) append(notes, "spread over the lanes");
  if (view.geometry.swizzle_span > 0) {
    append(notes, fmt::format("{}-byte swizzle", view.geometry.swizzle_span * bytes_of(view.type)));
  } else if (cache.swizzle_step >= 0 && !view.buffer) {
    append(notes, "swizzled");
  }
  if (cache.align_step >= 0)
    append(notes, fmt::format("row stride {} modulo {}", cache.align_remainder, cache.align_modulus));
  return noted(
      fmt::format("{} = {} {}{}[{}]", view.name, view.scope == Scope::Shared ? "shared" : "local",
                  name_of(view.type), view.stages > 1 ? fmt::format("[{} slots]", view.stages) : "", digits),
      notes);
}

std::string Describer::element(const View& view, const LoopValues& values, const Expr& slot) {
  std::string indices;
  if (view.scope == Scope::Global) {
    if (!view.base.is(0)) indices = "part";
    const PerAxis<Expr> index = state_.tree.indices(view.axes, values);
    for (const Axis axis : view.axes) append(indices, print(index[axis]));
  } else {
    for (const LoopId id : digits_of(state_, view)) append(indices, print(state_.tree.value(id, values)));
  }
  return view.name + (view.stages > 1 ? "[" + print(slot) + "]" : "") +
         (indices.empty() ? "" : "[" + indices + "]");
}

std::string Describer::guarded(const Expr& condition, const std::string& text) {
  return condition.is(1) ? text : fmt::format("if {}: {}", print(condition), text);
}

std::string Describer::copy(const TileOp& op) {
  const View& view = state_.views[op.subject];
  const View& source = state_.views[view.source];
  const LoopValues values = over_digits(view, site_of(state_, op).values);
  if (op.kind == Kind::Prefetch) return "prefetch " + element(source, values);
  if (op.kind == Kind::Deposit)
    return fmt::format("{} = {}_held", element(view, values, op.amount), view.name);
  std::string notes;
  if (view.cache.via != Via::Load) append(notes, view.cache.via == Via::Tma ? "TMA" : "async");
  if (view.cache.vector > 1 && view.cache.via != Via::Tma)
    append(notes, fmt::format("{} at a time", view.cache.vector));
  for (const LoopId id : view.boxes ? view.boxes->sharers : std::vector<LoopId>{})
    append(notes, "multicast along " + state_.loop(id).name);
  if (source.scope == Scope::Global && !state_.tree.within_edges(source.axes, values).is(1))
    append(notes, "0 past the edge");
  const std::string to = op.kind == Kind::Fetch ? view.name + "_held" : element(view, values, op.amount);
  return noted(fmt::format("copy {} = {}", to, element(source, values)), notes);
}

std::string Describer::product() {
  const View& a = state_.views[state_.operands[kTensorA]];
  const View& b = state_.views[state_.operands[kTensorB]];
  Expr counts = state_.tree.avoids_overruns(kAxes, state_.values);
  for (const View* operand : {&a, &b}) {
    if (operand->scope == Scope::Global)
      counts = both(counts, state_.tree.within_edges(operand->axes, state_.values));
  }
  std::string text =
      guarded(counts, fmt::format("{} += {} * {}", element(state_.views[state_.accumulators], state_.values),
                                  element(a, state_.values), element(b, state_.values)));
  if (!state_.tensorized()) return text;
  const Tensorization& instruction = state_.instruction();
  std::string shape;
  for (const LoopId id : {instruction.rows, instruction.columns, instruction.depth}) {
    append(shape, fmt::format("{} {}", state_.loop(id).name, print(state_.loop(id).extent)), " × ");
  }
  return noted(text, fmt::format("one {}: {}", state_.uses_wgmma() ? "wgmma" : "mma", shape));
}

std::string Describer::formula(const Formula& node, const std::string& sum, const LoopValues& values,
                               bool bracketed) {
  const auto operand = [&](int i, bool tight) { return formula(node.operands[i], sum, values, tight); };
  const auto loose = [&](const std::string& text) { return bracketed ? "(" + text + ")" : text; };
  switch (node.kind) {
    case Formula::Kind::Product: return sum;
    case Formula::Kind::Number: return fmt::format("{}", node.number);
    case Formula::Kind::Scalar: return state_.schedule.workload.scalars[node.index].name;
    case Formula::Kind::Tensor: return element(state_.views[node.index], values);
    case Formula::Kind::Add: return loose(operand(0, false) + " + " + operand(1, true));
    case Formula::Kind::Subtract: return loose(operand(0, false) + " - " + operand(1, true));
    case Formula::Kind::Multiply: return operand(0, true) + " * " + operand(1, true);
    case Formula::Kind::Relu: return "relu(" + operand(0, false) + ")";
    case Formula::Kind::Gelu: return "gelu(" + operand(0, false) + ")";
    case Formula::Kind::Silu: return "silu(" + operand(0, false) + ")";
  }
  return sum;
}

std::string Describer::output() {
  View sums = state_.views[state_.accumulators];
  sums.shape.dimensions.front().digits.clear();
  const View& result = state_.views[state_.result];
  const LoopValues values = over_digits(sums, state_.values);
  const Output& how = state_.output;
  std::string notes;
  if (how.scope == Scope::Shared)
    append(notes, how.via_tma ? "through shared memory and TMA" : "through shared memory");
  if (how.chunk > 0) append(notes, fmt::format("in chunks of {}", how.chunk));
  if (how.vector > 1 && !how.via_tma) append(notes, fmt::format("{} at a time", how.vector));
  const Expr exists =
      both(state_.tree.within_edges(result.axes, values), state_.tree.avoids_overruns(result.axes, values));
  if (!exists.is(1)) append(notes, "within the edges");
  if (!state_.tree.avoids_repeats(result.axes, values).is(1)) append(notes, "each element once");
  const std::string text = fmt::format("{} = {}", element(result, values),
                                       formula(state_.formula, element(sums, values), values, false));
  return noted(digits_of(state_, sums).empty() ? text : "store " + text, notes);
}

std::string Describer::final_sum() {
  LoopValues values = state_.values;
  for (const Axis axis : kAxes) {
    if (state_.nest.roots[axis] != kNoLoop)
      values[state_.nest.roots[axis]] = make_var(std::string(name_of(axis)), {});
  }
  const std::string sum = "sum(" + element(state_.views[state_.result], values) + " over part)";
  return fmt::format("store {} = {}  # by a kernel of its own", element(state_.views[kTensorC], values),
                     formula(state_.schedule.workload.formula, sum, values, false));
}

std::string Describer::sum(const std::function<bool(const Loop&)>& is_summed, const std::string& where) {
  std::string loops;
  for (const LoopId id : state_.nest.order) {
    if (state_.loop(id).reducing() && is_summed(state_.loop(id))) append(loops, state_.loop(id).name);
  }
  return noted(fmt::format("acc = sum(acc over {})", loops), where);
}

std::string Describer::on_ring(const TileOp& op) {
  const Ring& ring = state_.rings[op.subject];
  switch (op.kind) {
    case Kind::Acquire:
      return fmt::format("wait until {} free", ring.stages > 1
                                                   ? "fill_slot is"
                                                   : ring.name + (ring.views.size() > 1 ? " are" : " is"));
    case Kind::Drain: return fmt::format("wait until the cluster has released {}", ring.name);
    case Kind::Wait: return fmt::format("wait for {}", ring.name);
    case Kind::Release:
      return fmt::format("release {}{}", ring.name, op.amount.is(0) ? "" : " of the iteration before");
    case Kind::AdvanceWriter: return ring.stages > 1 ? "next fill_slot" : "";
    case Kind::AdvanceReader: return ring.stages > 1 ? "next slot" : "";
    case Kind::Skip: return fmt::format("skip {} slots of {}", print(op.amount), ring.name);
    default: return "";
  }
}

std::vector<std::string> Describer::operation(const TileOp& op) {
  const auto is_local = [](const Loop& loop) {
    return loop.binding == Binding::VirtualThread ||
           (loop.binding == Binding::Serial && loop.rfactor_step >= 0);
  };
  const auto is_worker = [](const Loop& loop) {
    return is_thread(loop.binding) || loop.binding == Binding::Warp || loop.binding == Binding::Warpgroup;
  };
  switch (op.kind) {
    case Kind::Declare: return {declaration(state_.views[op.subject])};
    case Kind::Clear: return {state_.views[op.subject].name + " = 0"};
    case Kind::Copy:
    case Kind::Fetch:
    case Kind::Prefetch:
    case Kind::Deposit: return {copy(op)};
    case Kind::Shift: return {fmt::format("shift the slots of {} down", state_.views[op.subject].name)};
    case Kind::Product: return {product()};
    case Kind::SumRegisters: return {sum(is_local, "in registers")};
    case Kind::SumThreads: return {sum(is_worker, "across threads")};
    case Kind::SumCluster:
      return {sum([](const Loop& loop) { return loop.binding == Binding::Cluster; }, "across the cluster")};
    case Kind::SumSegments:
      return {"acc = sum(acc over the tile's segments)  # the last block to arrive goes on", output()};
    case Kind::Output: return {output()};
    case Kind::Start:
    case Kind::Finish: return {};
    default: {
      std::string text = on_ring(op);
      return text.empty() ? std::vector<std::string>{} : std::vector{std::move(text)};
    }
  }
}

std::vector<std::string> Describer::lines(const Stmt& stmt) {
  if (const TileOp* op = as_tile(stmt)) return operation(*op);
  if (const auto* comment = stmt->as<Comment>()) return {"# " + comment->text};
  if (const auto* let = stmt->as<Let>()) return {fmt::format("{} = {}", let->var->name, print(let->value))};
  if (const auto* assign = stmt->as<Assign>())
    return {fmt::format("{} = {}", assign->var->name, print(assign->value))};
  if (const auto* alloc = stmt->as<Alloc>())
    return {fmt::format("{} = local[{}]", alloc->buffer->name, alloc->buffer->count)};
  if (const auto* sync = stmt->as<Sync>()) return {sync_name(*sync)};
  if (stmt->as<PinRegisters>() != nullptr) return {};
  std::vector<Ref> refs;
  visit_refs(stmt, [&](const Ref& ref) { refs.push_back(ref); });
  std::string operands;
  auto ref = refs.begin();
  visit_operands(stmt, [&](const Expr& expr) {
    const bool is_index = ref != refs.end() && ref->index.get() == expr.get();
    append(operands, is_index ? loaded((ref++)->buffer, print(expr)) : print(expr));
  });
  return {fmt::format("{}({})", instruction_name(stmt), operands)};
}

}  // namespace tilewright::lowering
