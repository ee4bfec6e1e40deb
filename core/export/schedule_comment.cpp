#include "export/schedule_comment.h"

#include <fmt/core.h>

#include <charconv>

#include "export/text.h"
#include "language/edit.h"
#include "language/syntax.h"
#include "language/text.h"

namespace tilewright {
namespace {

constexpr int kFormat = 1;
constexpr std::string_view kBegin = "// tilewright-schedule format ";
constexpr std::string_view kEnd = "// tilewright-schedule end";
constexpr std::string_view kMargin = "//|";
/// It precedes each schedule. A file without it has one architecture, which the nvcc command at its top
/// names.
constexpr std::string_view kArch = "// tilewright-arch ";
constexpr std::string_view kArchInCommand = ",code=";

}  // namespace

std::string exporting::schedule_comment(std::span<const ScheduledProgram> programs) {
  std::string comment = "// clang-format off\n";
  for (const ScheduledProgram& entry : programs) {
    if (entry.fallback) continue;
    const std::string_view arch = entry.program.target.name;
    comment += fmt::format("{}{}\n{}{}\n", kArch, arch, kBegin, kFormat);
    const bool names_arch = !language::parse(entry.schedule).archs.empty();
    const std::string schedule =
        names_arch ? language::set_arch(entry.schedule, arch) : language::decode_text(entry.schedule);
    for (const std::string_view line : lines_of(schedule)) {
      comment += fmt::format("{}{}{}\n", kMargin, line.empty() ? "" : " ", escape_for_comment(line));
    }
    comment += fmt::format("{}\n", kEnd);
  }
  return comment + "// clang-format on\n";
}

std::vector<const Target*> exported_targets(std::string_view text) {
  std::vector<const Target*> targets;
  const Target* target = nullptr;
  const auto read = [&](std::string_view rest) { target = find_target(rest.substr(0, rest.find(' '))); };
  const std::string decoded = language::decode_text(text);
  for (const std::string_view line : exporting::lines_of(decoded)) {
    if (line.starts_with(kArch)) read(line.substr(kArch.size()));
    if (const std::size_t at = line.find(kArchInCommand);
        line.starts_with("// ") && at != std::string_view::npos)
      read(line.substr(at + kArchInCommand.size()));
    if (line.starts_with(kBegin)) targets.push_back(target);
  }
  return targets;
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
