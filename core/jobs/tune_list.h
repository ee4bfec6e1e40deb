#pragma once

// Tunes every shape of a list, and saves the winners.

#include <cstddef>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "jobs/tune.h"

namespace tilewright::jobs {

/// One of a list's searches.
struct ListedSearch {
  std::size_t number = 0;           ///< Counted from 0.
  std::size_t searches = 0;         ///< How many the list has.
  std::vector<std::size_t> shapes;  ///< The indices of those that its kernel serves.
};

struct ListOptions {
  std::string folder;         ///< Where each winner is saved as soon as it is known, or empty.
  double set_up_seconds = 0;  ///< Already spent; they come out of the first search's time.
  /// Both are told on the calling thread. A shape that is refused gives a result with no ranking.
  std::function<void(const ListedSearch&)> on_start;
  std::function<void(const ListedSearch&, const Tuned&)> on_result;
};

/// Runs `tune` on each group of shapes, up to the first that is stopped. It fails if the sources can take
/// none of the shapes, or if a winner cannot be saved.
Result<void> tune_list(const TuneMachine& machine, const std::vector<TuneSource>& sources,
                       const std::vector<explore::Shape>& shapes, TuneOptions options,
                       const ListOptions& list);

/// The errors of a schedule that no search is likely to mend: those that a spread of knob settings all have,
/// on every shape. It gives none if that cannot be told within `seconds`.
Diagnostics lasting_errors(const std::string& text, const std::vector<explore::Shape>& shapes, double seconds,
                           const std::stop_token& stop = {});

}  // namespace tilewright::jobs
