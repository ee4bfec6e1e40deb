#pragma once

#include <cstdint>
#include <vector>

#include "schedule/schedule.h"
#include "ui/model/group_layout.h"

namespace tilewright::ui {

/// Which block and which thread hold each element of C, read off a loop nest at its sample sizes.
struct Tiling {
  struct Corner {
    std::int64_t m = 0;
    std::int64_t n = 0;
  };
  static constexpr int kNobody = -1;

  Sizes sizes;
  GroupLayout groups;  ///< If there are any, all rows here count their padding.
  std::int64_t blocks = 1;
  Corner tile;               ///< The rows and columns that one block spans.
  Corner covered;            ///< Those that all blocks span together, past C's edges too.
  std::int64_t depth = 1;    ///< How much of k it takes at a time.
  std::vector<Corner> walk;  ///< Where the first blocks of the first matrix start, in launch order.

  /// The first block's elements, with the rows and columns that it skips squeezed out. Where the block has
  /// too many to draw, `passes` is above 1 and these are its first pass.
  int rows = 0;
  int columns = 0;
  std::vector<int> owners;  ///< Row by row: the first thread that adds to the element, or kNobody.
  std::int64_t passes = 1;
  std::int64_t threads = 1;       ///< Not counting a producer warpgroup.
  std::int64_t contributors = 1;  ///< Threads that add to each element.

  [[nodiscard]] int owner(int row, int column) const { return owners[(row * columns) + column]; }
};

Tiling tiling_of(const Schedule& schedule);

/// A loop's extent at the schedule's sample sizes.
std::int64_t sample_extent(const Schedule& schedule, LoopId loop);

}  // namespace tilewright::ui
