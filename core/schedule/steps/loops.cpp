// split, tile, fuse and reorder: the steps that shape the nest.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "ir/packing.h"
#include "schedule/nest_builder.h"
#include "schedule/steps/families.h"

namespace tilewright {
namespace {

/// Each fuse uses its index several times, so the indices of a chain grow exponentially.
constexpr int kDeepestFuses = 6;

enum class Tail : std::uint8_t { Guard, Shift };

NewLoop fixed(const NewLoop& whole, std::int64_t extent) { return {extent, extent, whole.axes, whole.fuses}; }

/// The loop that covers `whole` when each of its iterations takes `each`.
NewLoop rest(const NewLoop& whole, std::int64_t each) {
  return {ir::ceil_div(whole.extent, each), (whole.sample + each - 1) / each, whole.axes, whole.fuses};
}

std::vector<NewLoop> pieces_of(const NewLoop& whole, const std::vector<StepArgument>& factors) {
  std::vector<NewLoop> pieces(1);
  std::int64_t inner = 1;
  for (const StepArgument& factor : factors) {
    if (factor.number > kLargestSize / inner) {
      throw Refusal(factor.span, fmt::format("the factors multiply to over {}, the limit of a size",
                                             with_commas(kLargestSize)));
    }
    inner *= factor.number;
    pieces.push_back(fixed(whole, factor.number));
  }
  pieces[0] = rest(whole, inner);
  return pieces;
}

void record_split(NestBuilder& builder, LoopId whole, const std::vector<LoopId>& pieces,
                  const ir::Expr& last_start = {}) {
  builder.nest().splits.push_back({whole, pieces, last_start});
  builder.replace_in_order(whole, 1, pieces);
}

/// Where the last tile starts once it is shifted back. Along a tensor's rows, it stays on 16 bytes if the
/// others do.
ir::Expr shifted_start(const NestBuilder& builder, const StepCall& call) {
  const StepArgument& loop = call["loop"];
  const Span span = call["tail"].syntax->span;
  if (builder.loop(loop).reducing())
    throw Refusal(
        span, fmt::format("a shifted tile of {} would add some products twice; drop tail=shift", loop.text));
  const Axis axis = builder.loop(loop).axes[Axis::M] ? Axis::M : Axis::N;
  if (loop.loop != builder.nest().roots[axis]) {
    const bool is_batch = !builder.loop(loop).axes[axis];
    throw Refusal(span,
                  fmt::format("tail=shift keeps a tile within the whole of m or n, and {} {}; move it to the "
                              "first split of {}",
                              loop.text, is_batch ? "runs over the batch" : "was made by an earlier step",
                              is_batch ? "m or n" : name_of(axis)));
  }
  if (call.find("parts") != nullptr)
    throw Refusal(span, "tail=shift needs the tile's extent; give factors in place of parts=");
  std::int64_t tile = 1;
  for (const StepArgument& factor : call.all("factor")) tile *= factor.number;
  std::int64_t unit = 1;
  for (int i = 0; i < std::ssize(builder.workload().tensors); ++i) {
    const Tensor tensor = as_read(builder.workload(), i, builder.scope().packs_constants());
    if (tensor.is_contiguous_along(axis)) unit = std::max<std::int64_t>(unit, elements_in(16, tensor.type));
  }
  return ir::round_up(ir::max(builder.loop(loop).extent - tile, 0), std::gcd(unit, tile));
}

void split(NestBuilder& builder, const StepCall& call) {
  const StepArgument& loop = call["loop"];
  builder.require_unmarked(loop, "split");
  const std::vector<StepArgument> factors = call.all("factor");
  const StepArgument* parts = call.find("parts");
  if (factors.empty() == (parts == nullptr)) {
    throw Refusal(call.span(),
                  fmt::format("split takes either inner extents, as in split({0}, 16), or the outer one, "
                              "as in split({0}, parts=4)",
                              loop.text));
  }
  const NewLoop whole = builder.shape_of(loop.loop);
  const std::vector<NewLoop> pieces =
      parts != nullptr ? std::vector{fixed(whole, parts->number), rest(whole, parts->number)}
                       : pieces_of(whole, factors);
  const StepArgument* tail = call.find("tail");
  const bool shifts = tail != nullptr && tail->as<Tail>() == Tail::Shift;
  const ir::Expr last_start = shifts ? shifted_start(builder, call) : ir::Expr();
  record_split(builder, loop.loop, builder.make_loops(call, {loop.loop}, pieces), last_start);
}

void tile(NestBuilder& builder, const StepCall& call) {
  const StepArgument& first = call["first"];
  const StepArgument& second = call["second"];
  NestBuilder::require_distinct({first, second});
  builder.require_unmarked(first, "split");
  builder.require_unmarked(second, "split");
  const std::vector<NewLoop> a = pieces_of(builder.shape_of(first.loop), {call["first_factor"]});
  const std::vector<NewLoop> b = pieces_of(builder.shape_of(second.loop), {call["second_factor"]});
  const std::vector<LoopId> made =
      builder.make_loops(call, {first.loop, second.loop}, {a[0], b[0], a[1], b[1]});
  record_split(builder, first.loop, {made[0], made[2]});
  record_split(builder, second.loop, {made[1], made[3]});
  builder.permute(made);
}

void require_neighbours(const NestBuilder& builder, const StepArgument& outer, const StepArgument& inner) {
  if (builder.loop(outer).reducing() != builder.loop(inner).reducing()) {
    const bool outer_reduces = builder.loop(outer).reducing();
    throw Refusal(inner.span,
                  fmt::format("{} is spatial and {} is reducing; fused loops are all of one kind",
                              (outer_reduces ? inner : outer).text, (outer_reduces ? outer : inner).text));
  }
  const int place = builder.place_of(outer.loop);
  const int gap = builder.place_of(inner.loop) - place;
  if (gap == 1) return;
  builder.unless_refused({"reorder", "tile"});
  if (gap < 0) {
    throw Refusal(inner.span,
                  fmt::format("fuse takes loops outermost first, and {1} stands outside {0}; name them "
                              "in that order, or put reorder({0}, {1}) before this step",
                              outer.text, inner.text));
  }
  const language::Words names = builder.loop_names();
  const language::Words between(names.begin() + place + 1, names.begin() + place + gap);
  throw Refusal(inner.span,
                fmt::format("{} and {} are not neighbours: {} stand{} between them; put reorder({}, {}) "
                            "before this step",
                            outer.text, inner.text, language::listed(between, "and"), gap == 2 ? "s" : "",
                            inner.text, between[0]));
}

void fuse(NestBuilder& builder, const StepCall& call) {
  const std::vector<StepArgument> parts = call.all("loop");
  const StepArgument* group = call.find("group");
  if (parts.size() < 2) throw Refusal(call.span(), "fuse takes two or more loops");
  if (group != nullptr && parts.size() != 2) {
    throw Refusal(group->span, fmt::format("group walks two loops in bands, not {}; fuse these in two steps",
                                           parts.size()));
  }
  NestBuilder::require_distinct(parts);
  Fuse result{.group = group != nullptr ? group->number : 0};
  NewLoop fused{1};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    builder.require_unmarked(parts[i], "fused");
    if (i > 0) require_neighbours(builder, parts[i - 1], parts[i]);
    const NewLoop part = builder.shape_of(parts[i].loop);
    fused.extent = fused.extent * part.extent;
    fused.sample *= part.sample;
    fused.fuses = std::max(fused.fuses, part.fuses + 1);
    if (fused.fuses > kDeepestFuses) {
      throw Refusal(parts[i].span, fmt::format("{} already descends from a chain of {} fuses, which is the "
                                               "limit; one fuse can take many loops",
                                               parts[i].text, kDeepestFuses));
    }
    for (const Axis axis : kAxes) fused.axes[axis] = fused.axes[axis] || part.axes[axis];
    result.parts.push_back(parts[i].loop);
  }
  result.fused = builder.make_loops(call, result.parts, {fused})[0];
  builder.replace_in_order(parts[0].loop, static_cast<int>(parts.size()), {result.fused});
  builder.nest().fuses.push_back(std::move(result));
}

void reorder(NestBuilder& builder, const StepCall& call) {
  if (call.arguments.empty())
    throw Refusal(call.span(), "reorder takes the loops in their new order, outermost first");
  NestBuilder::require_distinct(call.arguments);
  std::vector<LoopId> loops;
  loops.reserve(call.arguments.size());
  for (const StepArgument& argument : call.arguments) loops.push_back(argument.loop);
  builder.permute(loops);
}

}  // namespace

