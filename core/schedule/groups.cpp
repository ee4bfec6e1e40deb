#include "schedule/groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "language/edit.h"
#include "language/spelling.h"
#include "schedule/declarations.h"
#include "schedule/evaluate.h"
#include "schedule/scope.h"

namespace tilewright {
namespace {

using language::GroupStatement;

int read_ends(const GroupStatement& statement, const Scope& scope, const Workload& workload) {
  const language::Name& name = statement.ends;
  const Symbol* symbol = scope.find(name.text);
  if (symbol == nullptr || symbol->kind != Symbol::Kind::Tensor) {
    language::refuse_unknown(name.span, name.text, scope.names_of(Symbol::Kind::Tensor),
                             fmt::format("there is no tensor '{}'", name.text),
                             fmt::format("declare it, as in: tensor {}[b] i32", name.text));
  }
  const Tensor& ends = workload.tensors[symbol->index];
  if (ends.axes != std::vector{Axis::B} || ends.type != DataType::I32 || ends.has_blocks()) {
    throw Refusal(symbol->index > kTensorC ? ends.span : name.span,
                  fmt::format("groups need a tensor with one i32 for each, as in: tensor {}[b] i32",
                              symbol->index > kTensorC ? ends.name : "ends"));
  }
  return symbol->index;
}

GroupRouting read_routing(const GroupStatement& statement, const Scope& scope) {
  GroupRouting routing;
  if (statement.skew) {
    // As it was written, and not the nearest f32.
    routing.skew = std::stod(fmt::format("{}", evaluate_real(*statement.skew, scope)));
    if (routing.skew < 0 || routing.skew > kLargestSkew)
      throw Refusal(statement.skew->span, fmt::format("a skew is from 0 to {}", kLargestSkew));
  }
  if (statement.seed) routing.seed = evaluate_in_range(*statement.seed, scope, "a seed", 0, kLargestSize);
  for (const language::Expression& count : statement.counts)
    routing.counts.push_back(evaluate_in_range(count, scope, "a group's rows", 0, kDefaultMaxSize));
  return routing;
}

void mark_as_of_groups(Nest& nest, LoopId loop) {
  if (std::exchange(nest.loops[loop].axes[Axis::B], true)) return;
  for (const Split& split : nest.splits) {
    if (split.whole != loop) continue;
    for (const LoopId piece : split.pieces) mark_as_of_groups(nest, piece);
  }
  for (const Fuse& fuse : nest.fuses) {
    if (std::ranges::count(fuse.parts, loop) > 0) mark_as_of_groups(nest, fuse.fused);
  }
}

/// A serial loop of one iteration would only stand between the loop over tiles and that over k.
void drop_idle_batch(Nest& nest) {
  const LoopId batch = nest.roots[Axis::B];
  const bool is_used = nest.loops[batch].binding != Binding::Serial || nest.scale_caches.at == batch ||
                       std::ranges::count(nest.caches, batch, &Cache::at) > 0 ||
                       std::ranges::count(nest.pipelines, batch, &Pipeline::loop) > 0;
  if (!is_used && std::erase(nest.order, batch) > 0) nest.roots[Axis::B] = kNoLoop;
}

}  // namespace

bool has_groups(std::string_view text) { return !language::parse(text).groups.empty(); }

std::string write_routing(std::string_view text, const GroupRouting& routing) {
  const language::SyntaxTree tree = language::parse(text);
  if (tree.groups.empty()) return std::string(text);
  const GroupStatement& statement = tree.groups.front();
  return language::replace_statement(
      tree.text, statement.span.line,
      fmt::format("group {} by {}{}", statement.axis.text, statement.ends.text, routing_clause(routing)));
}

std::int64_t busy_batches(const Workload& workload) {
  const auto [b, m, n, k] = workload.sample_sizes().values;
  return workload.grouped() ? count_row_tiles(deal_rows(workload.groups.routing, b, m), m, kLargestSize) : b;
}

std::int64_t rows_of_batch(const Workload& workload) {
  const std::int64_t groups = workload.grouped() ? std::max<std::int64_t>(busy_batches(workload), 1) : 1;
  return (workload.sizes[Axis::M].value + groups - 1) / groups;
}

void read_groups(const Scope& scope, Workload& workload) {
  const std::vector<GroupStatement>& statements = scope.tree().groups;
  if (statements.empty()) {
    if (std::ranges::count(scope.tree().broken, "group", &language::BrokenDeclaration::keyword) > 0)
      throw AlreadyRefused();
    return;
  }
  const GroupStatement& statement = statements.front();
  if (statements.size() > 1)
    throw Refusal(statements[1].span,
                  fmt::format("the rows are already grouped on line {}", statement.span.line));
  if (statement.axis.text != "m") {
    throw Refusal(statement.axis.span,
                  fmt::format("only the rows can be grouped; write: group m by {}", statement.ends.text));
  }
  const int ends = read_ends(statement, scope, workload);
  for (int index = 0; index < std::ssize(workload.tensors); ++index) {
    const Tensor& tensor = workload.tensors[index];
    const bool holds_rows = workload.is_result(index) || workload.role_of(index) == kTensorA;
    if (!holds_rows || !tensor.has(Axis::B)) continue;
    throw Refusal(tensor.span,
                  fmt::format("the rows of all groups lie one after another in {}, so it has no axis b; "
                              "remove it",
                              tensor.name));
  }
  workload.groups = {ends, read_routing(statement, scope), statement.span};
}

void check_groups(const Scope& scope, Workload& workload) {
  const Grouping& groups = workload.groups;
  const std::string& ends = workload.tensors[groups.ends].name;
  const auto reads_ends = [&](const ResultFormula& result) { return result.formula.reads(groups.ends); };
  if (workload.multiplies(groups.ends) || std::ranges::any_of(workload.results(), reads_ends))
    throw Refusal(groups.span,
                  fmt::format("{} says where the groups end, so a formula cannot use it too", ends));
  Size& b = workload.sizes[Axis::B];
  const language::SizeStatement* declared = scope.tree().size_of("b");
  if (declared == nullptr || !declared->max) b.max = kMostGroups;
  if (std::max(b.value, b.max) > kMostGroups) {
    throw Refusal(b.span.line > 0 ? b.span : groups.span,
                  fmt::format("b counts the groups, of which there may be {} at most; use a call for each {}",
                              with_commas(kMostGroups), with_commas(kMostGroups)));
  }
  if (const Size& m = workload.sizes[Axis::M]; (m.dynamic ? m.max : m.value) > kDefaultMaxSize) {
    throw Refusal(m.span.line > 0 ? m.span : groups.span,
                  fmt::format("{} has 32 bits, so m may be {} at most", ends, with_commas(kDefaultMaxSize)));
  }
  const std::vector<std::int64_t>& counts = groups.routing.counts;
  if (counts.empty()) return;
  if (std::ssize(counts) != b.value) {
    throw Refusal(groups.span, fmt::format("the routing has counts for {} groups, but b is {}; make b {}",
                                           counts.size(), b.value, counts.size()));
  }
  if (std::ranges::max(counts) == 0)
    throw Refusal(groups.span, "the routing's counts are all 0; give some group a row");
}

void count_rows_in_tiles(Nest& nest) {
  LoopId loop = nest.roots[Axis::M];
  const ir::Var unknown = nest.loops[loop].extent;
  std::int64_t height = 1;
  // A piece's own split comes later in the list.
  for (Split& split : nest.splits) {
    if (split.whole != loop) continue;
    split.last_start = {};
    const auto is_fixed = [&](LoopId piece) { return nest.loops[piece].extent.constant().has_value(); };
    if (!std::ranges::all_of(split.pieces | std::views::drop(1), is_fixed)) break;
    height *= nest.tile_of(split);
    loop = split.pieces.front();
  }
  const ir::GroupTable table = ir::GroupTable::make(nest.sizes[Axis::B], nest.sizes[Axis::M], height);
  for (Loop& each : nest.loops) each.extent = substitute(each.extent, {{unknown, table.row_tiles * height}});
  mark_as_of_groups(nest, loop);
  nest.groups = RowTiles{loop, table};
  drop_idle_batch(nest);
}

}  // namespace tilewright
