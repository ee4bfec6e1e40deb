#include "tile/layout.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ir/node.h"

namespace tilewright::lowering {

using ir::Expr;
using ir::saturating_multiply;

namespace {

constexpr int kRowsPerSwizzle = 8;

}  // namespace

std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

std::int64_t Dimension::extent() const {
  std::int64_t product = 1;
  for (const TileIndex& index : indices) product = saturating_multiply(product, index.extent);
  return product;
}

bool Dimension::has(LoopId loop) const {
  return std::ranges::find(indices, loop, &TileIndex::loop) != indices.end();
}

Expr Dimension::coordinate(const LoopTree& tree, const LoopValues& values) const {
  Expr number = 0;
  for (const TileIndex& index : indices) {
    if (index.extent == 1) continue;
    const Expr value = tree.value(index.loop, values) / index.step;
    number = (number * index.extent) + (index.partial ? value % index.extent : value);
  }
  return number;
}

void Dimension::assign(const Expr& coordinate, LoopValues& values) const {
  std::int64_t stride = 1;
  for (const TileIndex& index : std::views::reverse(indices)) {
    const Expr value = coordinate / stride % index.extent * index.step;
    values[index.loop] = index.partial ? values[index.loop] + value : value;
    stride *= index.extent;
  }
}

std::int64_t Shape::rows() const {
  std::int64_t product = 1;
  for (std::size_t i = 0; i + 1 < dimensions.size(); ++i)
    product = saturating_multiply(product, dimensions[i].extent());
  return product;
}

std::int64_t Shape::count() const { return saturating_multiply(rows(), columns()); }

Expr Shape::row(const LoopTree& tree, const LoopValues& values) const {
  Expr number = 0;
  for (std::size_t i = 0; i + 1 < dimensions.size(); ++i) {
    number = (number * dimensions[i].extent()) + dimensions[i].coordinate(tree, values);
  }
  return number;
}

void Shape::assign_row(const Expr& row, LoopValues& values) const {
  Dimension all;
  for (std::size_t i = 0; i + 1 < dimensions.size(); ++i) {
    all.indices.insert(all.indices.end(), dimensions[i].indices.begin(), dimensions[i].indices.end());
  }
  all.assign(row, values);
}

bool Shape::ignores(LoopId loop) const {
  return std::ranges::any_of(dimensions, [&](const Dimension& dimension) {
    const auto index = std::ranges::find(dimension.indices, loop, &TileIndex::loop);
    return index != dimension.indices.end() && index->extent == 1;
  });
}

void Shape::move_last(Axis axis) {
  std::ranges::stable_partition(dimensions,
                                [&](const Dimension& dimension) { return dimension.axis != axis; });
}

Axis Shape::sink(LoopId loop) {
  for (Dimension& dimension : dimensions) {
    if (!dimension.has(loop)) continue;
    std::ranges::stable_partition(dimension.indices,
                                  [&](const TileIndex& index) { return index.loop != loop; });
    return dimension.axis;
  }
  internal_error("a tile lacks a loop of the instruction");
}

Shape shape_of(const Nest& nest, const LoopTree& tree, std::span<const Axis> axes, const LoopSet& free) {
  Shape shape;
  LoopSet taken(nest.loops.size());
  for (const Axis axis : std::views::reverse(axes)) {
    Dimension dimension{axis, {}};
    for (const LoopId loop : tree.loops_along(axis, free)) {
      if (!taken[loop]) dimension.indices.push_back({loop, nest.loops[loop].extent.constant().value_or(0)});
      taken[loop] = true;
    }
    shape.dimensions.insert(shape.dimensions.begin(), std::move(dimension));
  }
  return shape;
}

Expr Geometry::plain_offset(const Expr& row, const Expr& column) const {
  const Expr down = run_pitch == run_rows * row_pitch
                        ? row * row_pitch
                        : (row / run_rows * run_pitch) + (row % run_rows * row_pitch);
  return (column / panel_columns * panel_pitch) + down + (column % panel_columns);
}

Expr Geometry::offset(const Expr& row, const Expr& column) const {
  if (swizzle_span == 0) return plain_offset(row, column);
  const std::int64_t units = swizzle_span / swizzle_unit;
  const Expr unit = (column / swizzle_unit % units) ^ (row / rows_per_line % units);
  return plain_offset(row, column / swizzle_span * swizzle_span) + (unit * swizzle_unit) +
         (column % swizzle_unit);
}

Geometry row_major(std::int64_t rows, std::int64_t columns, std::int64_t pitch, DataType type) {
  const std::int64_t size = round_up(rows * pitch, elements_in(16, type));
  return {.panel_columns = columns,
          .row_pitch = pitch,
          .run_rows = rows,
          .run_pitch = rows * pitch,
          .panel_pitch = size,
          .size = size};
}

Geometry swizzled(Geometry geometry, int unit_bytes, DataType type) {
  const std::int64_t span_bytes = std::gcd(bytes_for(geometry.panel_columns, type), kLineBytes);
  if (span_bytes <= unit_bytes) return geometry;
  geometry.swizzle_span = elements_in(span_bytes, type);
  geometry.swizzle_unit = elements_in(unit_bytes, type);
  geometry.rows_per_line = kLineBytes / span_bytes;
  return geometry;
}

Geometry in_panels(std::int64_t rows, std::int64_t columns, std::int64_t panel_columns, std::int64_t run_rows,
                   bool swizzle, DataType type) {
  Geometry geometry{.panel_columns = panel_columns, .row_pitch = panel_columns, .run_rows = run_rows};
  const std::int64_t pattern_bytes = swizzle ? kRowsPerSwizzle * bytes_for(panel_columns, type) : 0;
  geometry.alignment = static_cast<int>(std::max<std::int64_t>(pattern_bytes, kLineBytes));
  geometry.run_pitch =
      round_up(run_rows * panel_columns, run_rows < rows ? elements_in(kLineBytes, type) : 1);
  geometry.panel_pitch =
      round_up(rows / run_rows * geometry.run_pitch, elements_in(geometry.alignment, type));
  geometry.size = columns / panel_columns * geometry.panel_pitch;
  return swizzle ? swizzled(geometry, 16, type) : geometry;
}

}  // namespace tilewright::lowering
