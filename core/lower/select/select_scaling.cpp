// Loading a lane's scales, and promoting its partial sums with them.

#include <algorithm>
#include <array>

#include "lower/conversion.h"
#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// The first element of the fragment that has the scale in that slot.
IterationPoint point_of_slot(const TileKernel& kernel, const Spread& spread, IterationPoint point,
                             const Expr& slot) {
  const Tensorization& instruction = kernel.instruction();
  const Fragment& layout = spread.of.layout;
  const Expr column = slot % spread.columns;
  const Fragment::Cell<Expr> cell = layout.within(kernel.threads.lane, column % layout.together);
  for (const LoopId id : {instruction.rows, instruction.columns, instruction.depth}) point.values[id] = 0;
  if (spread.varies_down) {
    point.values[spread.of.down] = (spread.of.is_shared_by_warps ? first_row_of_warp(kernel) : 0) +
                                   (slot / spread.columns * Fragment::kRows) + cell.row;
  }
  point.values[spread.of.along] = spread.stretch > 0
                                      ? column * spread.stretch
                                      : (column / layout.together * layout.columns()) + cell.column;
  point.fragment = slot;
  return point;
}

/// Scales read as zero past the end of k, and so do the sums there.
bool keeps_zeros(const Formula& scale) {
  return scale.operands.empty() ||
         (scale.kind == Formula::Kind::Multiply && std::ranges::all_of(scale.operands, keeps_zeros));
}

}  // namespace

Body select_scale_copy(const TileKernel& kernel, const op::Copy& copy) {
  const View& view = kernel.views[copy.to];
  const View& source = kernel.views[copy.from];
  const TileIndex* innermost = innermost_index(view);
  const int width = innermost == nullptr || is_packed(source.type)
                        ? 1
                        : width_for(elements_in(kWidestAccess, view.type), innermost->extent);
  return for_indices(kernel, view, kernel.point_of(copy), width, [&](IterationPoint first) {
    const Expr lane = counter("e", width);
    if (width > 1) first.values[innermost->loop] = first.values[innermost->loop] + (lane * innermost->step);
    return repeat("slot", view.fragment, [&](const Expr& slot) {
      const IterationPoint point = point_of_slot(kernel, view.spread.value(), first, slot);
      Access from = access(kernel, source, point);
      if (from.packed) from = {from.buffer, from.ref().index, from.valid};
      return move_vectors(access(kernel, view, point, copy.slot), from, lane);
    });
  });
}

Body select_op(const TileKernel& kernel, const op::Promote& promote) {
  const View from = kernel.views[promote.from].of_product(promote.product);
  const View to = kernel.views[promote.to].of_product(promote.product);
  const auto add = [&](const IterationPoint& point) {
    const Access total = access(kernel, to, point);
    const Expr part = access(kernel, from, point).value();
    if (!promote.scale) return statement(Store{total.ref(), {total.value() + part}});
    Expr scale = evaluate(kernel, *promote.scale, scale_reader(kernel, promote.scales, point));
    if (!keeps_zeros(*promote.scale)) scale = select(is_zero(part), real(0), scale);
    return statement(Store{total.ref(), {ir::fma(part, scale, total.value())}});
  };
  if (promote.scale) {
    return statement(Comment{"promote: scale the tensor cores' short sums, and add them in true f32"}) +
           for_own_elements(
               kernel, from, {kernel.values}, 1, [&](const IterationPoint& pair, const Expr& lane) {
                 return repeat("e", lane->range.max + 1,
                               [&](const Expr& e) { return substitute(add(pair), {{lane, e}}); });
               });
  }
  return statement(Comment{"promote: add the tensor cores' short sums in true f32"}) +
         for_indices(kernel, from, {kernel.values}, 1, [&](const IterationPoint& tile) {
           return repeat("i", from.fragment, [&](const Expr& i) { return add({tile.values, i}); });
         });
}

}  // namespace tilewright::lowering
