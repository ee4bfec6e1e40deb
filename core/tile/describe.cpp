#include "tile/describe.h"

#include <fmt/core.h>

#include <algorithm>

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

void append(std::string& list, const std::string& item, const char* separator = ", ") {
  list += (list.empty() ? "" : separator) + item;
}

std::string noted(const std::string& text, const std::string& note) {
  return note.empty() ? text : text + "  # " + note;
}

/// How many values of a loop share an element of the tile.
std::int64_t step_of(const TileKernel& kernel, const View& view, LoopId loop) {
  for (const Dimension& dimension : view.shape.dimensions) {
    const auto index = std::ranges::find(dimension.indices, loop, &TileIndex::loop);
    if (index != dimension.indices.end()) return index->step;
  }
  if (!view.spread) return 1;
  if (loop == view.spread->of.along) return std::max<std::int64_t>(view.spread->stretch, 1);
  return loop == view.spread->of.down && view.spread->varies_down ? 1 : kernel.loop(loop).extent->range.max;
}

/// The indices of a tile that have more than one value.
std::vector<LoopId> indices_of(const TileKernel& kernel, const View& view) {
  std::vector<LoopId> indices;
  for (const Dimension& dimension : view.shape.dimensions) {
    for (const TileIndex& index : dimension.indices) {
      if (index.extent != 1) indices.push_back(index.loop);
    }
  }
  if (view.fragment == 0) return indices;
  const Tensorization& instruction = kernel.instruction();
  for (const LoopId id : {instruction.rows, instruction.columns, instruction.depth}) {
    if (kernel.touches(id, view.tensor) && step_of(kernel, view, id) < kernel.loop(id).extent->range.max)
      indices.push_back(id);
  }
  return indices;
}

std::string across(const std::string& whom, const op::Scratch& scratch, bool barrier_first) {
  std::string notes = "across " + whom;
  if (scratch.start.buffer) append(notes, fmt::format("{} at a time through shared memory", scratch.span));
  if (barrier_first) append(notes, "after a barrier");
  return notes;
}

std::string sync_name(const Sync& sync) {
  static constexpr std::array kNames{"sync_warp()",         "sync_cluster()",        "fence_device()",
                                     "fence_proxy()",       "fence_mbarrier_init()", "async_commit()",
                                     "async_wait({})",      "bulk_commit()",         "bulk_wait_read({})",
                                     "wgmma_fence()",       "wgmma_commit()",        "wgmma_wait({})",
                                     "grow_registers({})",  "shrink_registers({})",  "await_predecessor()",
                                     "release_successor()", "cluster_arrive()",      "cluster_wait()"};
  return fmt::format(fmt::runtime(kNames.at(static_cast<int>(sync.kind))), sync.count);
}

/// Of those that have no wording of their own.
const char* instruction_name(const Stmt& stmt) {
  static constexpr std::array kNames{
      "store",       "move",       "convert_pair", "copy_async",    "store_async",     "atomic_increment",
      "shuffle_add", "sync",       "barrier",      "mbarrier_init", "mbarrier_arrive", "mbarrier_wait",
      "tma_load",    "tma_store",  "tma_prefetch", "load_matrix",   "store_matrix",    "mma",
      "wgmma",       "time_stamp", "pin"};
  constexpr std::size_t kFirst = std::variant_size_v<StmtKind> - kNames.size();
  static_assert(std::is_same_v<std::variant_alternative_t<kFirst, StmtKind>, Store>,
                "an instruction has no name");
  return kNames.at(stmt->kind.index() - kFirst);
}

}  // namespace

std::string Describer::named_value(const Expr& value) {
  mentioned_.push_back(value);
  return value->name;
}

std::string Describer::header(const For& loop, const Origin& origin) {
  // Named values are listed in the order in which they are printed, so that order is not left to a call's
  // arguments.
  const std::string begin = print(loop.begin);
  std::string text = fmt::format("for {} in {}..{}", loop.var->name, begin, print(loop.end));
  if (!loop.step.is(1)) text += " step " + print(loop.step);
  if (origin.loop == kNoLoop) return text + ":";
  const Loop& scheduled = kernel_.loop(origin.loop);
  const std::optional<Persistence>& persistence = kernel_.nest().persistence;
  const bool walked = persistence && persistence->loop == origin.loop;
  const bool is_walk = walked && kernel_.tile_loop > 0;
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
  if (const Pipeline* pipeline = kernel_.pipeline_at(origin.loop)) {
    append(notes, fmt::format("{} stages", pipeline->stages));
    if (pipeline->specialize_step >= 0 && kernel_.pipelines.empty()) append(notes, "filled by a producer");
  }
  return noted(text + ":", notes);
}

