#pragma once

// A program's call with every expression evaluated, so that the process that holds the GPU needs no IR.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ir/call.h"

namespace tilewright::gpu {

struct KernelShape {
  std::string symbol;
  std::array<int, 3> block{1, 1, 1};
  int cluster = 1;
  std::int64_t shared_bytes = 0;
  bool overlaps_predecessor = false;
};

struct Operand {
  enum class Kind : std::uint8_t { Tensor, Workspace, Scalar, Int32, Int64, TensorMap };

  Kind kind = Kind::Tensor;
  std::int64_t value = 0;  ///< The integer, the offset into the workspace, or the index of one of the others.
};

struct ScriptedTensorMap {
  Operand address;
  launch_rules::TensorMapShape shape;
};

struct ScriptedLaunch {
  int kernel = 0;
  std::array<std::int64_t, 3> grid{1, 1, 1};
  std::vector<Operand> operands;
};

struct Script {
  Workload workload;
  ir::Arguments arguments;
  std::int64_t workspace_bytes = 0;
  std::int64_t zeroed_bytes = 0;
  std::vector<ScriptedTensorMap> tensor_maps;
  std::vector<ScriptedLaunch> launches;
  std::int64_t promotion_depth = 0;  ///< As in ir::Program.
  double timeout_seconds = 5;        ///< A call that takes longer has hung.
  /// Where in the workspace a traced program leaves its time stamps.
  std::int64_t stamps_offset = 0;
  std::int64_t stamp_words = 0;
  bool reads_packed = false;  ///< As in ir::Plan.
};

/// `symbols` has one for each of the program's kernels.
std::vector<KernelShape> shapes_of(const ir::Program& program, const std::vector<std::string>& symbols);

Result<Script> write_script(const ir::Program& program, const ir::Arguments& arguments,
                            const ir::Residency& residency);
/// The call at the workload's sample sizes.
Result<Script> write_script(const ir::Program& program, const ir::Residency& residency);

}  // namespace tilewright::gpu
