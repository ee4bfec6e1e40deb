#pragma once

// What the caller of an exported launcher sees: its name, its parameters and what it computes.

#include <span>
#include <string>
#include <vector>

#include "export/export.h"

namespace tilewright::exporting {

struct HostParameter {
  std::string type;
  std::string name;
};

/// A user's name gets a suffix, so that it is no keyword, macro or name of ours.
std::string tensor_name(const Workload& workload, int tensor);
std::string scalar_name(const Scalar& scalar);
std::string stride_name(const Workload& workload, int tensor, int axis_index);

std::vector<HostParameter> parameters_of(const Workload& workload);
/// "A, B, C, b, m, n, k, workspace, stream"
std::string parameter_names(const Workload& workload);

/// The two `extern "C"` functions, without linkage or semicolon.
std::string workspace_prototype(std::string_view name);
std::string launcher_prototype(const Workload& workload, std::string_view name);

/// The `tensor`, `scalar` and `compute` statements, one a line.
std::string declarations_of(const Workload& workload);

/// Throws a Refusal unless C and C++ can use `name` for a function of their own.
void check_name(std::string_view name);

/// What a launcher of all these programs computes: batched if any is. Throws a Refusal if they disagree.
const Workload& common_workload(std::span<const ScheduledProgram> programs);

}  // namespace tilewright::exporting
