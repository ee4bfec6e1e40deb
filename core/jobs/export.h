#pragma once

// Puts exported files together, for the command line and the window.

#include <cstdint>
#include <string>
#include <vector>

#include "export/export.h"
#include "export/router.h"

namespace tilewright::jobs {

enum class ExportKind : std::uint8_t { Cuda, Header, Benchmark, Torch };

struct ExportOptions {
  std::string name;      ///< Of the launcher.
  bool fallback = true;  ///< A launcher of several kernels also gets last-resort ones, unless one of them
                         ///< takes every call.
};

/// The programs, and after them the last-resort kernels that they need: on tensor cores where the types
/// allow, and without for older GPUs.
Result<std::vector<ScheduledProgram>> with_last_resort(std::vector<ScheduledProgram> programs);

/// What to tell the user of the launcher of these programs.
struct LauncherNotes {
  Routing routing;
  /// What becomes of Routing::left_over: "The last-resort kernel, on tensor cores, takes". Empty if there is
  /// none.
  std::string left_over_fate;

  /// Lines for all but the warnings.
  [[nodiscard]] std::string text() const;
};

Result<LauncherNotes> launcher_notes(const std::vector<ScheduledProgram>& programs,
                                     const ExportOptions& options);

Result<std::string> export_text(std::vector<ScheduledProgram> programs, ExportKind kind,
                                const ExportOptions& options);

struct ExportedFile {
  std::string path;
  std::string text;
};

/// The files that an export to `path` makes; nothing is written. A header lies beside its .cu, and so does a
/// PyTorch module if `path` ends in .cu. Unless it does, it is a folder with a benchmark for each program.
/// Without a name, a launcher is called after its file.
Result<std::vector<ExportedFile>> export_files(const std::vector<ScheduledProgram>& programs, ExportKind kind,
                                               const std::string& path, const ExportOptions& options);

}  // namespace tilewright::jobs
