#pragma once

// Advice, as `analyze` and `trace` give it.

#include <string>
#include <vector>

#include "analyze/advice.h"
#include "cli/inputs.h"

namespace tilewright::cli {

/// 0 for no step.
int line_of(const Schedule& schedule, int step);

/// `trace` may be null.
analyze::AdviceList advice_on(const Input& input, const Kernel& kernel, const CardSpec& card,
                              const Options& options, const trace::Trace* trace);

std::string advice_text(const std::vector<analyze::Advice>& advice, const Schedule& schedule);
Json advice_json(const std::vector<analyze::Advice>& advice, const Schedule& schedule);

}  // namespace tilewright::cli
