// Two instructions of 128 columns read their rows' operand from shared memory twice, and one of 256 reads it
// once. The accumulators lie as the wider instruction wants them already.

#include "lower/passes.h"

namespace tilewright::lowering {
namespace {

/// Whether two tiles will be in one pipeline, and so always in the same slot.
bool are_filled_together(const TileKernel& kernel, const View& one, const View& other) {
  const View& source = kernel.views[one.source];
  const View& other_source = kernel.views[other.source];
  return one.cache.via == other.cache.via && one.cache.at == other.cache.at && one.depth == other.depth &&
         source.scope == other_source.scope && source.depth == other_source.depth;
}

bool are_laid_out_alike(const View& one, const View& other) {
  return one.type == other.type && one.geometry == other.geometry &&
         one.shape.dimensions.back().axis == other.shape.dimensions.back().axis;
}

/// Whether the tile has the columns of one instruction, and no gap after them.
bool ends_with_instruction(const View& view, std::int64_t columns) {
  if (view.shape.dimensions.back().axis != Axis::K) return view.shape.columns() == columns;
  return view.shape.rows() == columns && view.geometry.panel_pitch == columns * view.geometry.row_pitch;
}

}  // namespace

TileKernel join_products(TileKernel kernel) {
  const op::Mma mma = kernel.product();
  if (mma.twin == kNoView || mma.atom == nullptr || !mma.atom->reads_shared) return kernel;
  const ViewId first = kernel.operands_of(0).at(kernel.product_plan().twin_side);
  View& host = kernel.views[first];
  View& twin = kernel.views[mma.twin];
  const std::int64_t columns = kernel.loop(kernel.instruction().columns).extent->range.max;
  if (!kernel.along_columns(twin.tensor) || mma.atom->columns_up_to(2 * columns) != 2 * columns ||
      host.low != kNoView || !are_filled_together(kernel, host, twin) || !are_laid_out_alike(host, twin) ||
      !ends_with_instruction(host, columns))
    return kernel;

  // Panels that follow each other along k take turns; along the columns, the twin's come after the others.
  const bool take_turns = host.shape.dimensions.back().axis == Axis::K;
  twin.base = take_turns ? host.geometry.panel_pitch : host.geometry.size;
  if (take_turns) host.geometry.panel_pitch *= 2;
  host.geometry.size *= 2;
  twin.geometry = host.geometry;
  twin.host = first;
  edit_op<op::Mma>(kernel.chain, [](op::Mma& both, const ir::Origin&) { both.is_joined = true; });
  return kernel;
}

}  // namespace tilewright::lowering
