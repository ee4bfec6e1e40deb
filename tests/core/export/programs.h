#pragma once

#include "export/export.h"
#include "language/edit.h"
#include "lower/lower.h"
#include "support/file.h"

namespace tilewright {

inline std::string text_at(const std::string& path) { return read_file(path, kLargestExport).value(); }

inline ScheduledProgram scheduled(const std::string& text, const Overrides& overrides = {},
                                  std::string_view arch = "sm_90a") {
  const Result<Lowered> lowered = read_schedule(text, overrides).and_then([&](const Schedule& schedule) {
    return lower(schedule, *find_target(arch));
  });
  if (!lowered) throw std::runtime_error(lowered.error().message());
  return {write_overrides(text, overrides).value(), lowered->program};
}

inline std::vector<ScheduledProgram> with_fallback(std::vector<ScheduledProgram> programs) {
  programs.push_back(scheduled(fallback_schedule(programs), {}, "sm_80"));
  programs.back().fallback = true;
  return programs;
}

inline std::string with_dynamic(std::string text, std::initializer_list<const char*> axes) {
  for (const char* axis : axes) text = language::set_dynamic(text, axis, true);
  return text;
}

/// With a strided A and C: a TMA kernel for any m, one for any size, and the general kernel.
inline std::vector<ScheduledProgram> strided_programs() {
  const std::string heads = text_at("tests/core/export/heads.tw");
  std::string any_size = with_dynamic(heads, {"b", "n", "k"});
  any_size.replace(any_size.find("(ko, 4)"), 7, "(ko, 2)");
  return with_fallback({scheduled(heads), scheduled(any_size)});
}

}  // namespace tilewright
