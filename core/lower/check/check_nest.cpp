#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "ir/node.h"
#include "lower/passes.h"

namespace tilewright::lowering {
namespace {

/// With more, lowering could not go on to find further errors.
constexpr std::int64_t kMostThreadsLowered = std::int64_t{64} * kMaxThreadsPerBlock;

class NestChecker {
 public:
  NestChecker(const Context& context, Report& report)
      : context_(context), nest_(context.nest()), report_(report) {}

  Diagnostics run() {
    check_target();
    check_bindings();
    check_threads();
    check_cluster();
    if (context_.tensorized()) check_instruction();
    check_fast_accumulation();
    check_vectorize();
    for (const Cache& cache : nest_.caches) check_cache(cache);
    for (const Pipeline& pipeline : nest_.pipelines) check_pipeline(pipeline);
    check_persistence();
    if (nest_.groups) check_groups();
    return errors_;
  }

 private:
  void refuse(int step, std::string message) {
    errors_.push_back({context_.span_of(step), std::move(message)});
  }
  [[nodiscard]] const std::string& name(LoopId id) const { return nest_.loops[id].name; }
  [[nodiscard]] std::ptrdiff_t position(LoopId id) const {
    return id == kNoLoop ? -1 : std::ranges::find(nest_.order, id) - nest_.order.begin();
  }

  /// The product of the extents of some bound loops, spelled out, and the last step that bound one.
  struct Tally {
    std::int64_t product = 1;
    std::string factors;
    int step = -1;
  };

  template <typename Predicate>
  [[nodiscard]] Tally tally(Predicate counts) const {
    Tally total;
    for (const LoopId id : nest_.order) {
      const Loop& loop = nest_.loops[id];
      if (!counts(loop.binding)) continue;
      const std::int64_t extent = loop.extent.constant().value_or(1);
      total.product = ir::saturating_multiply(total.product, extent);
      total.factors += fmt::format("{}{} {}", total.factors.empty() ? "" : " × ", loop.name, extent);
      total.step = std::max(total.step, loop.bind_step);
    }
    return total;
  }

  [[nodiscard]] Tally tally_of(Binding wanted) const {
    return tally([wanted](Binding binding) { return binding == wanted; });
  }

  /// The serial loops that stand inside `loop`, but for those of an instruction.
  [[nodiscard]] std::vector<std::string> serial_inside(LoopId loop) const {
    std::vector<std::string> names;
    for (const LoopId id : nest_.order | std::views::drop(position(loop) + 1)) {
      if (nest_.loops[id].binding == Binding::Serial && !context_.in_instruction(id))
        names.push_back(name(id));
    }
    return names;
  }

  /// Refuses a step that takes the `innermost` loops, the first of which is `first`, if others stand inside.
  void check_innermost(int step, std::string_view takes, LoopId first, const std::string& innermost) {
    const std::vector<std::string> inside = serial_inside(first);
    if (inside.empty()) return;
    refuse(step, fmt::format("{0}, but {1} stand{2} inside {3}; add reorder({1}, {4})", takes,
                             fmt::join(inside, ", "), inside.size() == 1 ? "s" : "", name(first), innermost));
  }

  void refuse_instruction() {
    const MmaAtom& atom = context_.atom();
    std::string way_out = "bind threads instead";
    for (const MmaAtom& other : all_atoms()) {
      if (other.operands != atom.operands || !other.runs_on(context_.target())) continue;
      way_out = fmt::format("tensorize {}×{}×{} with {} instead", other.rows, other.most_columns,
                            other.depth(), other.name);
    }
    refuse(context_.instruction().step, fmt::format("{} needs {}, and this is for {}; {}", atom.name,
                                                    atom.needs, context_.target().name, way_out));
  }

  [[nodiscard]] bool by_warpgroups() const { return context_.product_threads() == kWarpgroupSize; }

  void check_target() {
    const Target& target = context_.target();
    for (const Tensor& tensor : context_.workload().tensors) {
      const int least = info(tensor.type).least_sm;
      if (target.sm >= least) continue;
      errors_.push_back(
          {tensor.span, fmt::format("{} needs sm_{} or later, and this is for {}; give {} another type",
                                    name_of(tensor.type), least, target.name, tensor.name)});
    }
    if (context_.tensorized() && !context_.atom().runs_on(target)) refuse_instruction();
    if (target.has_tma) return;
    for (const Cache& cache : nest_.caches) {
      if (cache.via != Via::Tma) continue;
      refuse(cache.step,
             fmt::format("TMA needs sm_90a or later, and this is for {}; use via=async", target.name));
    }
    if (nest_.output.via_tma) {
      refuse(nest_.output.step,
             fmt::format("TMA needs sm_90a or later, and this is for {}; use vector={} instead", target.name,
                         elements_in(16, context_.workload().tensors[context_.workload().result].type)));
    }
  }

