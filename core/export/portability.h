#pragma once

// Which architectures a program's kernels can be compiled for, and how a file says so.

#include <string>
#include <string_view>

#include "ir/program.h"

namespace tilewright::exporting {

/// Whether `target` has every instruction that the kernels use. That is often so of older ones than their
/// own.
bool compiles_for(const ir::Program& program, const Target& target);

/// Whether even GPUs older than every target have them.
bool compiles_anywhere(const ir::Program& program);

/// The kernels of emit_cuda(program, name) for any build: where one is compiled for an architecture that
/// lacks their instructions, empty stand-ins take their place.
std::string guarded_kernels(const ir::Program& program, std::string_view name);

/// An #error for builds with -rdc if these kernels would be slow there, else nothing.
std::string rdc_guard(const ir::Program& program);

/// "90a" for sm_90a.
std::string_view architecture_number(const Target& target);

}  // namespace tilewright::exporting
