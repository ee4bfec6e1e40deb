#pragma once

// What a launcher has besides when its kernels read packed constants: the functions that pack once, and the
// packing that a call on declared tensors does first.

#include <cstdint>
#include <span>
#include <string>

#include "export/export.h"

namespace tilewright::exporting {

/// Whether the launcher of these programs packs. Throws a Refusal if they would read a tensor in two forms.
bool reads_packed(std::span<const ScheduledProgram> programs);

/// For the host's namespace, after `run` and `workspace_bytes`. The first `zeroed_bytes` of the workspace are
/// left alone. `takes` says in C++ whether a plan takes the sizes b, m, n and k.
std::string packing_code(const Workload& workload, std::int64_t zeroed_bytes, const std::string& takes);

/// The further functions, after their comment: with `extern "C"` and a body, or as a header declares them.
std::string packing_functions(const Workload& workload, std::string_view name, bool with_bodies);

}  // namespace tilewright::exporting
