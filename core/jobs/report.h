#pragma once

// One HTML file that shows results to anyone with a browser, and holds them for Tilewright to read again.

#include <string>
#include <string_view>
#include <vector>

#include "jobs/results.h"

namespace tilewright::jobs {

inline constexpr int kReportVersion = 1;

struct Report {
  std::string title;  ///< If it is empty, the page is called after its cards.
  std::vector<Results> runs;
};

/// The page has no script, and loads nothing.
std::string write_report(const Report& report);

/// Refuses a page that is damaged, of another kind or of a newer version.
Result<Report> read_report(std::string_view page);

}  // namespace tilewright::jobs
