#include <algorithm>
#include <numeric>

#include "lower/memory/tma.h"
#include "lower/passes.h"
#include "lower/select/select.h"

namespace tilewright::lowering {
namespace {

class OutputLayout {
 public:
  OutputLayout(const TileKernel& kernel, const op::Store& store)
      : kernel_(kernel), store_(store), result_(kernel.views[store.to]) {}

  op::OutputTile choose(ir::Plan& plan, Report& report) {
    choose_shape();
    choose_piece();
    if (!store_.how.via_tma) {
      tile_.geometry = swizzled(row_major(tile_.rows, tile_.columns, tile_.columns, result_.type),
                                kWidestAccess, result_.type);
      return tile_;
    }
    const BoxRequest request = boxes(tile_.rows, tile_.columns);
    tile_.geometry = geometry_for_boxes(kernel_, request);
    tile_.map = add_tensor_map(kernel_, request, tile_.geometry, tile_.geometry.run_rows, plan, report);
    return tile_;
  }

 private:
  void choose_shape() {
    Shape& shape = tile_.shape;
    LoopSet free = kernel_.views[store_.from].free;
    for (const Coordinate& coordinate : kernel_.threads.coordinates)
      free[coordinate.loop] = !kernel_.tensorized();
    shape = shape_of(kernel_.nest(), kernel_.tree(), result_.axes, free);
    tile_.corner = {kernel_.values};
    if (!kernel_.tensorized()) return;
    const Tensorization& instruction = kernel_.instruction();
    if (instruction.atom->warps() > 1) {
      for (Dimension& dimension : shape.dimensions) {
        for (TileIndex& index : dimension.indices) {
          if (index.loop == instruction.rows)
            index = {instruction.rows, instruction.atom->rows_per_warp(), true};
        }
      }
      tile_.corner.values[instruction.rows] = first_row_of_warp(kernel_);
    }
    const Shape as_in_result = shape;
    const Axis down = shape.sink(instruction.rows);
    const Axis along = shape.sink(instruction.columns);
    tile_.transposed = down == result_.axes.back();
    shape.move_last(tile_.transposed ? along : down);
    shape.move_last(tile_.transposed ? down : along);
    // Lanes can scatter their results anywhere, but TMA cannot gather.
    tile_.by_matrices = !store_.how.via_tma || has_runs(kernel_, boxes(shape.rows(), shape.columns()));
    if (!tile_.by_matrices) shape = as_in_result;
  }

  void choose_piece() {
    const std::vector<Dimension>& dimensions = tile_.shape.dimensions;
    tile_.rows = tile_.shape.rows();
    tile_.columns = tile_.shape.columns();
    if (store_.how.chunk == 0) return;
    const auto cut = [&](std::int64_t extent, std::int64_t granule) {
      std::int64_t chunk = std::max(std::min(store_.how.chunk, extent) / granule, std::int64_t{1}) * granule;
      while (extent % chunk != 0) chunk -= granule;
      return chunk;
    };
    const std::int64_t run =
        store_.how.via_tma ? std::gcd(elements_in(kWidestAccess, result_.type), tile_.columns) : 1;
    if (!tile_.by_matrices) {
      tile_.columns = cut(tile_.columns, run);
      return;
    }
    // A piece has one instruction's rows, and the chunk cuts along its columns, whichever way they lie in C.
    tile_.rows = dimensions[dimensions.size() - 2].indices.back().extent;
    if (tile_.transposed) tile_.rows = cut(tile_.rows, Fragment::kRows);
    tile_.columns = tile_.transposed ? dimensions.back().indices.back().extent
                                     : cut(tile_.columns, std::lcm(kernel_.atom().d().columns(), run));
  }

  [[nodiscard]] BoxRequest boxes(std::int64_t rows, std::int64_t columns) const {
    return {.name = "the tile of " + result_.name,
            .step = store_.how.step,
            .tensor = store_.to,
            .shape = tile_.shape,
            .point = tile_.corner,
            .rows = rows,
            .columns = columns,
            .swizzle = BoxRequest::Swizzle::IfWide,
            .is_store = true};
  }

  const TileKernel& kernel_;
  const op::Store& store_;
  const View& result_;
  op::OutputTile tile_;
};

}  // namespace

TileKernel lay_out_output(TileKernel kernel, ir::Plan& plan, Report& report) {
  edit_op<op::Store>(kernel.chain, [&](op::Store& store, const ir::Origin&) {
    if (store.how.scope == Scope::Shared) store.tile = OutputLayout(kernel, store).choose(plan, report);
  });
  return kernel;
}

}  // namespace tilewright::lowering