LoopValues Describer::over_indices(const View& view, LoopValues values) const {
  for (const LoopId id : indices_of(kernel_, view)) {
    values[id] = make_var(kernel_.loop(id).name, range_below(kernel_.loop(id).extent));
  }
  return values;
}

std::string Describer::describe(const op::Declare& declare) {
  const View& view = kernel_.views[declare.view];
  std::string indices;
  for (const LoopId id : indices_of(kernel_, view))
    append(indices, fmt::format("{}: {}", kernel_.loop(id).name,
                                print(kernel_.loop(id).extent / step_of(kernel_, view, id))));
  std::string notes;
  const Cache& cache = view.cache;
  if (view.fragment > 0) append(notes, "spread over the lanes");
  if (view.geometry.swizzle_span > 0) {
    append(notes, fmt::format("{}-byte swizzle", bytes_for(view.geometry.swizzle_span, view.type)));
  } else if (cache.swizzle_step >= 0 && !view.buffer) {
    append(notes, "swizzled");
  }
  if (cache.align_step >= 0)
    append(notes, fmt::format("row stride {} modulo {}", cache.align_remainder, cache.align_modulus));
  if (view.host != kNoView) append(notes, "beside " + kernel_.views[view.host].name);
  std::string copies = view.stages > 1 ? fmt::format("[{} slots]", view.stages) : "";
  if (view.products > 1) copies = fmt::format("[{} products]", view.products);
  return noted(fmt::format("{} = {} {}{}[{}]", view.name, view.scope == Scope::Shared ? "shared" : "local",
                           name_of(view.type), copies, indices),
               notes);
}

std::string Describer::element(const View& view, const LoopValues& values, const Expr& slot) {
  std::string indices;
  if (view.scope == Scope::Global) {
    if (!view.base.is(0)) indices = "part";
    const PerAxis<Expr> index = element_indices(kernel_, view, values);
    for (const Axis axis : view.axes) append(indices, print(index[axis]));
  } else {
    for (const LoopId id : indices_of(kernel_, view))
      append(indices, print(kernel_.tree().value(id, values) / step_of(kernel_, view, id)));
  }
  return view.name + (view.stages > 1 ? "[" + print(slot) + "]" : "") +
         (indices.empty() ? "" : "[" + indices + "]");
}

std::string Describer::sum_in(View accumulators, int product, const LoopValues& values) {
  if (accumulators.products > 1) accumulators.name += fmt::format("[{}]", product);
  return element(accumulators, values);
}

std::string Describer::guarded(const Expr& condition, const std::string& text) {
  return condition.is(1) ? text : fmt::format("if {}: {}", print(condition), text);
}

std::string Describer::describe(const op::Clear& clear) const {
  return kernel_.views[clear.view].name + " = 0";
}

std::string Describer::describe(const op::Shift& shift) const {
  return fmt::format("shift the slots of {} down", kernel_.views[shift.view].name);
}

std::string Describer::describe(const op::Copy& copy) {
  using Part = op::Copy::Part;
  const View& view = kernel_.views[copy.to];
  const View& source = kernel_.views[copy.from];
  const LoopValues values = over_indices(view, kernel_.point_of(copy).values);
  if (copy.part == Part::Prefetch) return "prefetch " + element(source, values);
  if (copy.part == Part::Deposit)
    return fmt::format("{} = {}_held", element(view, values, copy.slot), view.name);
  std::string notes;
  if (view.cache.via != Via::Load) append(notes, view.cache.via == Via::Tma ? "TMA" : "async");
  if (copy.box.defined()) append(notes, "one box");
  if (view.cache.vector > 1 && view.cache.via != Via::Tma)
    append(notes, fmt::format("{} at a time", view.cache.vector));
  for (const LoopId id : view.boxes ? view.boxes->multicast : std::vector<LoopId>{})
    append(notes, "multicast along " + kernel_.loop(id).name);
  if (source.scope == Scope::Global && !kernel_.tree().within_edges(source.axes, values).is(1))
    append(notes, "0 past the edge");
  const std::string to = copy.part == Part::Fetch ? view.name + "_held" : element(view, values, copy.slot);
  if (view.conversion) {
    std::vector<ViewId> inputs = view.conversion->scales;
    inputs.push_back(copy.from);
    constexpr std::array kParts{"{}", "high({})", "low({})"};
    const std::string value = fmt::format(fmt::runtime(kParts.at(static_cast<int>(view.conversion->part))),
                                          formula_over(view.conversion->formula, inputs, values));
    append(notes, fmt::format("{} to {}", name_of(source.type), name_of(view.type)));
    return noted(fmt::format("convert {} = {}", to, value), notes);
  }
  return noted(fmt::format("copy {} = {}", to, element(source, values)), notes);
}