  void check_bindings() {
    for (const LoopId id : nest_.order) {
      const Loop& loop = nest_.loops[id];
      if (loop.zigzag_step >= 0 && (loop.binding != Binding::Serial || context_.in_instruction(id))) {
        refuse(loop.zigzag_step,
               fmt::format(
                   "zigzag takes a serial loop, and the iterations of {} run side by side; drop this step",
                   loop.name));
      }
      const bool by_warps = loop.binding == Binding::Warp || loop.binding == Binding::Warpgroup;
      if (by_warps && !context_.tensorized()) {
        refuse(loop.bind_step,
               fmt::format("{} is bound to {}, which goes with tensorize; add a tensorize step, or "
                           "bind it to threadIdx.x, y or z",
                           loop.name, name_of(loop.binding)));
      } else if (is_thread(loop.binding) && context_.tensorized()) {
        refuse(loop.bind_step,
               fmt::format("{} is bound to {}, but tensorize lays out the threads itself; bind it to {}",
                           loop.name, name_of(loop.binding), by_warpgroups() ? "warpgroup" : "warp"));
      } else if (loop.binding == Binding::Warp && by_warpgroups()) {
        refuse(loop.bind_step,
               fmt::format("{} is bound to warp, but four warps issue a {} together; bind it to warpgroup",
                           loop.name, context_.atom().name));
      } else if (loop.binding == Binding::Warpgroup && !by_warpgroups() &&
                 tally_of(Binding::Warp).product != 4) {
        refuse(loop.bind_step,
               fmt::format(
                   "{} is bound to warpgroup, but {} has no loops of 4 warps to fill one; bind it to warp",
                   loop.name, context_.atom().name));
      }
      if (loop.binding != Binding::Serial && !is_block(loop.binding) && !loop.extent.constant()) {
        refuse(loop.bind_step,
               fmt::format("{} has a run-time extent, so it cannot be bound to {}; split it and bind "
                           "the inner piece",
                           loop.name, name_of(loop.binding)));
      }
    }
  }

  void check_threads() {
    Tally threads = tally([](Binding binding) {
      return is_thread(binding) || binding == Binding::Warp || binding == Binding::Warpgroup;
    });
    if (context_.tensorized()) {
      const int lanes = context_.product_threads();
      threads.product = ir::saturating_multiply(threads.product, lanes);
      threads.factors += fmt::format("{}{} lanes", threads.factors.empty() ? "" : " × ", lanes);
    }
    if (nest_.consumers.value > 1 && threads.product % kWarpSize != 0) {
      refuse(nest_.consumers.step,
             fmt::format("consumer groups take turns by whole warps, but each has {} threads; "
                         "bind a multiple of 32, or drop consumers=2",
                         threads.product));
    }
    std::int64_t total = ir::saturating_multiply(threads.product, nest_.consumers.value);
    if (nest_.consumers.value > 1) threads.factors += " × 2 consumer groups";
    if (context_.specialize_step() >= 0) {
      total += kWarpgroupSize;
      threads.factors += ", and 128 for the producer";
    }
    if (total <= kMaxThreadsPerBlock) return;
    (total <= kMostThreadsLowered ? report_.errors : errors_)
        .push_back(
            {context_.span_of(threads.step),
             fmt::format("a block needs {} threads ({}), over the limit of {}; bind shorter loops, and "
                         "leave the rest to each thread",
                         total, threads.factors, kMaxThreadsPerBlock)});
  }

  /// Another binding for the cluster's loops, if the grid has a dimension left for each.
  [[nodiscard]] std::string way_off_the_cluster() const {
    std::vector<std::string_view> free;
    for (const Binding binding : {Binding::BlockX, Binding::BlockY, Binding::BlockZ}) {
      if (tally_of(binding).step < 0) free.push_back(name_of(binding));
    }
    std::vector<std::string> moves;
    for (const LoopId id : nest_.order) {
      if (nest_.loops[id].binding != Binding::Cluster || nest_.loops[id].extent.is(1)) continue;
      if (moves.size() == free.size()) return "";
      moves.push_back(fmt::format("{} to {}", name(id), free[moves.size()]));
    }
    return fmt::format(", or bind {} instead", fmt::join(moves, " and "));
  }

