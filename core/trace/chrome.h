#pragma once

// Traces as files, in Chrome's trace format, which Perfetto opens. What that format has no place for stands
// under the key "tilewright", with a version.

#include <cstddef>
#include <string>
#include <string_view>

#include "support/result.h"
#include "trace/trace.h"

namespace tilewright::trace {

/// What to read at most from a file that may be a trace.
inline constexpr std::size_t kLargestFile = std::size_t{512} << 20;

/// A stable word: "wait_full".
std::string_view name_of(Activity activity);

std::string to_chrome_json(const Trace& trace);

/// Refuses, with the reason, what to_chrome_json did not write.
Result<Trace> from_chrome_json(std::string_view text);

}  // namespace tilewright::trace
