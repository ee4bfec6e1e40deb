#pragma once

#include <optional>
#include <vector>

#include "ui/model/build.h"
#include "ui/model/tiling.h"

namespace tilewright::ui {

/// What the user points at, in terms that every pane can look up.
struct Focus {
  const void* pane = nullptr;  ///< Where the pointer is. That pane does not scroll.
  std::vector<int> steps;      ///< The lines of the schedule to light.
  std::vector<LoopId> loops;
  int operation = -1;
  bool by_steps = false;  ///< Whether code lights up for coming from one of `steps`.
  int cuda_line = -1;
  std::optional<Tiling::Corner> tile;  ///< The first element of a tile of C.

  [[nodiscard]] bool covers(const ir::Origin& origin) const;
  /// The lines of a listing that it covers.
  [[nodiscard]] std::vector<int> lines_in(const ir::Listing& listing) const;
};

/// For a line of the schedule, counted from 0: its step, or the steps that use the knob that it declares.
Focus focus_on_text(const Build& built, int line);
Focus focus_on_loop(const Build& built, LoopId loop);
Focus focus_on_code(const ir::Listing& listing, int line);

}  // namespace tilewright::ui
