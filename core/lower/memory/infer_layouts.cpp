#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "lower/memory/tma.h"
#include "lower/passes.h"

namespace tilewright::lowering {
namespace {

LoopId spatial_loop(const TileKernel& kernel, const View& view) {
  return kernel.along_rows(view.tensor) ? kernel.instruction().rows : kernel.instruction().columns;
}

/// Puts the instruction's two loops lowest, and for a descriptor their dimensions last.
void order_for_instruction(const TileKernel& kernel, View& view, bool by_descriptor) {
  const Axis spatial = view.shape.sink(spatial_loop(kernel, view));
  view.shape.sink(kernel.instruction().depth);
  if (!by_descriptor) return;
  const bool along_k = view.shape.dimensions.back().axis != spatial || !kernel.atom().transposes;
  view.shape.move_last(along_k ? spatial : Axis::K);
  view.shape.move_last(along_k ? Axis::K : spatial);
}

/// Every block of a multicast loads a share of the boxes. Returns the height that gives each at least one,
/// and the same number if possible; or 0.
std::int64_t rows_to_share(const View& view, std::int64_t blocks) {
  const Geometry& geometry = view.geometry;
  const std::int64_t panels = view.shape.columns() / geometry.panel_columns;
  std::int64_t uneven = 0;
  for (std::int64_t rows = geometry.run_rows; rows > 0; --rows) {
    const bool aligned =
        rows == geometry.run_rows || bytes_for(rows * geometry.row_pitch, view.type) % kLineBytes == 0;
    const std::int64_t boxes = view.shape.rows() / rows * panels;
    if (geometry.run_rows % rows != 0 || !aligned || boxes < blocks) continue;
    if (boxes % blocks == 0) return rows;
    uneven = std::max(uneven, rows);
  }
  return uneven;
}

BoxRequest boxes_of(const TileKernel& kernel, const View& view) {
  return {view.name,       view.cache.step,   view.source,         view.shape,
          {kernel.values}, view.shape.rows(), view.shape.columns()};
}

void lay_out_for_tma(const TileKernel& kernel, View& view, bool by_descriptor, std::int64_t panel_divides,
                     ir::Plan& plan, Report& report) {
  using Swizzle = BoxRequest::Swizzle;
  const Swizzle asked = kernel.tensorized() || view.cache.swizzle_step >= 0 ? Swizzle::Wanted : Swizzle::None;
  BoxRequest request = boxes_of(kernel, view);
  request.swizzle = by_descriptor ? Swizzle::Needed : asked;
  request.panel_divides = panel_divides;
  view.geometry = geometry_for_boxes(kernel, request);

  Boxes boxes{.rows = view.geometry.run_rows};
  std::int64_t blocks = 1;
  for (const Coordinate& coordinate : kernel.threads.cluster_coordinates) {
    if (!kernel.target().has_multicast || coordinate.extent == 1 ||
        kernel.touches(coordinate.loop, view.tensor))
      continue;
    boxes.multicast.push_back(coordinate.loop);
    blocks *= coordinate.extent;
  }
  if (const std::int64_t rows = rows_to_share(view, blocks); rows > 0) {
    boxes.rows = rows;
  } else {
    boxes.multicast.clear();
  }
  boxes.map = add_tensor_map(kernel, request, view.geometry, boxes.rows, plan, report);
  plan.tensor_maps[boxes.map].is_streamed = view.cache.eviction == ir::Eviction::First;
  view.boxes = std::move(boxes);
}

/// The widest access to the tile, which a swizzle must not tear apart.
int widest_access_bytes(const TileKernel& kernel, ViewId id) {
  int elements = kernel.views[id].cache.vector;
  for (const View& reader : kernel.views) {
    if (reader.source == id) elements = std::max(elements, reader.cache.vector);
  }
  return kernel.tensorized() || kernel.views[id].interleaved
             ? 16
             : std::max(4, static_cast<int>(bytes_for(elements, kernel.views[id].type)));
}

void lay_out_as_asked(TileKernel& kernel, ViewId id) {
  View& view = kernel.views[id];
  const Cache& cache = view.cache;
  std::int64_t pitch = view.shape.columns();
  if (cache.align_modulus > 0) {
    pitch +=
        (((cache.align_remainder - pitch) % cache.align_modulus) + cache.align_modulus) % cache.align_modulus;
  }
  view.geometry = row_major(view.shape.rows(), view.shape.columns(), pitch, view.type);
  if (cache.swizzle_step >= 0)
    view.geometry = swizzled(view.geometry, widest_access_bytes(kernel, id), view.type);
}

/// Threads read it in a fragment's order, a few columns from each of several rows, which a swizzle suits.
void lay_out_for_lanes(const TileKernel& kernel, View& view, ir::Plan& plan, Report& report) {
  BoxRequest request = boxes_of(kernel, view);
  if (!always_suits_tma(kernel, request)) {
    view.geometry = swizzled(row_major(request.rows, request.columns, request.columns, view.type),
                             kWidestAccess, view.type);
    return;
  }
  // A tile of scales is small, and a swizzle's alignment would multiply its size.
  if (request.rows > 1 && view.for_epilogue) request.swizzle = BoxRequest::Swizzle::IfWide;
  view.cache.via = Via::Tma;
  // With all of the result's axes, each element is read once, and should not push the operands out of L2.
  if (view.axes.size() == kernel.views[kernel.workload().result].axes.size())
    view.cache.eviction = ir::Eviction::First;
  view.geometry = geometry_for_boxes(kernel, request);
  const std::int64_t rows = view.geometry.run_rows;
  view.boxes = Boxes{add_tensor_map(kernel, request, view.geometry, rows, plan, report), rows};
}

void lay_out(TileKernel& kernel, ViewId id, ir::Plan& plan, Report& report) {
  View& view = kernel.views[id];
  if (!kernel.workload().is_operand(view.tensor)) return lay_out_for_lanes(kernel, view, plan, report);
  const bool by_descriptor = kernel.read_by_descriptor(id);
  const bool by_tma = view.cache.via == Via::Tma;
  if (by_tma) view.shape.move_last(kernel.views[view.source].axes.back());
  const Shape as_in_source = view.shape;
  if (kernel.tensorized()) order_for_instruction(kernel, view, by_descriptor);
  // Lanes can gather a fragment from anywhere, but TMA cannot scatter.
  if (by_tma && !by_descriptor && !has_runs(kernel, boxes_of(kernel, view))) view.shape = as_in_source;
  if (!by_descriptor && !by_tma) {
    lay_out_as_asked(kernel, id);
    return;
  }

  const std::string_view who = by_tma ? "TMA" : kernel.atom().name;
  if (view.cache.align_step >= 0) {
    report.warn(kernel.span_of(view.cache.align_step),
                fmt::format("{} lays out {} itself, so this step has no effect", who, view.name));
  }
  if (view.cache.storage_order_step >= 0 && view.shape.dimensions.back().axis != view.axes.back()) {
    report.warn(kernel.span_of(view.cache.storage_order_step),
                fmt::format("{} needs {} along {}, so this step has no effect", who, view.name,
                            name_of(view.shape.dimensions.back().axis)));
  }
  // A transposed operand starts each instruction on a panel of its own.
  const bool transposed = by_descriptor && view.shape.dimensions.back().axis != Axis::K;
  const std::int64_t panel_divides =
      transposed ? kernel.loop(spatial_loop(kernel, view)).extent->range.max : 0;
  if (by_tma) {
    lay_out_for_tma(kernel, view, by_descriptor, panel_divides, plan, report);
    return;
  }
  const std::int64_t panel =
      std::gcd(std::gcd(view.shape.columns(), elements_in(kLineBytes, view.type)), panel_divides);
  view.geometry =
      in_panels(view.shape.rows(), view.shape.columns(), panel, view.shape.rows(), true, view.type);
}

}  // namespace

TileKernel infer_layouts(TileKernel kernel, ir::Plan& plan, Report& report) {
  Diagnostics errors;
  for (ViewId id = 0; id < std::ssize(kernel.views); ++id) {
    try {
      if (kernel.views[id].scope == Scope::Shared) lay_out(kernel, id, plan, report);
    } catch (const Refusal& refusal) {
      errors.insert(errors.end(), refusal.diagnostics().begin(), refusal.diagnostics().end());
    }
  }
  if (!errors.empty()) throw Refusal(std::move(errors));
  return kernel;
}

}  // namespace tilewright::lowering
