#include "export/schedule_comment.h"

#include <fmt/core.h>

#include <charconv>

#include "export/text.h"
#include "language/text.h"

namespace tilewright {
namespace {

constexpr int kFormat = 1;
constexpr std::string_view kBegin = "// tilewright-schedule format ";
constexpr std::string_view kEnd = "// tilewright-schedule end";
constexpr std::string_view kMargin = "//|";

}  // namespace

std::string exporting::schedule_comment(std::span<const ScheduledProgram> programs) {
  std::string comment = "// clang-format off\n";
  for (const ScheduledProgram& entry : programs) {
    if (entry.fallback) continue;
    comment += fmt::format("{}{}\n", kBegin, kFormat);
    const std::string schedule = language::decode_text(entry.schedule);
    for (const std::string_view line : lines_of(schedule)) {
      comment += fmt::format("{}{}{}\n", kMargin, line.empty() ? "" : " ", escape_for_comment(line));
    }
    comment += fmt::format("{}\n", kEnd);
  }
  return comment + "// clang-format on\n";
}

Result<std::vector<std::string>> schedules_in(std::string_view text) {
  std::vector<std::string> schedules;
  bool inside = false;
  int number = 0;
  const std::string decoded = language::decode_text(text);
  for (std::string_view line : exporting::lines_of(decoded)) {
    ++number;
    if (inside && line.starts_with(kMargin)) {
      line.remove_prefix(kMargin.size());
      schedules.back() += exporting::unescape_comment(line.substr(line.starts_with(' ') ? 1 : 0)) + '\n';
    } else if (inside) {
      if (!line.starts_with(kEnd)) break;
      inside = false;
    } else if (line.starts_with(kBegin)) {
      line.remove_prefix(kBegin.size());
      inside = true;
      int format = 0;
      std::from_chars(line.data(), line.data() + line.size(), format);
      if (format < 1) break;
      if (format > kFormat) {
        return fail(FailureKind::Refused,
                    fmt::format("this file was exported in format {}, and this Tilewright reads up to {}; "
                                "use a newer one",
                                format, kFormat),
                    {number, 1, 0});
      }
      schedules.emplace_back();
    }
  }
  if (inside) {
    return fail(
        FailureKind::Refused,
        fmt::format("the schedule in this exported file is damaged: after '{}{}', each line must start "
                    "with '{}', up to '{}'",
                    kBegin, kFormat, kMargin, kEnd),
        {number, 1, 0});
  }
  if (schedules.empty()) schedules.emplace_back(text);
  return schedules;
}

}  // namespace tilewright
