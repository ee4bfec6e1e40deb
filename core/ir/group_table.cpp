#include "ir/group_table.h"

#include <algorithm>

namespace tilewright::ir {

GroupTable GroupTable::make(const Expr& groups, const Expr& rows, std::int64_t height) {
  // With none of either, nothing is launched.
  GroupTable table{.height = height, .groups = max(groups, 1), .rows = max(rows, 1)};
  const auto array = [&](const char* name) {
    return make_buffer({name, Scope::Shared, DataType::I32, table.groups->range.max + kSpareEntries, 4});
  };
  table.first_rows = array("group_rows");
  table.first_tiles = array("group_tiles");
  table.row_tiles = make_var("row_tiles", {1, std::max<std::int64_t>(table.most_row_tiles()->range.max, 1)});
  return table;
}

Expr GroupTable::most_row_tiles() const { return (rows + (min(groups, rows) * (height - 1))) / height; }

Expr GroupTable::at_most(const Expr& expr) const { return substitute(expr, {{row_tiles, most_row_tiles()}}); }

GroupTable::Place GroupTable::place_of(const Expr& row_tile) const {
  const Range any_row{0, rows->range.max};
  const Expr group = named("group", search(first_tiles, groups, row_tile));
  const Expr start = named("group_start", load_index(first_rows, group), any_row);
  const Expr end = named("group_end", load_index(first_rows, group + 1), any_row);
  const Expr within =
      named("tile_in_group", row_tile - load_index(first_tiles, group), {0, row_tile->range.max});
  return {group, named("first_row", min(start + (within * height), end)), end};
}

}  // namespace tilewright::ir
