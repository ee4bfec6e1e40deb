#include "tile/loop_tree.h"

#include <algorithm>
#include <ranges>

namespace tilewright::lowering {

using ir::Expr;

ir::Range range_below(const Expr& extent) { return {0, std::max<std::int64_t>(extent->range.max, 1) - 1}; }

LoopTree::LoopTree(const Nest& nest)
    : nest_(&nest), split_of_(nest.loops.size()), fuse_of_(nest.loops.size()) {
  for (const Split& split : nest.splits) split_of_[split.whole] = &split;
  for (const Fuse& fuse : nest.fuses) {
    for (const LoopId part : fuse.parts) fuse_of_[part] = &fuse;
  }
  for (const LoopId id : nest.order) {
    const bool forced =
        is_block(nest.loops[id].binding) || (nest.persistence && nest.persistence->streamed == id);
    empty_sum_runs_ = empty_sum_runs_ || (forced && nest.loops[id].extent->range.min == 0);
  }
}

Expr LoopTree::value(LoopId loop, const LoopValues& values) const {
  if (values[loop].defined()) return values[loop];
  if (fuse_of_[loop] != nullptr) return part_value(*fuse_of_[loop], loop, values);
  ensure(split_of_[loop] != nullptr, "a loop has no value");
  const Position at = position_in(*split_of_[loop], values);
  return at.start + at.offset;
}

LoopTree::Position LoopTree::position_in(const Split& split, const LoopValues& values) const {
  Expr start = value(split.pieces.front(), values);
  Expr offset = 0;
  for (const LoopId piece : split.pieces | std::views::drop(1)) {
    start = start * nest_->loops[piece].extent;
    offset = (offset * nest_->loops[piece].extent) + value(piece, values);
  }
  if (!split.last_start.defined() || !may_exceed(split.whole, values)) return {start, offset, 0};
  const Expr shifted = ir::named(nest_->loops[split.whole].name + "_start", ir::min(start, split.last_start));
  return {shifted, offset, start - shifted};
}

Expr LoopTree::avoids_repeats(std::span<const Axis> axes, const LoopValues& values) const {
  Expr all = ir::boolean(true);
  for (const Axis axis : axes) {
    const LoopId root = nest_->roots[axis];
    if (root == kNoLoop || values[root].defined() || split_of_[root] == nullptr) continue;
    const Position at = position_in(*split_of_[root], values);
    all = logical_and(all, negate(less(at.offset, at.overlap)));
  }
  return all;
}

Expr LoopTree::part_value(const Fuse& fuse, LoopId part, const LoopValues& values) const {
  const auto extent = [&](LoopId id) { return ir::max(nest_->loops[id].extent, 1); };
  const auto count = [&](LoopId id) { return ir::named(nest_->loops[id].name + "_count", extent(id)); };
  const auto name = [&](LoopId id, const Expr& number) {
    return ir::named(nest_->loops[id].name, number, range_below(extent(id)));
  };
  Expr number = value(fuse.fused, values);
  if (may_exceed(fuse.fused, values)) number = name(fuse.fused, ir::min(number, extent(fuse.fused) - 1));

  if (fuse.group > 1) {
    const Expr rows = count(fuse.parts[0]);
    const Expr band_size = count(fuse.parts[1]) * fuse.group;
    const Expr first = ir::named("band_start", number / band_size * fuse.group, range_below(rows));
    const Expr height = rows->multiple % fuse.group == 0
                            ? Expr(fuse.group)
                            : ir::named("band_height", ir::min(rows - first, fuse.group), {1, fuse.group});
    const Expr place = number % band_size;
    return name(part, part == fuse.parts[0] ? first + (place % height) : place / height);
  }
  for (auto inner = fuse.parts.rbegin(); *inner != part; ++inner) number = number / count(*inner);
  return name(part, part == fuse.parts.front() ? number : number % count(part));
}

LoopTree::GroupedRow LoopTree::grouped_row(LoopValues values) const {
  const RowTiles& tiles = nest_->groups.value();
  const ir::GroupTable::Place tile = tiles.table.place_of(value(tiles.loop, values));
  values[tiles.loop] = 0;
  return {tile.first_row + value(nest_->roots[Axis::M], values), tile};
}

PerAxis<Expr> LoopTree::indices(std::span<const Axis> axes, const LoopValues& values) const {
  PerAxis<Expr> result{{0, 0, 0, 0}};
  for (const Axis axis : axes) {
    if (nest_->groups && (axis == Axis::B || axis == Axis::M)) {
      const GroupedRow at = grouped_row(values);
      result[axis] = axis == Axis::B ? at.tile.group : at.row;
    } else if (nest_->roots[axis] != kNoLoop) {
      result[axis] = value(nest_->roots[axis], values);
    }
  }
  return result;
}

bool LoopTree::is_exact(const Split& split) const {
  const Expr& whole = nest_->loops[split.whole].extent;
  Expr fixed = 1;
  Expr rest = 1;
  for (const LoopId piece : split.pieces) {
    const Expr& extent = nest_->loops[piece].extent;
    Expr& product = extent.constant() ? fixed : rest;
    product = product * extent;
  }
  return (whole % fixed).is(0) && same(whole / fixed, rest);
}

bool LoopTree::may_exceed(LoopId loop, const LoopValues& values) const {
  const Split* split = split_of_[loop];
  if (split == nullptr || values[loop].defined()) return false;
  return !is_exact(*split) ||
         std::ranges::any_of(split->pieces, [&](LoopId piece) { return may_exceed(piece, values); });
}

Expr LoopTree::within_edges(std::span<const Axis> axes, const LoopValues& values) const {
  Expr within = ir::boolean(true);
  for (const Axis axis : axes) {
    const LoopId root = nest_->roots[axis];
    if (root == kNoLoop) continue;
    const Expr& size = nest_->sizes[axis];
    if (nest_->groups && axis == Axis::M) {
      const GroupedRow at = grouped_row(values);
      within = logical_and(within, edge(less(at.row, at.tile.end)));
    } else if (size.is(0) || may_exceed(root, values) || (axis == Axis::K && empty_sum_runs_)) {
      within = logical_and(within, edge(less(value(root, values), size)));
    }
  }
  return within;
}

void LoopTree::find_overruns(LoopId loop, bool leading, const LoopValues& values, LoopSet& seen,
                             std::vector<Overrun>& found) const {
  if (seen[loop] || values[loop].defined()) return;
  seen[loop] = true;
  if (fuse_of_[loop] != nullptr) {
    find_overruns(fuse_of_[loop]->fused, false, values, seen, found);
    return;
  }
  // To overrun an axis's leading piece is to pass the tensor's edge.
  if (!leading && !is_exact(*split_of_[loop])) {
    const Expr avoided = edge(less(value(loop, values), nest_->loops[loop].extent));
    if (!avoided.is(1)) found.push_back({loop, avoided});
  }
  for (const LoopId piece : split_of_[loop]->pieces) {
    find_overruns(piece, leading, values, seen, found);
    leading = leading && nest_->loops[piece].extent.is(1);
  }
}

std::vector<LoopTree::Overrun> LoopTree::overruns(std::span<const Axis> axes,
                                                  const LoopValues& values) const {
  std::vector<Overrun> found;
  LoopSet seen(values.size());
  for (const Axis axis : axes) {
    if (nest_->roots[axis] != kNoLoop) find_overruns(nest_->roots[axis], true, values, seen, found);
  }
  return found;
}

Expr LoopTree::avoids_overruns(std::span<const Axis> axes, const LoopValues& values) const {
  Expr all = ir::boolean(true);
  for (const Overrun& overrun : overruns(axes, values)) all = logical_and(all, overrun.avoided);
  return all;
}

void LoopTree::find_leaves(LoopId loop, LoopSet& seen, std::vector<LoopId>& found) const {
  if (seen[loop]) return;
  seen[loop] = true;
  if (fuse_of_[loop] != nullptr) {
    find_leaves(fuse_of_[loop]->fused, seen, found);
  } else if (split_of_[loop] != nullptr) {
    for (const LoopId piece : split_of_[loop]->pieces) find_leaves(piece, seen, found);
  } else {
    found.push_back(loop);
  }
}

std::vector<LoopId> LoopTree::leaves(LoopId loop) const {
  std::vector<LoopId> found;
  LoopSet seen(nest_->loops.size());
  find_leaves(loop, seen, found);
  return found;
}

void LoopTree::find_pieces(LoopId loop, const LoopSet& free, LoopSet& seen,
                           std::vector<LoopId>& found) const {
  if (seen[loop]) return;
  seen[loop] = true;
  if (split_of_[loop] != nullptr) {
    for (const LoopId piece : split_of_[loop]->pieces) find_pieces(piece, free, seen, found);
    return;
  }
  // An instruction's loops must stay indices of their own.
  const auto dissolves = [&](LoopId leaf) {
    const auto& tensorized = nest_->tensorization;
    return free[leaf] && !(tensorized && (leaf == tensorized->rows || leaf == tensorized->columns ||
                                          leaf == tensorized->depth));
  };
  if (fuse_of_[loop] != nullptr && !std::ranges::all_of(leaves(loop), dissolves)) {
    find_pieces(fuse_of_[loop]->fused, free, seen, found);
  } else if (fuse_of_[loop] != nullptr || free[loop]) {
    found.push_back(loop);
  }
}

std::vector<LoopId> LoopTree::loops_along(Axis axis, const LoopSet& free) const {
  std::vector<LoopId> found;
  LoopSet seen(nest_->loops.size());
  const LoopId root = nest_->groups && axis == Axis::B ? nest_->groups->loop : nest_->roots[axis];
  if (root != kNoLoop) find_pieces(root, free, seen, found);
  return found;
}

}  // namespace tilewright::lowering
