#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ir/group_table.h"
#include "ir/stmt.h"
#include "ir/trace_layout.h"
#include "ir/workload.h"
#include "target/target.h"

namespace tilewright::ir {

/// A shared buffer's place in the block's dynamic shared memory, which is aligned to 1,024 bytes.
/// Buffers that are never live together may overlap.
struct SharedPlacement {
  Buffer buffer;
  std::int64_t offset = 0;
  Origin origin;
};

/// One argument of a kernel: exactly one of `buffer`, `var` and `tensor_map` is set.
struct Parameter {
  Buffer buffer;         ///< A pointer: one of Plan::tensors or Plan::scratch.
  bool written = false;  ///< Through that pointer.
  Var var;               ///< A float, or an integer of 32 bits if its range fits them, else of 64.
  int tensor_map = -1;   ///< Into Plan::tensor_maps; 128 bytes by value.
};

/// How a kernel's blocks come by their tiles.
enum class TileScheduler : std::uint8_t {
  Grid,        ///< A block for each tile.
  Persistent,  ///< One resident grid walks whole tiles.
  StreamK,     ///< One resident grid shares out the main loop's iterations, so that a tile may span blocks.
};

struct Kernel {
  std::string suffix;  ///< Ends the kernel's name: "kernel", "repack_A", "sum". Unique in a program.
  std::vector<Parameter> parameters;
  std::array<int, 3> block{1, 1, 1};
  int cluster = 1;        ///< Blocks along x. The kernel's text declares it, so a launch need not.
  int blocks_per_sm = 0;  ///< The second launch bound, or 0.
  std::vector<SharedPlacement> shared;
  std::int64_t shared_bytes = 0;
  Body body;

  // How it is launched. The expressions may use the plan's variables and `resident_clusters`.
  TileScheduler scheduler = TileScheduler::Grid;
  std::array<Expr, 3> grid;  ///< In blocks, each at least 1.
  /// If present, that dimension may exceed the hardware's limit (kMaxGrid): it is then launched in slices,
  /// with this parameter set to the slice's first block.
  std::array<Var, 3> first_block;
  /// If present, the launcher sets it to the number of clusters (or lone blocks) that the GPU holds at once,
  /// clamped to the variable's range.
  Var resident_clusters;
  Expr walked_tiles;  ///< If present, the resident clusters share out this many tiles, each one whole.
  /// Of a grouped problem. `grid` is then for the most row tiles that there can be, while `busy_grid`, the
  /// part of it that finds work, and `walked_tiles` are in terms of their true number.
  std::optional<GroupTable> groups;
  std::array<Expr, 3> busy_grid;
  /// May start before its predecessor in the stream ends (programmatic dependent launch); it then runs
  /// AwaitPredecessor before it touches global memory.
  bool overlaps_predecessor = false;
  Expr condition;  ///< If present and false, the kernel is not launched.

  [[nodiscard]] int threads() const { return block[0] * block[1] * block[2]; }
};

inline constexpr std::array<std::int64_t, 3> kMaxGrid{2147483647, 65535, 65535};

/// One of the workload's tensors as the launcher receives it.
struct TensorArgument {
  Buffer buffer;
  std::vector<Var>
      strides;        ///< Of a strided tensor: in elements, for all axes but the last, outermost first.
  int alignment = 1;  ///< In bytes; the launcher refuses a pointer that lacks it.
};

/// A part of the workspace, which is aligned to kWorkspaceAlignment.
struct Scratch {
  Buffer buffer;
  Expr offset;  ///< In bytes.
  Expr bytes;
};

inline constexpr int kWorkspaceAlignment = 16;

/// The arguments of cuTensorMapEncodeTiled: no interleave, unit element strides, zero fill.
/// A map with an extent of 0 is encoded with an extent of 1 there, strides of 16 bytes and any aligned
/// address; kernels then name only coordinates outside it.
struct TensorMap {
  std::string name;
  Buffer buffer;
  std::vector<Expr> extents;  ///< 1 to 4, in elements, innermost first.
  std::vector<Expr> strides;  ///< In bytes, for all dimensions but the innermost.
  std::vector<int> box;
  int swizzle_bytes = 0;     ///< 0, 32, 64 or 128.
  bool is_streamed = false;  ///< It is read once, so L2 should fetch it from memory in long bursts.
};

/// A condition on sizes and strides, beyond the workload's own promises, without which nothing is launched.
struct Requirement {
  Expr holds;
  std::string message;  ///< What is needed, and the ways out.
  Span span;
};

/// What the host does for one call. The worker and the simulator interpret it, and the export prints it:
///  1. refuse sizes and strides that break the rules of launch_rules.h;
///  2. if C is empty, stop: the expressions here hold only for b, m and n from 1 up;
///  3. refuse what breaks `requirements`, and misaligned pointers;
///  4. encode the tensor maps and launch the kernels in order.
struct Plan {
  PerAxis<Expr> sizes;                  ///< A Var for a dynamic size, else a constant.
  std::vector<TensorArgument> tensors;  ///< As Workload::tensors.
  std::vector<Var> scalars;             ///< As Workload::scalars.
  std::vector<Requirement> requirements;
  std::vector<Scratch> scratch;
  Expr workspace_bytes = 0;  ///< Uses the sizes alone.
  /// The workspace's first bytes, which are zero before and after each call. The rest may hold anything.
  std::int64_t zeroed_bytes = 0;
  std::vector<TensorMap> tensor_maps;
  /// The kernels take each tensor that has a packing (packing.h) in that form. The caller makes the copies.
  bool reads_packed = false;
};

struct Program {
  Workload workload;
  Target target;
  Plan plan;
  std::vector<Kernel> kernels;    ///< In launch order.
  int main_kernel = 0;            ///< The one that multiplies.
  const MmaAtom* atom = nullptr;  ///< Its tensor-core instruction, if any.
  /// The most terms of k that are added with MmaAtom::sum_bits before they move into true f32; else 0.
  std::int64_t promotion_depth = 0;
  /// Of a program with time stamps in it, which is never reported as a timing or exported.
  std::optional<TraceLayout> trace;
};

}  // namespace tilewright::ir
