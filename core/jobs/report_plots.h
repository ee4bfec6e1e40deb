#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <map>
#include "jobs/results.h"

namespace tilewright::jobs {

/// Any text as the content of an element or of a quoted attribute.
std::string html_text(std::string_view text);

/// Three significant digits, and never an exponent.
std::string brief_number(double value);

/// A curve's name, with a number if `uses` has counted it before.
std::string numbered_name(const std::string& name, std::map<std::string, int>& uses);

/// Figures with inline SVG. Curves share one if they have the same card, method, x axis and setting.
std::string report_plots(const std::vector<Results>& runs);

}  // namespace tilewright::jobs
