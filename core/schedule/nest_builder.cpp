#include "schedule/nest_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "language/text.h"

namespace tilewright {
namespace {

constexpr std::size_t kMostLoops = 2048;
/// Of the spatial loops, and of the reducing ones. Below it, no index can overflow.
constexpr double kMostIterations = 0x1p52;

std::string_view describe(Mark mark) {
  constexpr std::array<std::string_view, 11> kWords{"bound",      "bound",      "factored",  "unrolled",
                                                    "vectorized", "tensorized", "pipelined", "specialized",
                                                    "persistent", "streamed",   "zigzagged"};
  return kWords[static_cast<int>(mark)];
}

/// Why a loop cannot have both marks; empty if it can.
std::string_view conflict(Mark a, Mark b) {
  if (b < a) std::swap(a, b);
  if (a == Mark::Tensorized || b == Mark::Tensorized)
    return "the instruction takes all its iterations at once";
  // A persistent block loop does run in sequence, which only the final nest can tell.
  const bool is_filled_ahead = b == Mark::Pipelined || b == Mark::Specialized;
  const bool needs_sequence = (is_filled_ahead && a != Mark::Bound) || b == Mark::Streamed;
  if (a == Mark::Bound || a == Mark::Virtual || a == Mark::Vectorized) {
    if (needs_sequence || (a != b && b == Mark::Vectorized) || (a == Mark::Bound && b == Mark::Unrolled)) {
      return "its iterations run side by side, not one after another";
    }
  }
  return {};
}

}  // namespace

NestBuilder::NestBuilder(Schedule& schedule, Scope& scope, const Declarations& declarations)
    : schedule_(schedule), scope_(scope), tensors_known_(declarations.tensors_known) {
  for (const Axis axis : kAxes) {
    const Size& size = schedule.workload.sizes[axis];
    const std::string name(name_of(axis));
    const bool exists = axis != Axis::B || schedule.workload.has_b();
    const bool dynamic = size.dynamic && exists;
    const ir::Range range{axis == Axis::K ? 0 : size.multiple, size.max - (size.max % size.multiple)};
    nest().sizes[axis] = dynamic ? ir::make_var(name, range, size.multiple) : ir::Expr(size.value);
    nest().roots[axis] = kNoLoop;
    if (exists) {
      NewLoop root{.sample = std::max<std::int64_t>(size.value, 1)};
      root.extent = dynamic ? nest().sizes[axis] : ir::Expr(root.sample);
      if (schedule.workload.grouped() && axis == Axis::B) root = {.extent = 1, .sample = 1};
      if (schedule.workload.grouped() && axis == Axis::M)
        root.extent = ir::make_var("rows", {1, kLargestSize});
      root.axes[axis] = true;
      nest().roots[axis] = add_loop({name}, root, -1);
      nest().order.push_back(nest().roots[axis]);
    }
    if (!declarations.size_known[axis] || (axis == Axis::B && !tensors_known_)) scope.define(name, {});
  }
}

const Workload& NestBuilder::workload() const {
  if (!tensors_known_) throw AlreadyRefused();
  return schedule_.workload;
}

language::Words NestBuilder::loop_names() const {
  language::Words names;
  for (const LoopId loop : nest().order) names.push_back(nest().loops[loop].name);
  return names;
}

NewLoop NestBuilder::shape_of(LoopId loop) const {
  return {nest().loops[loop].extent, history_[loop].sample, nest().loops[loop].axes, history_[loop].fuses};
}

void NestBuilder::require_live(const StepArgument& loop) const {
  const int step = history_[loop.loop].used_up_by;
  if (step < 0) return;
  language::Words heirs;
  for (const Loop& heir : nest().loops) {
    if (heir.step == step) heirs.push_back(heir.name);
  }
  throw Refusal(loop.span, fmt::format("the loop {} was used up by the {} on line {}; use {}", loop.text,
                                       schedule_.steps[step].name, line_of(step), language::listed(heirs)));
}

void NestBuilder::require_unmarked(const StepArgument& loop, std::string_view uses) const {
  const auto refuse = [&](std::string_view state, int step) {
    return Refusal(loop.span,
                   fmt::format("{} is {} (line {}), so it can no longer be {}; move this step above that one",
                               loop.text, state, line_of(step), uses));
  };
  const auto& marks = history_[loop.loop].marks;
  if (!marks.empty()) throw refuse(describe(marks[0].first), marks[0].second);
  for (const Cache& cache : nest().caches) {
    if (cache.at == loop.loop) throw refuse("the place of " + cache.name, cache.at_step);
  }
  if (nest().scale_caches.at == loop.loop) throw refuse("the place of the scales", nest().scale_caches.step);
}

std::int64_t NestBuilder::require_constant(const StepArgument& loop, std::string_view what) const {
  const ir::Expr& extent = this->loop(loop).extent;
  if (const auto value = extent.constant()) return *value;
  throw Refusal(
      loop.span,
      fmt::format("{} needs a constant extent, but that of {} is known only at run time; split "
                  "{} by a factor and use the inner loop{}",
                  what, loop.text, loop.text,
                  workload().grouped() && this->loop(loop).axes[Axis::M] ? "" : ", or compile the size in"));
}

void NestBuilder::require_distinct(const std::vector<StepArgument>& loops) {
  std::set<LoopId> seen;
  for (const StepArgument& loop : loops) {
    if (!seen.insert(loop.loop).second)
      throw Refusal(loop.span, fmt::format("the loop {} is named twice", loop.text));
  }
}

void NestBuilder::require_first(const StepCall& call, int earlier) const {
  if (earlier < 0) return;
  throw Refusal(call.span(), fmt::format("line {} already has {}; keep one of the two", line_of(earlier),
                                         schedule_.steps[earlier].text));
}

void NestBuilder::require_compatible(const StepArgument& loop, Mark mark) const {
  for (const auto& [earlier, step] : history_[loop.loop].marks) {
    if (describe(earlier) == describe(mark)) {
      throw Refusal(loop.span,
                    fmt::format("{} is already {}, by {} on line {}; keep one of the two", loop.text,
                                describe(mark), schedule_.steps[step].text, line_of(step)));
    }
    const std::string_view reason = conflict(earlier, mark);
    if (reason.empty()) continue;
    throw Refusal(loop.span,
                  fmt::format("{} cannot be both {} (line {}) and {}: {}; split it and give each step a part",
                              loop.text, describe(earlier), line_of(step), describe(mark), reason));
  }
}

void NestBuilder::mark(const StepCall& call, const StepArgument& loop, Mark mark) {
  require_compatible(loop, mark);
  history_[loop.loop].marks.emplace_back(mark, call.index);
}

int NestBuilder::marked_by(LoopId loop, Mark mark) const {
  for (const auto& [given, step] : history_[loop].marks) {
    if (given == mark) return step;
  }
  return -1;
}

LoopId NestBuilder::add_loop(const language::Name& name, const NewLoop& shape, int step) {
  const auto id = static_cast<LoopId>(history_.size());
  nest().loops.push_back({name.text, shape.extent, shape.axes, step});
  history_.push_back({shape.sample, shape.fuses});
  scope_.define(name.text, {Symbol::Kind::Loop, id, name.span.line});
  return id;
}

void NestBuilder::require_result_names(const StepCall& call, const std::vector<LoopId>& old,
                                       std::size_t count) const {
  const std::vector<language::Name>& names = call.syntax->results;
  if (names.size() != count) {
    const Span span = names.empty() ? call.span() : language::cover(names.front().span, names.back().span);
    throw Refusal(
        span, fmt::format("this {} makes {} loop{}, but {} {} named; it is written {}", call.info->name,
                          count, count == 1 ? "" : "s", names.empty() ? "none" : std::to_string(names.size()),
                          names.size() > 1 ? "are" : "is", call.info->signature));
  }
  std::set<std::string_view> seen;
  for (const language::Name& name : names) {
    if (!seen.insert(name.text).second) {
      throw Refusal(name.span, fmt::format("two results are called {}; give each its own name", name.text));
    }
    // The name of a loop that is used up is free again.
    const Symbol* symbol = scope_.find(name.text);
    const bool spent =
        symbol != nullptr && symbol->kind == Symbol::Kind::Loop &&
        (history_[symbol->index].used_up_by >= 0 || std::ranges::count(old, symbol->index) > 0);
    if (!spent) scope_.require_free(name);
  }
}

void NestBuilder::require_room(const StepCall& call, const std::vector<LoopId>& old,
                               const std::vector<NewLoop>& made) const {
  if (nest().order.size() - old.size() + made.size() > kMostLoops) {
    throw Refusal(call.span(), fmt::format("a nest has at most {} loops", with_commas(kMostLoops)));
  }
  for (const bool reducing : {false, true}) {
    double iterations = 1;
    for (const LoopId loop : nest().order) {
      if (nest().loops[loop].reducing() == reducing) iterations *= static_cast<double>(history_[loop].sample);
    }
    for (const LoopId loop : old) {
      if (nest().loops[loop].reducing() == reducing) iterations /= static_cast<double>(history_[loop].sample);
    }
    for (const NewLoop& loop : made) {
      if (loop.axes[Axis::K] == reducing) iterations *= static_cast<double>(loop.sample);
    }
    if (iterations > kMostIterations) {
      throw Refusal(call.span(),
                    fmt::format("the {} loops would run {:.2g} times, over the limit of 2^52; use smaller "
                                "factors",
                                reducing ? "reducing" : "spatial", iterations));
    }
  }
}

std::vector<LoopId> NestBuilder::make_loops(const StepCall& call, const std::vector<LoopId>& old,
                                            const std::vector<NewLoop>& made) {
  require_result_names(call, old, made.size());
  require_room(call, old, made);
  for (const LoopId loop : old) history_[loop].used_up_by = call.index;
  std::vector<LoopId> ids;
  ids.reserve(made.size());
  for (std::size_t i = 0; i < made.size(); ++i)
    ids.push_back(add_loop(call.syntax->results[i], made[i], call.index));
  return ids;
}

int NestBuilder::place_of(LoopId loop) const {
  return static_cast<int>(std::ranges::find(nest().order, loop) - nest().order.begin());
}

void NestBuilder::replace_in_order(LoopId first, int count, const std::vector<LoopId>& made) {
  std::vector<LoopId>& order = nest().order;
  const auto place = order.begin() + place_of(first);
  order.insert(order.erase(place, place + count), made.begin(), made.end());
}

void NestBuilder::permute(const std::vector<LoopId>& loops) {
  const std::set<LoopId> moved(loops.begin(), loops.end());
  auto next = loops.begin();
  for (LoopId& loop : nest().order) {
    if (moved.contains(loop)) loop = *next++;
  }
}

void NestBuilder::unless_refused(const language::Words& steps) const {
  for (const std::string& step : refused_) {
    if (find_step(step) == nullptr || std::ranges::count(steps, step) > 0) throw AlreadyRefused();
  }
}

}  // namespace tilewright