std::string Describer::describe(const op::Mma& mma, int product) {
  const auto [lhs, rhs] = kernel_.operands_of(product);
  const View& a = kernel_.views[lhs];
  const View& b = kernel_.views[rhs];
  Expr counts = kernel_.tree().avoids_overruns(kAxes, kernel_.values);
  for (const View* operand : {&a, &b}) {
    if (operand->scope == Scope::Global)
      counts = logical_and(counts, kernel_.tree().within_edges(operand->axes, kernel_.values));
  }
  std::string text =
      guarded(counts, fmt::format("{} += {} * {}", sum_in(kernel_.views[mma.d], product, kernel_.values),
                                  element(a, kernel_.values), element(b, kernel_.values)));
  if (const std::optional<Formula> scale = kernel_.product_plan().scale(product);
      scale && mma.atom != nullptr && mma.d == kernel_.store().from)
    text += " * " + formula_over(*scale, {}, kernel_.values);
  return text;
}

std::string Describer::describe(const op::Mma& mma) {
  std::string text = describe(mma, 0);
  if (mma.twin != kNoView) text += ";  " + describe(mma, 1);
  if (mma.atom == nullptr) return text;
  const Tensorization& instruction = kernel_.instruction();
  std::string shape;
  for (const LoopId id : {instruction.rows, instruction.columns, instruction.depth}) {
    append(shape, fmt::format("{} {}", kernel_.loop(id).name, print(kernel_.loop(id).extent)), " × ");
  }
  std::string how = fmt::format(
      "{} {}", kernel_.views[mma.lhs].low != kNoView ? "with the low parts, three" : "one", mma.atom->name);
  if (mma.twin != kNoView) how += mma.is_joined ? " for both" : " for each";
  return noted(text,
               fmt::format("{}: {}{}", how, shape, mma.accumulate.defined() ? "; the first overwrites" : ""));
}

std::string Describer::describe(const op::Promote& promote) {
  const View& from = kernel_.views[promote.from];
  const LoopValues values = over_indices(from, kernel_.values);
  const std::string total = sum_in(kernel_.views[promote.to], promote.product, values);
  const std::string text = fmt::format("{} += {}", total, sum_in(from, promote.product, values));
  if (!promote.scale) return noted(text, "promoted to true f32");
  return noted(text + " * " + formula_over(*promote.scale, promote.scales, values), "scaled in true f32");
}

std::string Describer::formula_over(const Formula& node, const std::vector<ViewId>& views,
                                    const LoopValues& values) {
  const std::string text = formula_text(node, [&](const Formula& leaf) {
    if (leaf.kind == Formula::Kind::Scalar) return kernel_.workload().scalars[leaf.index].name;
    const auto view =
        std::ranges::find(views, leaf.index, [&](ViewId id) { return kernel_.views[id].tensor; });
    return element(kernel_.views[view != views.end() ? *view : leaf.index], values);
  });
  const bool is_sum = node.kind == Formula::Kind::Add || node.kind == Formula::Kind::Subtract;
  return is_sum ? "(" + text + ")" : text;
}

std::string Describer::formula(const Formula& node, const std::function<std::string(int product)>& sum_of,
                               const LoopValues& values) {
  return formula_text(node, [&](const Formula& leaf) {
    if (leaf.kind == Formula::Kind::Product) return sum_of(leaf.index);
    if (leaf.kind == Formula::Kind::Scalar) return kernel_.workload().scalars[leaf.index].name;
    return element(kernel_.epilogue_input(leaf.index), values);
  });
}

std::string Describer::describe(const op::Store& store) {
  const View accumulators = kernel_.views[store.from].reduced();
  const View& result = kernel_.views[store.to];
  const LoopValues values = over_indices(accumulators, kernel_.values);
  const Output& how = store.how;
  std::string notes;
  if (how.scope == Scope::Shared)
    append(notes, how.via_tma ? "through shared memory and TMA" : "through shared memory");
  if (how.chunk > 0) append(notes, fmt::format("in chunks of {}", how.chunk));
  if (store.tile && store.tile->barrier_first) append(notes, "after a barrier");
  if (how.vector > 1 && !how.via_tma) append(notes, fmt::format("{} at a time", how.vector));
  const Expr exists = logical_and(kernel_.tree().within_edges(result.axes, values),
                                  kernel_.tree().avoids_overruns(result.axes, values));
  if (!exists.is(1)) append(notes, "within the edges");
  if (!kernel_.tree().avoids_repeats(result.axes, values).is(1)) append(notes, "each element once");
  const auto sum_of = [&](int product) { return sum_in(accumulators, product, values); };
  const std::string value = formula(store.formula, sum_of, values);
  const std::string text = fmt::format("{} = {}", element(result, values), value);
  return noted(indices_of(kernel_, accumulators).empty() ? text : "store " + text, notes);
}

