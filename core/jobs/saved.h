#pragma once

// Measurements from wherever they were kept.

#include <string_view>
#include <vector>

#include "explore/store.h"
#include "jobs/results.h"

namespace tilewright::jobs {

inline constexpr std::size_t kLargestResults = std::size_t{256} << 20;

/// Those of a results file, a report, or what `results --json` prints. None is without rows.
Result<std::vector<Results>> read_saved_results(std::string_view text);

/// One for each card and method, without brief timings. The store knows a card by its name alone.
std::vector<Results> results_from(const std::vector<explore::StoredResult>& stored);

/// Leaves, of a search's finalists, the fastest for each shape.
std::vector<explore::StoredResult> winners_among(const std::vector<explore::StoredResult>& stored);

}  // namespace tilewright::jobs
