#pragma once

#include <cstdint>
#include <vector>

#include "schedule/schedule.h"

namespace tilewright::ui {

/// The rows of a grouped problem as its tiles cover them: each group padded to whole tiles.
struct GroupLayout {
  struct Band {
    std::int64_t group = 0;
    std::int64_t first_row = 0;  ///< Of C.
    std::int64_t rows = 0;
    std::int64_t top = 0;  ///< Among the padded rows.
    std::int64_t bottom = 0;
  };

  std::int64_t groups = 0;
  std::int64_t height = 1;  ///< Of a row tile.
  std::vector<Band> bands;  ///< Of the groups that have rows.

  [[nodiscard]] std::int64_t padded_rows() const { return bands.empty() ? height : bands.back().bottom; }
  /// The share of those that is padding.
  [[nodiscard]] double waste() const;
  /// These two need a band.
  [[nodiscard]] const Band& band_at(std::int64_t padded_row) const;
  [[nodiscard]] std::int64_t padded_row_of(std::int64_t row) const;
};

/// For the sample routing. It has no groups if the problem has none.
GroupLayout group_layout_of(const Schedule& schedule);

/// The same loops over one matrix, which has the padded rows.
Schedule without_groups(Schedule schedule, const GroupLayout& layout);

}  // namespace tilewright::ui