std::string Describer::final_sum(const ResultFormula& result) {
  LoopValues values = kernel_.values;
  for (const Axis axis : kAxes) {
    if (kernel_.nest().roots[axis] != kNoLoop)
      values[kernel_.nest().roots[axis]] = make_var(std::string(name_of(axis)), {});
  }
  // The products' partial sums are neighbouring views.
  const auto sum_of = [&](int product) {
    return "sum(" + element(kernel_.views[kernel_.store().to + product], values) + " over part)";
  };
  return fmt::format("store {} = {}  # by a kernel of its own", element(kernel_.views[result.tensor], values),
                     formula(result.formula, sum_of, values));
}

std::string Describer::sum(const std::function<bool(const Loop&)>& is_summed, const std::string& where) {
  std::string loops;
  for (const LoopId id : kernel_.nest().order) {
    if (kernel_.loop(id).reducing() && is_summed(kernel_.loop(id))) append(loops, kernel_.loop(id).name);
  }
  return noted(fmt::format("acc = sum(acc over {})", loops), where);
}

std::string Describer::describe(const op::Stage& stage) {
  using Action = op::Stage::Action;
  const CopyPipeline& pipeline = kernel_.pipelines[stage.pipeline];
  switch (stage.action) {
    case Action::Acquire:
      return fmt::format("wait until {} free",
                         pipeline.stages > 1 ? "fill_slot is"
                                             : pipeline.name + (pipeline.views.size() > 1 ? " are" : " is"));
    case Action::Drain: return fmt::format("wait until the cluster has released {}", pipeline.name);
    case Action::Wait: return fmt::format("wait for {}", pipeline.name);
    case Action::Release:
      return fmt::format("release {}{}{}", pipeline.name, stage.count.is(0) ? "" : " of the iteration before",
                         stage.is_due.is(1) ? "" : ", if any");
    case Action::AdvanceWriter: return pipeline.stages > 1 ? "next fill_slot" : "";
    case Action::AdvanceReader: return pipeline.stages > 1 ? "next slot" : "";
    case Action::Skip: return fmt::format("skip {} slots of {}", print(stage.count), pipeline.name);
    case Action::OpenForWriting:
    case Action::OpenForReading:
    case Action::Commit: break;
  }
  return "";
}

std::string Describer::describe(const op::ReduceRegisters& /*reduce*/) {
  const auto is_local = [](const Loop& loop) {
    return loop.binding == Binding::VirtualThread ||
           (loop.binding == Binding::Serial && loop.rfactor_step >= 0);
  };
  return sum(is_local, "in registers");
}

std::string Describer::describe(const op::ReduceThreads& reduce) {
  const auto is_in_block = [](const Loop& loop) {
    return is_thread(loop.binding) || loop.binding == Binding::Warp || loop.binding == Binding::Warpgroup;
  };
  return sum(is_in_block, across("threads", reduce.scratch, reduce.barrier_first));
}

std::string Describer::describe(const op::ReduceCluster& reduce) {
  return sum([](const Loop& loop) { return loop.binding == Binding::Cluster; },
             across("the cluster", reduce.scratch, false));
}

std::string Describer::describe(const op::FixUp& /*fix_up*/) {
  return "acc = sum(acc over the tile's segments)  # the last block to arrive goes on";
}

std::string Describer::describe(const op::CountRowTiles& /*count*/) const {
  const Workload& workload = kernel_.workload();
  return fmt::format("group_rows, group_tiles, row_tiles = cut_groups({}, {})  # where each group starts",
                     workload.tensors[workload.groups.ends].name, kernel_.nest().groups.value().table.height);
}

std::string Describer::line(const Stmt& stmt) {
  if (const op::Any* any = as_tile(stmt))
    return std::visit([this](const auto& one) { return this->describe(one); }, *any);
  if (const auto* comment = stmt->as<Comment>()) return "# " + comment->text;
  if (const auto* let = stmt->as<Let>()) return fmt::format("{} = {}", let->var->name, print(let->value));
  if (const auto* assign = stmt->as<Assign>())
    return fmt::format("{} = {}", assign->var->name, print(assign->value));
  if (const auto* alloc = stmt->as<Alloc>())
    return fmt::format("{} = local[{}]", alloc->buffer->name, alloc->buffer->count);
  if (const auto* sync = stmt->as<Sync>()) return sync_name(*sync);
  if (stmt->as<PinRegisters>() != nullptr) return {};
  std::vector<Ref> refs;
  visit_refs(stmt, [&](const Ref& ref) { refs.push_back(ref); });
  std::string operands;
  auto ref = refs.begin();
  visit_operands(stmt, [&](const Expr& expr) {
    const bool is_index = ref != refs.end() && ref->index.get() == expr.get();
    append(operands, is_index ? loaded((ref++)->buffer, print(expr)) : print(expr));
  });
  return fmt::format("{}({})", instruction_name(stmt), operands);
}

}  // namespace tilewright::lowering