  void check_cluster() {
    const Tally blocks = tally_of(Binding::Cluster);
    const Target& target = context_.target();
    if (blocks.product <= target.max_cluster) return;
    refuse(blocks.step,
           target.max_cluster == 1
               ? fmt::format("a cluster of {} blocks ({}) needs sm_90a or later, and this is for {}; make "
                             "it 1{}",
                             blocks.product, blocks.factors, target.name, way_off_the_cluster())
               : fmt::format("a cluster of {} blocks ({}) is over the limit of {} on {}; bind a shorter loop",
                             blocks.product, blocks.factors, target.max_cluster, target.name));
  }

  void check_instruction() {
    const Tensorization& instruction = context_.instruction();
    const std::string loops =
        fmt::format("{}, {}, {}", name(instruction.rows), name(instruction.columns), name(instruction.depth));
    const auto first =
        std::ranges::find_if(nest_.order, [&](LoopId id) { return context_.in_instruction(id); });
    check_innermost(instruction.step, "tensorize takes the three innermost loops", *first, loops);
    for (const LoopId id : {instruction.rows, instruction.columns, instruction.depth}) {
      const Loop& loop = nest_.loops[id];
      const int step = std::max({loop.bind_step, loop.rfactor_step, loop.vectorize_step});
      if (step < 0) continue;
      refuse(step,
             fmt::format(
                 "{} is spread over the lanes of an instruction, so it cannot also take {}; drop this step",
                 loop.name, context_.schedule().steps[step].name));
    }
    const int rows_of = context_.row_operand();
    if (context_.touches(instruction.rows, context_.column_operand()) ||
        context_.touches(instruction.columns, rows_of)) {
      refuse(instruction.step,
             fmt::format("the instruction's rows ({}) must run along one operand alone and its columns "
                         "({}) along the other; tensorize a piece of m and a piece of n",
                         name(instruction.rows), name(instruction.columns)));
    } else if (context_.atom().reads_shared) {
      check_shared_operand(context_.column_operand());
    }
  }

  void check_shared_operand(int tensor) {
    const Cache* last = nullptr;
    for (const Cache& cache : nest_.caches) last = cache.tensor == tensor ? &cache : last;
    if (last != nullptr && last->scope == Scope::Shared) return;
    const std::string& operand = context_.workload().tensors[tensor].name;
    const bool is_local = last != nullptr && last->scope == Scope::Local;
    refuse(is_local ? last->step : context_.instruction().step,
           fmt::format("{} reads the operand of its columns, {}, from shared memory; {}",
                       context_.atom().name, operand,
                       is_local ? fmt::format("drop {}, or make it shared", last->name)
                                : fmt::format("add cache_read({}, shared, at=...)",
                                              last != nullptr ? last->name : operand)));
  }

  void check_fast_accumulation() {
    if (nest_.fast_accumulation_step < 0 || (context_.tensorized() && context_.atom().sum_bits)) return;
    report_.warn(context_.span_of(nest_.fast_accumulation_step),
                 "only FP8 on tensor cores is promoted, so this step has no effect");
  }

  void check_vectorize() {
    const auto vector = std::ranges::find_if(nest_.order, [&](LoopId id) {
      return nest_.loops[id].vectorize_step >= 0 && !context_.in_instruction(id);
    });
    if (vector == nest_.order.end()) return;
    const int step = nest_.loops[*vector].vectorize_step;
    if (context_.tensorized()) {
      return refuse(step, "vectorize takes the innermost loop, and tensorize has that; drop this step");
    }
    check_innermost(step, "vectorize takes the innermost loop", *vector, name(*vector));
  }

  void check_cache(const Cache& cache) {
    if (cache.at == kNoLoop && cache.source < 0) return;
    const int step = std::max(cache.step, cache.at_step);
    for (const LoopId id : nest_.order) {
      if (!context_.in_instruction(id) || position(id) > position(cache.at)) continue;
      refuse(step, fmt::format("{} stands at {}, within one instruction; place it at a loop outside {}",
                               cache.name, name(cache.at), name(id)));
      return;
    }
    if (cache.source < 0) return;
    const Cache& source = nest_.caches[cache.source];
    if (position(source.at) <= position(cache.at)) return;
    refuse(std::max(step, source.at_step),
           fmt::format("{0} reads {1}, which is filled further in, at {2}; place {0} at {2} or inside it",
                       cache.name, source.name, name(source.at)));
  }

