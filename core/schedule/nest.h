#pragma once

// The one loop nest that a schedule's steps rewrite. Members named `step` index Schedule::steps; -1 is
// "none".

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "ir/group_table.h"
#include "ir/instruction.h"
#include "ir/workload.h"

namespace tilewright {

/// Indexes Nest::loops.
using LoopId = int;
inline constexpr LoopId kNoLoop = -1;

enum class Binding : std::uint8_t {
  Serial,
  BlockX,
  BlockY,
  BlockZ,
  ThreadX,
  ThreadY,
  ThreadZ,
  VirtualThread,
  Warp,
  Warpgroup,
  Cluster,
};

/// As the language spells it: "blockIdx.x", "vthread"; "serial" for none.
std::string_view name_of(Binding binding);

constexpr bool is_block(Binding binding) { return binding >= Binding::BlockX && binding <= Binding::BlockZ; }
constexpr bool is_thread(Binding binding) {
  return binding >= Binding::ThreadX && binding <= Binding::ThreadZ;
}

enum class SumMethod : std::uint8_t { Default, Shuffle, Shared };

struct Loop {
  std::string name;
  /// In terms of Nest::sizes. A constant extent is at least 1, even for a size compiled in as 0.
  ir::Expr extent;
  PerAxis<bool> axes;  ///< The axes that it is a digit of; several after a fuse.
  int step = -1;       ///< The step that made it.

  Binding binding = Binding::Serial;
  int bind_step = -1;
  int rfactor_step = -1;  ///< Only an explicit rfactor sets this.
  SumMethod sum_method = SumMethod::Default;
  int unroll_step = -1;
  int unroll = 0;  ///< The factor; 0 with an unroll_step is "fully".
  int vectorize_step = -1;
  int zigzag_step = -1;

  [[nodiscard]] bool reducing() const { return axes[Axis::K]; }
};

/// whole = the mixed-radix number whose digits are `pieces`, outermost first. It may overrun `whole`.
struct Split {
  LoopId whole = kNoLoop;
  std::vector<LoopId> pieces;
  /// With tail=shift: no iteration of the first piece starts later than this, so the last overlaps another.
  ir::Expr last_start;
};

struct Fuse {
  std::vector<LoopId> parts;  ///< Outermost first.
  LoopId fused = kNoLoop;
  std::int64_t group = 0;  ///< For two parts: the height of a band of the first. 0: no bands.
};

enum class Via : std::uint8_t { Load, Async, Tma };
enum class ShareOut : std::uint8_t { Striped, Blocked };

/// A cache_read. Each operand's caches form a chain, each the source of the next; the product reads the last.
struct Cache {
  std::string name;  ///< The user's, or made up ("A_shared") where the step names none.
  int step = -1;
  int tensor = kTensorA;  ///< An operand; or, for cache_epilogue, any tensor of the formula.
  int source = -1;        ///< An earlier entry of Nest::caches, or -1 for the tensor itself.
  ir::Scope scope = ir::Scope::Shared;
  LoopId at = kNoLoop;  ///< kNoLoop: outside all loops, as every global cache is.
  int at_step = -1;     ///< The step that last placed it.
  int vector = 1;       ///< Elements: a power of two, 16 bytes at most.
  Via via = Via::Load;
  ShareOut share_out = ShareOut::Striped;
  std::optional<Axis> along;
  ir::Eviction eviction = ir::Eviction::Normal;

  std::vector<Axis> storage_order;  ///< All of the tensor's axes, or empty for the source's order.
  int storage_order_step = -1;
  std::int64_t align_modulus = 0;  ///< The row stride is align_remainder modulo this; 0: no demand.
  std::int64_t align_remainder = 0;
  int align_step = -1;
  int swizzle_step = -1;
  bool converts =
      false;  ///< Its copy applies the operand's formula, which is otherwise left as late as it can be.
};

/// The cache_scales.
struct ScaleCaches {
  int step = -1;
  LoopId at = kNoLoop;
};

/// The cache_write.
struct Output {
  int step = -1;
  ir::Scope scope = ir::Scope::Local;
  int vector = 0;  ///< 0: not given.
  bool via_tma = false;
  std::int64_t chunk = 0;  ///< 0: all columns at once.
};

struct Tensorization {
  int step = -1;
  const MmaAtom* atom = nullptr;
  LoopId rows = kNoLoop;
  LoopId columns = kNoLoop;
  LoopId depth = kNoLoop;
};

struct Pipeline {
  int step = -1;
  LoopId loop = kNoLoop;
  int stages = 1;
  Span stages_span;  ///< Of the argument, for a fix that changes it.
  int specialize_step = -1;
};

struct Persistence {
  int step = -1;
  LoopId loop = kNoLoop;
  LoopId streamed = kNoLoop;      ///< The second argument of stream_k.
  std::int64_t least_saving = 0;  ///< In iterations of that loop, below which tiles stay whole.
};

/// In a grouped problem, the loop b runs once, and m runs over all groups, each padded to whole row tiles.
struct RowTiles {
  LoopId loop = kNoLoop;  ///< The outermost piece of m. It counts them, and so picks the group.
  ir::GroupTable table;
};

/// A step whose whole effect is a number.
struct Setting {
  int step = -1;
  std::int64_t value = 0;
};

struct Nest {
  /// A constant, or a Var with the size's multiple and max. Its least value is 0 for k, and otherwise the
  /// multiple, as an empty C launches nothing.
  PerAxis<ir::Expr> sizes;
  PerAxis<LoopId> roots;    ///< The unscheduled loops; kNoLoop for b where no tensor has it.
  std::vector<Loop> loops;  ///< Every loop that was ever made, used up or not.
  std::vector<Split> splits;
  std::vector<Fuse> fuses;
  std::vector<LoopId> order;  ///< The loops that are left, outermost first.

  std::vector<Cache> caches;
  ScaleCaches scale_caches;
  Output output;
  std::optional<Tensorization> tensorization;
  std::vector<Pipeline> pipelines;  ///< At most one a loop.
  std::optional<Persistence> persistence;
  std::optional<RowTiles> groups;
  Setting consumers{-1, 1};
  Setting auto_unroll;
  Setting occupancy;
  int fast_accumulation_step = -1;
  int cache_epilogue_step = -1;
  int pack_constants_step = -1;
  int overlap_launch_step = -1;
  bool overlaps_other_calls = true;  ///< Else only the kernels of one call overlap each other.
  std::int64_t prefetch = 0;         ///< The iterations whose TMA tiles an overlapped launch asks L2 for.

  /// The split of the whole axis, or null.
  [[nodiscard]] const Split* first_split(Axis axis) const {
    for (const Split& split : splits) {
      if (split.whole == roots[axis]) return &split;
    }
    return nullptr;
  }

  /// How far one iteration of the split's first piece reaches. A piece of dynamic extent counts as 1.
  [[nodiscard]] std::int64_t tile_of(const Split& split) const {
    std::int64_t tile = 1;
    for (std::size_t i = 1; i < split.pieces.size(); ++i)
      tile *= loops[split.pieces[i]].extent.constant().value_or(1);
    return tile;
  }
};

}  // namespace tilewright
