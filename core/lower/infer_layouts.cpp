#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "lower/passes.h"
#include "lower/tma.h"

namespace tilewright::lowering {
namespace {


LoopId spatial_loop(const Lowering& state, const View& view) {
  return view.cache.tensor == state.row_operand() ? state.instruction().rows : state.instruction().columns;
}

/// Puts the instruction's two loops lowest, and for wgmma their dimensions last.
void order_for_instruction(const Lowering& state, View& view, bool for_wgmma) {
  const Axis spatial = view.shape.sink(spatial_loop(state, view));
  view.shape.sink(state.instruction().depth);
  if (!for_wgmma) return;
  // wgmma transposes 16-bit operands only.
  const bool along_k = view.shape.dimensions.back().axis != spatial || bytes_of(view.type) != 2;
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
        rows == geometry.run_rows || rows * geometry.row_pitch * bytes_of(view.type) % kLineBytes == 0;
    const std::int64_t boxes = view.shape.rows() / rows * panels;
    if (geometry.run_rows % rows != 0 || !aligned || boxes < blocks) continue;
    if (boxes % blocks == 0) return rows;
    uneven = std::max(uneven, rows);
  }
  return uneven;
}

BoxRequest boxes_of(const Lowering& state, const View& view) {
  return {view.name,      view.cache.step,   view.source,         view.shape,
          {state.values}, view.shape.rows(), view.shape.columns()};
}

void lay_out_for_tma(Lowering& state, View& view, bool for_wgmma, std::int64_t panel_divides) {
  using Swizzle = BoxRequest::Swizzle;
  const Swizzle asked = state.tensorized() || view.cache.swizzle_step >= 0 ? Swizzle::Wanted : Swizzle::None;
  BoxRequest request = boxes_of(state, view);
  request.swizzle = for_wgmma ? Swizzle::Needed : asked;
  request.panel_divides = panel_divides;
  view.geometry = geometry_for_boxes(state, request);

  Boxes boxes{.rows = view.geometry.run_rows};
  std::int64_t blocks = 1;
  for (const Place& place : state.threads.cluster_places) {
    if (!state.target.has_multicast || place.extent == 1 || state.touches(place.loop, view.cache.tensor))
      continue;
    boxes.sharers.push_back(place.loop);
    blocks *= place.extent;
  }
  if (const std::int64_t rows = rows_to_share(view, blocks); rows > 0) {
    boxes.rows = rows;
  } else {
    boxes.sharers.clear();
  }
  boxes.map = add_tensor_map(state, request, view.geometry, boxes.rows);
  view.boxes = std::move(boxes);
}

/// The widest access to the tile, which a swizzle must not tear apart.
int widest_access_bytes(const Lowering& state, ViewId id) {
  int elements = state.views[id].cache.vector;
  for (const View& reader : state.views) {
    if (reader.source == id) elements = std::max(elements, reader.cache.vector);
  }
  return state.tensorized() ? 16 : std::max(4, elements * bytes_of(state.views[id].type));
}

void lay_out_as_asked(Lowering& state, ViewId id) {
  View& view = state.views[id];
  const Cache& cache = view.cache;
  std::int64_t pitch = view.shape.columns();
  if (cache.align_modulus > 0) {
    pitch +=
        (((cache.align_remainder - pitch) % cache.align_modulus) + cache.align_modulus) % cache.align_modulus;
  }
  view.geometry = row_major(view.shape.rows(), view.shape.columns(), pitch, bytes_of(view.type));
  if (cache.swizzle_step >= 0)
    view.geometry = swizzled(view.geometry, widest_access_bytes(state, id), bytes_of(view.type));
}

void lay_out(Lowering& state, ViewId id) {
  View& view = state.views[id];
  const bool for_wgmma = state.read_by_wgmma(id);
  const bool by_tma = view.cache.via == Via::Tma;
  if (by_tma) view.shape.move_last(state.views[view.source].axes.back());
  const Shape as_in_source = view.shape;
  if (state.tensorized()) order_for_instruction(state, view, for_wgmma);
  // Lanes can gather a fragment from anywhere, but TMA cannot scatter.
  if (by_tma && !for_wgmma && !has_runs(state, boxes_of(state, view))) view.shape = as_in_source;
  if (!for_wgmma && !by_tma) {
    lay_out_as_asked(state, id);
    return;
  }

  const std::string who = by_tma ? "TMA" : "wgmma";
  if (view.cache.align_step >= 0) {
    state.warn(view.cache.align_step,
               fmt::format("{} lays out {} itself, so this step has no effect", who, view.name));
  }
  if (view.cache.storage_order_step >= 0 && view.shape.dimensions.back().axis != view.axes.back()) {
    state.warn(view.cache.storage_order_step,
               fmt::format("{} needs {} along {}, so this step has no effect", who, view.name,
                           name_of(view.shape.dimensions.back().axis)));
  }
  // A transposed operand starts each instruction on a panel of its own.
  const bool transposed = for_wgmma && view.shape.dimensions.back().axis != Axis::K;
  const std::int64_t panel_divides = transposed ? state.loop(spatial_loop(state, view)).extent->range.max : 0;
  if (by_tma) {
    lay_out_for_tma(state, view, for_wgmma, panel_divides);
    return;
  }
  const int bytes = bytes_of(view.type);
  const std::int64_t panel = std::gcd(std::gcd(view.shape.columns(), kLineBytes / bytes), panel_divides);
  view.geometry = in_panels(view.shape.rows(), view.shape.columns(), panel, view.shape.rows(), true, bytes);
}

}  // namespace

void infer_layouts(Lowering& state) {
  Diagnostics errors;
  for (ViewId id = 0; id < std::ssize(state.views); ++id) {
    try {
      if (state.views[id].scope == Scope::Shared) lay_out(state, id);
    } catch (const Refusal& refusal) {
      errors.insert(errors.end(), refusal.diagnostics().begin(), refusal.diagnostics().end());
    }
  }
  if (!errors.empty()) throw Refusal(std::move(errors));
}

}  // namespace tilewright::lowering
