#include "jobs/export.h"

#include <fmt/core.h>

#include "lower/lower.h"
#include "support/file.h"

namespace tilewright::jobs {
namespace {

/// The general kernel is made for the oldest architecture that has its types, so that it runs on every later
/// one.
Result<void> add_fallback(std::vector<ScheduledProgram>& programs) {
  const Result<std::string> text = capture_failure([&] { return fallback_schedule(programs); });
  if (!text || text->empty()) return text.map([](const std::string&) {});
  const Result<Schedule> schedule = read_schedule(*text);
  if (!schedule) return tl::unexpected(schedule.error());
  Result<Lowered> lowered;
  for (const Target& target : all_targets()) {
    lowered = lower(*schedule, target);
    if (lowered) break;
  }
  if (!lowered) return tl::unexpected(lowered.error());
  programs.push_back({.schedule = *text, .program = std::move(lowered->program), .fallback = true});
  return {};
}

struct PlannedFile {
  std::string path;
  ExportKind kind;
  std::vector<ScheduledProgram> programs;
  std::string stem;  ///< Names the launcher.
};

std::vector<PlannedFile> plan_files(const std::vector<ScheduledProgram>& programs, ExportKind kind,
                                    const std::string& path) {
  std::vector<PlannedFile> files;
  const auto add = [&](std::string file, ExportKind of) {
    files.push_back({std::move(file), of, programs, stem_of(path)});
  };
  if (kind == ExportKind::Benchmark && !path.ends_with(".cu")) {
    for (const ScheduledProgram& entry : programs) {
      const auto [b, m, n, k] = entry.program.workload.sample_sizes().values;
      files.push_back({fmt::format("{}/{:02}_{}_{}{}x{}x{}.cu", path, files.size() + 1,
                                   launcher_name(entry.label), b == 1 ? "" : fmt::format("{}x", b), m, n, k),
                       kind,
                       {entry},
                       entry.label});
    }
  } else if (kind == ExportKind::Header || (kind == ExportKind::Torch && path.ends_with(".cu"))) {
    add(path, ExportKind::Cuda);
    add(with_extension(path, kind == ExportKind::Header ? ".h" : ".py"), kind);
  } else {
    add(path, kind);
  }
  return files;
}

}  // namespace

Result<std::string> export_text(std::vector<ScheduledProgram> programs, ExportKind kind,
                                const ExportOptions& options) {
  if (kind == ExportKind::Benchmark) return export_benchmark(programs, options.name);
  if (kind == ExportKind::Header) return export_header(programs, options.name);
  return (programs.size() > 1 && options.fallback ? add_fallback(programs) : Result<void>()).and_then([&] {
    return kind == ExportKind::Torch ? export_torch(programs, options.name)
                                     : export_cuda(programs, options.name);
  });
}

Result<std::vector<ExportedFile>> export_files(const std::vector<ScheduledProgram>& programs, ExportKind kind,
                                               const std::string& path, const ExportOptions& options) {
  if (kind == ExportKind::Header && path == with_extension(path, ".h"))
    return fail(FailureKind::Refused, "-o names the .cu; --header writes the .h beside it");
  std::vector<ExportedFile> files;
  for (PlannedFile& file : plan_files(programs, kind, path)) {
    Result<std::string> text =
        export_text(std::move(file.programs), file.kind,
                    {options.name.empty() ? launcher_name(file.stem) : options.name, options.fallback});
    if (!text) return tl::unexpected(text.error());
    files.push_back({std::move(file.path), std::move(*text)});
  }
  return files;
}

}  // namespace tilewright::jobs
