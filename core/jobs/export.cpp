#include "jobs/export.h"

#include <fmt/core.h>

#include "lower/lower.h"
#include "support/file.h"

namespace tilewright::jobs {
namespace {

/// It is made for the oldest architecture that has its types, so that it runs on every later one.
Result<ScheduledProgram> last_resort_of(const std::string& text) {
  const Result<Schedule> schedule = read_schedule(text);
  if (!schedule) return tl::unexpected(schedule.error());
  Result<Lowered> lowered;
  for (const Target& target : all_targets()) {
    lowered = lower(*schedule, target);
    if (lowered) break;
  }
  if (!lowered) return tl::unexpected(lowered.error());
  return ScheduledProgram{
      .schedule = text, .program = std::move(lowered->program), .label = "last resort", .fallback = true};
}

Result<std::vector<ScheduledProgram>> behind_launcher(std::vector<ScheduledProgram> programs,
                                                      const ExportOptions& options) {
  if (programs.size() == 1 || !options.fallback) return programs;
  return with_last_resort(std::move(programs));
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

Result<std::vector<ScheduledProgram>> with_last_resort(std::vector<ScheduledProgram> programs) {
  const Result<std::string> plain = capture_failure([&] { return fallback_schedule(programs); });
  if (!plain) return tl::unexpected(plain.error());
  if (plain->empty()) return programs;
  std::vector<std::string> texts = tensor_core_fallbacks(programs);
  texts.push_back(*plain);
  for (const std::string& text : texts) {
    Result<ScheduledProgram> program = last_resort_of(text);
    if (program) {
      programs.push_back(std::move(*program));
    } else if (text == *plain || program.error().kind != FailureKind::Refused) {
      return tl::unexpected(program.error());
    }
  }
  return programs;
}

std::string LauncherNotes::text() const {
  std::string text =
      routing.served.empty()
          ? ""
          : "The launcher follows these ranges, and outside them runs the nearest kernel that can:\n";
  for (const std::string& line : routing.served) text += fmt::format("  {}\n", line);
  if (!routing.left_over.empty()) text += left_over_fate + ":\n";
  for (const std::string& line : routing.left_over) text += fmt::format("  {}\n", line);
  return text;
}

Result<LauncherNotes> launcher_notes(const std::vector<ScheduledProgram>& programs,
                                     const ExportOptions& options) {
  if (programs.size() == 1) return LauncherNotes{};
  return with_last_resort(programs).map([&](const std::vector<ScheduledProgram>& all) {
    LauncherNotes notes{describe_routing(programs), "The launcher refuses"};
    if (all.size() == programs.size()) notes.routing.left_over.clear();
    if (options.fallback && all.size() > programs.size()) {
      notes.left_over_fate = fmt::format("A slower last-resort kernel, {} tensor cores, takes",
                                         all[programs.size()].program.atom != nullptr ? "on" : "without");
    }
    if (notes.routing.left_over.empty()) notes.left_over_fate.clear();
    return notes;
  });
}

Result<std::string> export_text(std::vector<ScheduledProgram> programs, ExportKind kind,
                                const ExportOptions& options) {
  if (kind == ExportKind::Benchmark) return export_benchmark(programs, options.name);
  if (kind == ExportKind::Header) return export_header(programs, options.name);
  return behind_launcher(std::move(programs), options)
      .and_then([&](const std::vector<ScheduledProgram>& all) {
        return kind == ExportKind::Torch ? export_torch(all, options.name) : export_cuda(all, options.name);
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