std::vector<StepInfo> loop_steps() {
  using enum ArgumentKind;
  using enum Presence;
  return {
      {.name = "split",
       .signature = "outer, inner, ... = split(loop, factor, ...) or split(loop, parts=N)",
       .help =
           "Cuts a loop into several, which take its place. The factors are the extents of the inner loops, "
           "and "
           "the outermost takes the rest. Any positive factor is legal: iterations past the end are skipped.",
       .parameters =
           {{"loop", Loop, Required, "The loop to cut; it is used up."},
            {"factor", Integer, Repeated, "The extent of each inner loop, outermost first."},
            {"parts", Integer, Option, "Fixes the outer extent instead; the inner loop takes the rest."},
            {"tail",
             Word,
             Option,
             "For `m` or `n`: `shift` moves the last tile back to end at the edge, so that it overlaps "
             "the one before. That spares TMA its zero fill, which is slower than a load.",
             {"guard", "shift"}}},
       .defines = Defines::Loops,
       .example = "mo, mt, mi = split(m, 16, 8)",
       .apply = split},
      {.name = "tile",
       .signature = "outer1, outer2, inner1, inner2 = tile(first, second, first_factor, second_factor)",
       .help = "Splits two loops, and puts both outer loops before both inner ones.",
       .parameters = {{"first", Loop, Required, "A loop; it is used up."},
                      {"second", Loop, Required, "Another; it is used up."},
                      {"first_factor", Integer, Required, "The tile's extent along the first."},
                      {"second_factor", Integer, Required, "The tile's extent along the second."}},
       .defines = Defines::Loops,
       .example = "mo, no, mi, ni = tile(m, n, 64, 32)",
       .apply = tile},
      {.name = "fuse",
       .signature = "fused = fuse(loop, loop, ..., group=N)",
       .help = "Joins neighbouring loops, all spatial or all reducing, into one.",
       .parameters =
           {{"loop", Loop, Repeated, "Two or more neighbours, outermost first; they are used up."},
            {"group",
             Integer,
             Option,
             "Walks two loops in bands of this many of the first, so that blocks running together share "
             "data in L2. The last band may be short.",
             {},
             1,
             kDefaultMaxSize}},
       .defines = Defines::Loops,
       .example = "t = fuse(mo, no, group=4)",
       .setting = "mo, no, mi, ni = tile(m, n, 64, 32)\n",
       .apply = fuse},
      {.name = "reorder",
       .signature = "reorder(loop, loop, ...)",
       .help = "Permutes the named loops among the places that they hold. The others stay where they are.",
       .parameters = {{"loop", Loop, Repeated, "The loops in their new order, outermost first."}},
       .example = "reorder(ko, ni, ki)",
       .setting = "no, ni = split(n, 8)\nko, ki = split(k, 32)\n",
       .apply = reorder},
  };
}

}  // namespace tilewright
