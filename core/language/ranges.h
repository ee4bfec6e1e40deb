#pragma once

// The values of a dynamic size that a schedule serves: `serves 1..16, 33..48`.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace tilewright::language {

/// Both ends belong to it.
struct Range {
  std::int64_t first = 0;
  std::int64_t last = 0;

  [[nodiscard]] bool holds(std::int64_t value) const { return first <= value && value <= last; }
  auto operator<=>(const Range&) const = default;
};

/// "1..16, 24, 33..48"
std::string ranges_text(const std::vector<Range>& ranges);

/// Reads such a text, as it may stand after `serves`. The ranges rise and do not overlap.
Result<std::vector<Range>> parse_ranges(std::string_view text);

class LineParser;
/// The same, within a line. It throws a Refusal.
std::vector<Range> read_ranges(LineParser& in);

}  // namespace tilewright::language
