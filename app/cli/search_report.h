#pragma once

// What the reports of `tune` and `tune --cover` have in common.

#include <string_view>
#include <vector>

#include "cli/output.h"
#include "jobs/tune.h"

namespace tilewright::cli {

inline constexpr std::string_view kEstimateNote =
    "ESTIMATE: the cost model's ranking. Nothing was compiled, checked or timed.";

std::vector<jobs::TuneSource> tune_sources(const std::vector<Source>& sources);

Json search_results_json(const jobs::Results& results, bool estimated);
Json to_json(const explore::SearchCounts& counts);
Json faults_json(const std::vector<jobs::ResultRow>& faults);

/// Prints the first few, with the options that reproduce them.
void tell_faults(const std::vector<jobs::ResultRow>& faults);

}  // namespace tilewright::cli
