#pragma once

// Where a tile keeps its elements: a Shape takes loop values to coordinates, and a Geometry those to an
// offset.

#include <span>
#include <vector>

#include "tile/loop_tree.h"

namespace tilewright::lowering {

/// A loop that indexes a tile.
struct TileIndex {
  LoopId loop = kNoLoop;
  /// 0 if it is known only at run time, which no kernel can allocate. 1 for a loop that moves no element.
  std::int64_t extent = 1;
  bool partial = false;   ///< Only the low part of the loop's value: a warp's 16 of a warpgroup's 64 rows.
  std::int64_t step = 1;  ///< So many of the loop's values share each of the `extent` elements.
};

/// The indices of a tile along one axis, slowest first.
struct Dimension {
  Axis axis = Axis::M;
  std::vector<TileIndex> indices;

  [[nodiscard]] std::int64_t extent() const;
  [[nodiscard]] bool has(LoopId loop) const;
  [[nodiscard]] ir::Expr coordinate(const LoopTree& tree, const LoopValues& values) const;
  /// Sets the indices' values to those at `coordinate`. A partial one is added to the value that is there.
  void assign(const ir::Expr& coordinate, LoopValues& values) const;
};

/// A tile's dimensions in storage order. All but the last make up its rows.
struct Shape {
  std::vector<Dimension> dimensions;

  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::int64_t columns() const { return dimensions.back().extent(); }
  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] ir::Expr row(const LoopTree& tree, const LoopValues& values) const;
  void assign_row(const ir::Expr& row, LoopValues& values) const;

  /// Whether the loop is one of its indices, but moves no element.
  [[nodiscard]] bool ignores(LoopId loop) const;

  /// Moves the axis's dimension to the end, if there is one.
  void move_last(Axis axis);
  /// Makes `loop` the fastest index of its dimension, and returns that dimension's axis.
  Axis sink(LoopId loop);
};

/// The tile of the elements that the `free` loops touch. An index of several axes goes to the last of them.
Shape shape_of(const Nest& nest, const LoopTree& tree, std::span<const Axis> axes, const LoopSet& free);

/// Rows and columns in memory: panels of columns side by side, each a stack of runs of rows. All in elements.
struct Geometry {
  std::int64_t panel_columns = 1;
  std::int64_t row_pitch = 1;
  std::int64_t run_rows = 1;
  std::int64_t run_pitch = 1;
  std::int64_t panel_pitch = 1;
  std::int64_t size = 1;
  int alignment = 16;  ///< Bytes.

  /// The XOR swizzle permutes units within each span of columns, differently for each line of 128 bytes.
  std::int64_t swizzle_span = 0;  ///< 0: none.
  std::int64_t swizzle_unit = 1;
  std::int64_t rows_per_line = 1;

  bool operator==(const Geometry&) const = default;
  [[nodiscard]] ir::Expr offset(const ir::Expr& row, const ir::Expr& column) const;
  /// Before the swizzle, as TMA and wgmma want an address: they swizzle it themselves.
  [[nodiscard]] ir::Expr plain_offset(const ir::Expr& row, const ir::Expr& column) const;
};

/// One panel, whose rows lie `pitch` apart.
Geometry row_major(std::int64_t rows, std::int64_t columns, std::int64_t pitch, DataType type);

/// Adds the widest swizzle that suits the panels' width and keeps `unit_bytes` together, if there is one.
Geometry swizzled(Geometry geometry, int unit_bytes, DataType type);

/// Panels as TMA and wgmma know them. Each run of `run_rows` starts on 128 bytes. With `swizzle`, the panels
/// are 16, 32, 64 or 128 bytes wide, and the runs need no padding.
Geometry in_panels(std::int64_t rows, std::int64_t columns, std::int64_t panel_columns, std::int64_t run_rows,
                   bool swizzle, DataType type);

std::int64_t round_up(std::int64_t value, std::int64_t multiple);

}  // namespace tilewright::lowering
