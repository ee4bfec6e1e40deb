#pragma once

// Puts exported files together, for the command line and the window.

#include <cstdint>
#include <string>
#include <vector>

#include "export/export.h"

namespace tilewright::jobs {

enum class ExportKind : std::uint8_t { Cuda, Header, Benchmark, Torch };

struct ExportOptions {
  std::string name;      ///< Of the launcher.
  bool fallback = true;  ///< A launcher of several kernels also gets a general one, if none of them is.
};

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
