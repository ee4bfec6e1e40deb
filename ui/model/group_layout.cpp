#include "ui/model/group_layout.h"

#include <algorithm>

namespace tilewright::ui {

double GroupLayout::waste() const {
  if (bands.empty()) return 0;
  return 1 - (static_cast<double>(bands.back().first_row + bands.back().rows) /
              static_cast<double>(padded_rows()));
}

const GroupLayout::Band& GroupLayout::band_at(std::int64_t padded_row) const {
  return *(std::ranges::upper_bound(bands, padded_row, {}, &Band::top) - 1);
}

std::int64_t GroupLayout::padded_row_of(std::int64_t row) const {
  const Band& band = *(std::ranges::upper_bound(bands, row, {}, &Band::first_row) - 1);
  return band.top + row - band.first_row;
}

GroupLayout group_layout_of(const Schedule& schedule) {
  if (!schedule.nest.groups) return {};
  const auto [b, m, n, k] = schedule.workload.sample_sizes().values;
  GroupLayout layout{.groups = b, .height = schedule.nest.groups->table.height};
  GroupLayout::Band band;
  for (const std::int64_t rows : rows_of_groups(deal_rows(schedule.workload.groups.routing, b, m), m)) {
    band.rows = rows;
    band.bottom = band.top + ((rows + layout.height - 1) / layout.height * layout.height);
    if (rows > 0) layout.bands.push_back(band);
    band = {.group = band.group + 1, .first_row = band.first_row + rows, .top = band.bottom};
  }
  return layout;
}

Schedule without_groups(Schedule schedule, const GroupLayout& layout) {
  Nest& nest = schedule.nest;
  const ir::Substitution known{{nest.groups.value().table.row_tiles, layout.padded_rows() / layout.height}};
  for (Loop& loop : nest.loops) loop.extent = substitute(loop.extent, known);
  nest.groups.reset();
  nest.sizes[Axis::M] = layout.padded_rows();
  schedule.workload.sizes[Axis::M].value = layout.padded_rows();
  return schedule;
}

}  // namespace tilewright::ui
