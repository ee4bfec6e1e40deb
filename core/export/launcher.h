#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "export/export.h"

namespace tilewright::exporting {

/// nvcc's -gencode option for each architecture that these programs were made for.
std::vector<std::string> gencode_options(std::span<const ScheduledProgram> programs);

/// How a file starts: its build command, which ends in `last_option`, the schedules, and the includes.
std::string preamble(std::span<const ScheduledProgram> programs, std::string_view last_option);

/// The first bytes of a workspace that these programs share: zero before and after each call.
std::int64_t shared_zeroed_bytes(std::span<const ScheduledProgram> programs);

/// The kernels, their plans and the `extern "C"` functions. It follows the preamble.
std::string launcher_code(std::span<const ScheduledProgram> programs, std::string_view name);

}  // namespace tilewright::exporting
