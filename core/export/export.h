#pragma once

// Stand-alone files for users' own builds. docs/export.md describes what they hold.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "support/result.h"

namespace tilewright {

/// A program, and the schedule text that lowers to it with no overrides.
struct ScheduledProgram {
  std::string schedule;
  ir::Program program;
  std::string label;       ///< Names it in a benchmark's table.
  std::int64_t count = 1;  ///< Its weight in a benchmark's total.
  bool fallback = false;   ///< Tried last, and left out of the schedules that the file holds.
};

/// A launcher's name made from a file's stem: "my_kernel" for "my-kernel". Always one that is accepted.
std::string launcher_name(std::string_view stem);

/// The .cu file: the kernels, the launcher `name`, and the schedules in a comment. With several programs the
/// launcher picks one by size. Refuses a name that is no usable C identifier, and programs that differ in
/// anything but sizes and schedule.
Result<std::string> export_cuda(std::span<const ScheduledProgram> programs, std::string_view name);

/// The declarations of that file, for C and C++.
Result<std::string> export_header(std::span<const ScheduledProgram> programs, std::string_view name);

/// A whole program that checks each of these and times it against cuBLAS, at its sample sizes or at the ends
/// of the ranges that it serves. They need have nothing in common.
Result<std::string> export_benchmark(std::span<const ScheduledProgram> programs, std::string_view name);

/// A Python module that holds that file, builds it on first use and registers it as a PyTorch operator.
Result<std::string> export_torch(std::span<const ScheduledProgram> programs, std::string_view name);

/// A plain schedule that computes what these programs compute, at any size and alignment and on any GPU;
/// empty if one of them does so already.
std::string fallback_schedule(std::span<const ScheduledProgram> programs);

/// Schedules that compute the same with `mma`, to be tried before that one: first for rows that are aligned
/// to 16 bytes, then for any. Where the types have no such instruction, they are refused.
std::vector<std::string> tensor_core_fallbacks(std::span<const ScheduledProgram> programs);

/// The schedules in a file's text: those that an exported .cu holds, or else the text itself. Refuses an
/// exported file that is damaged or of a newer format.
Result<std::vector<std::string>> schedules_in(std::string_view text);

/// For each schedule of an exported file, the architecture that it was exported for, or null if that is
/// unknown.
std::vector<const Target*> exported_targets(std::string_view text);

/// What to read at most from a file that may be an export.
inline constexpr std::size_t kLargestExport = std::size_t{64} << 20;

}  // namespace tilewright
