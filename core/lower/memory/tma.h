#pragma once

// Covering a shared tile with TMA's boxes, for loads and for stores.

#include "ir/program.h"
#include "lower/access.h"
#include "lower/report.h"

namespace tilewright::lowering {

struct BoxRequest {
  std::string name;
  int step = -1;
  ViewId tensor = kNoView;
  Shape shape;
  IterationPoint point;
  std::int64_t rows = 1;  ///< How much of the shape is in shared memory at once.
  std::int64_t columns = 1;

  enum class Swizzle : std::uint8_t { None, IfWide, Wanted, Needed };
  Swizzle swizzle = Swizzle::None;
  std::int64_t panel_divides = 0;  ///< If not 0, the panels' width must divide this.
  bool is_store = false;
};

/// Whether the tile's rows fall into runs of 16 bytes of the tensor's.
bool has_runs(const TileKernel& kernel, const BoxRequest& request);

/// Whether TMA can move the tile at every size that the kernel takes.
bool always_suits_tma(const TileKernel& kernel, const BoxRequest& request);

/// The geometry in which TMA can move the tile, or a refusal.
Geometry geometry_for_boxes(const TileKernel& kernel, const BoxRequest& request);

/// Adds the tensor map for boxes of `box_rows` rows to the plan, with what it demands of the sizes.
int add_tensor_map(const TileKernel& kernel, const BoxRequest& request, const Geometry& geometry,
                   std::int64_t box_rows, ir::Plan& plan, Report& report);

/// The coordinates of the box that starts at `point`.
std::vector<Expr> box_coordinates(const TileKernel& kernel, ViewId tensor, const Shape& shape,
                                  const IterationPoint& point);

}  // namespace tilewright::lowering