  [[nodiscard]] std::string way_to_persist(LoopId loop) const {
    if (!nest_.persistence) return fmt::format("add persistent({})", name(loop));
    return fmt::format("make {} the persistent loop in place of {}", name(loop),
                       name(nest_.persistence->loop));
  }

  void check_pipeline(const Pipeline& pipeline) {
    const auto is_here = [&](const Cache& cache) { return cache.at == pipeline.loop; };
    const auto is_shared = [&](const Cache& cache) { return is_here(cache) && cache.scope == Scope::Shared; };
    const auto is_loaded = [&](const Cache& cache) {
      return is_shared(cache) && (cache.source < 0 || nest_.caches[cache.source].scope == Scope::Global);
    };
    const Binding binding = nest_.loops[pipeline.loop].binding;
    if (binding != Binding::Serial && !(nest_.persistence && nest_.persistence->loop == pipeline.loop)) {
      refuse(pipeline.step,
             fmt::format(
                 "{} is bound to {}, so its iterations run side by side and none can be filled ahead; {}",
                 name(pipeline.loop), name_of(binding),
                 is_block(binding) ? way_to_persist(pipeline.loop) : "pipeline a serial loop"));
    } else if (std::ranges::none_of(nest_.caches, is_here)) {
      refuse(pipeline.step, fmt::format("no cache stands at {0}, so there is nothing to fill ahead; add "
                                        "cache_read(A, shared, at={0}), or drop this step",
                                        name(pipeline.loop)));
    } else if (pipeline.specialize_step >= 0 && std::ranges::none_of(nest_.caches, is_shared)) {
      refuse(
          pipeline.specialize_step,
          fmt::format("a producer cannot fill other threads' registers, and no cache at {} is shared; drop "
                      "this step",
                      name(pipeline.loop)));
    } else if (pipeline.specialize_step >= 0 && std::ranges::none_of(nest_.caches, is_loaded)) {
      report_.warn(context_.span_of(pipeline.specialize_step),
                   fmt::format("a producer runs copies from global memory, so the consumers run those at {}",
                               name(pipeline.loop)));
    }
  }

  void check_groups() {
    for (const Split& split : nest_.splits) {
      if (split.whole != nest_.roots[Axis::B]) continue;
      refuse(nest_.loops[split.pieces.front()].step,
             fmt::format("in a grouped problem {} runs once, and the rows pick their group; split m instead",
                         name(split.whole)));
    }
    for (const LoopId id : context_.tree().leaves(nest_.groups.value().loop)) {
      if (!context_.in_instruction(id)) continue;
      refuse(context_.instruction().step,
             fmt::format(
                 "{} runs over the rows of several groups, and an instruction multiplies those of one; split "
                 "m by factors first, and tensorize the innermost piece",
                 name(id)));
    }
    if (nest_.prefetch > 0) {
      report_.warn(context_.span_of(nest_.overlap_launch_step),
                   "no tile is known until the ends can be read, so prefetch has no effect");
    }
  }

  void check_persistence() {
    if (!nest_.persistence) {
      if (nest_.consumers.value <= 1) return;
      refuse(
          nest_.consumers.step,
          "consumers=2 takes alternate tiles of a persistent loop, and there is none; add persistent(...)");
      return;
    }
    const LoopId streamed = nest_.persistence->streamed;
    if (streamed == kNoLoop) return;
    const auto outermost = std::ranges::find_if(nest_.order, [&](LoopId id) {
      return nest_.loops[id].reducing() && nest_.loops[id].binding == Binding::Serial;
    });
    const Loop& loop = nest_.loops[streamed];
    if (!loop.reducing() || loop.binding != Binding::Serial || context_.in_instruction(streamed) ||
        loop.vectorize_step >= 0) {
      refuse(nest_.persistence->step,
             fmt::format("stream_k shares out a plain serial loop over k, which {} is not; "
                         "split k and name the outer piece",
                         loop.name));
    } else if (*outermost != streamed) {
      refuse(nest_.persistence->step,
             fmt::format("stream_k shares out the outermost serial loop over k, which is {1}, "
                         "not {0}; name {1}, or add reorder({0}, {1})",
                         loop.name, name(*outermost)));
    }
  }

  const Context& context_;
  const Nest& nest_;
  Report& report_;
  Diagnostics errors_;  ///< Those past which lowering cannot go on.
};

}  // namespace

void check_nest(const Context& context, Report& report) {
  if (Diagnostics errors = NestChecker(context, report).run(); !errors.empty())
    throw Refusal(std::move(errors));
}

}  // namespace tilewright::lowering
