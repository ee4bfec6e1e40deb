#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/program.h"

namespace tilewright::exporting {

/// Statements that refuse the illegal strides of `call`, and settle the others.
std::string print_stride_checks(const Workload& workload);

/// A program's plan as the C++ functions `takes`, `workspace_bytes`, `accepts` and `run`. They do what
/// ir::plan_call does, with the helpers of export/text/. The kernels are those of emit_cuda(program, name),
/// and the program's part of the workspace starts `workspace_offset` bytes in.
std::string print_plan(const ir::Program& program, std::string_view name, std::int64_t workspace_offset);

}  // namespace tilewright::exporting
