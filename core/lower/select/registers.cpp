// Which elements a thread holds in registers, and copies into and out of them.

#include <algorithm>

#include "lower/conversion.h"
#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// Twice what a thread has.
constexpr int kMostRegisterBytes = 2048;

struct FragmentView : FragmentLayout {
  FragmentView(const TileKernel& kernel, const View& view)
      : FragmentLayout(fragment_layout(kernel, view)),
        first_row(is_shared_by_warps ? first_row_of_warp(kernel) : 0) {}

  /// Moves a point to a cell of one of the matrices.
  void move(IterationPoint& point, const Expr& matrix, const Fragment::Cell<Expr>& cell) const {
    const Fragment::Cell<Expr> origin = layout.origin(matrix);
    point.values[down] = first_row + origin.row + cell.row;
    point.values[along] = origin.column + cell.column;
  }

  Expr first_row;
};

Body for_fragment(const TileKernel& kernel, const View& view, const IterationPoint& point,
                  const VectorPointTask& task) {
  const FragmentView fragment(kernel, view);
  const int together = fragment.layout.together;
  const Expr lane = counter("e", together);
  return repeat("matrix", view.fragment / together, [&](const Expr& matrix) {
    IterationPoint element{point.values, (matrix * together) + lane};
    fragment.move(element, matrix, fragment.layout.within(kernel.threads.lane, lane));
    return task(element, lane);
  });
}

/// ldmatrix, if the rows of the matrices, or of their transposes, are aligned runs of the shared tile.
Body load_matrices(const TileKernel& kernel, const op::Copy& copy, bool transposed) {
  const View& view = kernel.views[copy.to];
  const FragmentView fragment(kernel, view);
  const int each = view.fragment / fragment.layout.together;
  const TileIndex* innermost = innermost_index(view);
  const int fragments = each == 2 && innermost != nullptr && innermost->extent % 2 == 0 ? 2 : 1;
  const Expr& lane = kernel.threads.lane;
  const Expr run = counter("e", fragment.layout.columns());
  const Expr across = lane % Fragment::kRows;
  return for_indices(
      kernel, view, kernel.point_of(copy), fragments, [&](const IterationPoint& point) -> Body {
        IterationPoint row = point;
        if (fragments > 1) row.values[innermost->loop] = row.values[innermost->loop] + (lane / 16);
        fragment.move(row, lane / Fragment::kRows % each,
                      {transposed ? run : across, transposed ? across : run});
        const Access from = access(kernel, kernel.views[copy.from], row);
        if (!is_one_vector(from, run)) return {};
        return statement(LoadMatrix{access(kernel, view, point, copy.slot).ref(), from.with({{run, 0}}).ref(),
                                    each * fragments, transposed});
      });
}

/// ldmatrix of interleaved pieces, if their rows are such. It gives each lane a word with its own pairs of
/// one row, for one instruction or for two.
Body load_and_convert(const TileKernel& kernel, const op::Copy& copy) {
  const View& view = kernel.views[copy.to];
  const View& source = kernel.views[copy.from];
  const FragmentView fragment(kernel, view);
  const Fragment& layout = fragment.layout;
  const int depth = kernel.atom().depth();
  const int piece = elements_in(kWidestAccess, source.type);
  const int per_piece = piece / depth;
  const TileIndex* innermost = innermost_index(view);
  if (innermost == nullptr || innermost->extent % per_piece != 0) return {};
  const int pieces = width_for(4 / layout.stacked, innermost->extent / per_piece);
  const auto later = [&](IterationPoint point, const Expr& instructions) {
    point.values[innermost->loop] = point.values[innermost->loop] + instructions;
    return point;
  };
  const Expr& lane = kernel.threads.lane;
  return for_indices(
      kernel, view, kernel.point_of(copy), pieces * per_piece, [&](const IterationPoint& point) -> Body {
        const Expr run = counter("e", piece);
        const Expr named = lane / Fragment::kRows % (pieces * layout.stacked);
        IterationPoint row = later(point, (named / layout.stacked * per_piece) + (run / depth));
        fragment.move(row, named % layout.stacked, {lane % Fragment::kRows, run % depth});
        const Access from = access(kernel, source, row);
        if (!is_one_vector(from, run)) return {};
        const Buffer words =
            buffer_of(view.name + "_stored", Scope::Local, source.type, pieces * layout.stacked * piece / 4);
        const auto convert = [&](const Expr& slice) {
          return for_fragment(
              kernel, view, later(point, slice), [&](const IterationPoint& pair, const Expr& e) {
                const Expr matrix = pair.fragment / layout.together;
                const Ref word{words, ((slice / per_piece * layout.stacked) + (matrix % layout.stacked)) * 4};
                const Expr place = (slice % per_piece * 2) + (matrix / layout.stacked);
                return convert_vectors(kernel, view, access(kernel, view, pair, copy.slot),
                                       unconverted(kernel, view, pair).in_word(word, place, e), e);
              });
        };
        return statement(Alloc{words}) +
               statement(LoadMatrix{{words, 0}, from.with({{run, 0}}).ref(), pieces * layout.stacked}) +
               repeat("slice", std::int64_t{pieces} * per_piece, convert);
      });
}

}  // namespace

FragmentLayout fragment_layout(const TileKernel& kernel, const View& view) {
  const Tensorization& instruction = kernel.instruction();
  if (!view.is_cache()) return {kernel.atom().d(), instruction.rows, instruction.columns, true};
  if (kernel.along_columns(view.tensor))
    return {kernel.atom().b(), instruction.columns, instruction.depth, false};
  return {kernel.atom().a(), instruction.rows, instruction.depth, true};
}

Expr first_row_of_warp(const TileKernel& kernel) {
  return kernel.threads.warp % kernel.atom().warps() * kernel.atom().rows_per_warp();
}

bool may_fit_registers(const View& view) {
  return bytes_for(view.slot_size(), view.type) <= kMostRegisterBytes;
}

const TileIndex* innermost_index(const View& view) {
  const TileIndex* innermost = nullptr;
  for (const Dimension& dimension : view.shape.dimensions) {
    for (const TileIndex& index : dimension.indices) innermost = index.extent > 1 ? &index : innermost;
  }
  return innermost;
}

Body for_indices(const TileKernel& kernel, const View& view, const IterationPoint& point, int step,
                 const PointTask& task) {
  std::vector<const TileIndex*> indices;
  for (const Dimension& dimension : view.shape.dimensions) {
    for (const TileIndex& index : dimension.indices) indices.push_back(&index);
  }
  const TileIndex* innermost = innermost_index(view);
  IterationPoint inner = point;
  const std::function<Body(std::size_t)> from = [&](std::size_t i) {
    if (i == indices.size()) return task(inner);
    const auto body = [&](const Expr& value) {
      inner.values[indices[i]->loop] = value * indices[i]->step;
      return from(i + 1);
    };
    return repeat(kernel.loop(indices[i]->loop).name, indices[i]->extent, body,
                  indices[i] == innermost ? step : 1, may_fit_registers(view) ? indices[i]->extent : 0);
  };
  return from(0);
}

Body for_own_elements(const TileKernel& kernel, const View& view, const IterationPoint& point, int width,
                      const VectorPointTask& task) {
  if (view.fragment > 0) {
    return for_indices(kernel, view, point, 1,
                       [&](const IterationPoint& tile) { return for_fragment(kernel, view, tile, task); });
  }
  const TileIndex* innermost = innermost_index(view);
  width = innermost != nullptr ? width_for(width, innermost->extent) : 1;
  return for_indices(kernel, view, point, width, [&](IterationPoint element) {
    const Expr lane = counter("e", width);
    if (width > 1) element.values[innermost->loop] = element.values[innermost->loop] + lane;
    return task(element, lane);
  });
}

Body select_register_copy(const TileKernel& kernel, const op::Copy& copy) {
  const View& view = kernel.views[copy.to];
  const View& source = kernel.views[copy.from];
  if (view.spread) return select_scale_copy(kernel, copy);
  if (view.fragment > 0 && source.scope == Scope::Shared && !view.conversion &&
      bits_of(view.type) == bits_of(kernel.atom().operands[0])) {
    Body body = load_matrices(kernel, copy, false);
    if (body.empty() && bits_of(view.type) == 16) body = load_matrices(kernel, copy, true);
    if (!body.empty()) return body;
  }
  if (view.fragment > 0 && source.scope == Scope::Shared && source.interleaved) {
    if (Body body = load_and_convert(kernel, copy); !body.empty()) return body;
  }
  // Registers reach a shared tile only from the thread that has them; of those with the same elements, the
  // first.
  const bool spills = view.scope == Scope::Shared;
  Expr writes = boolean(true);
  for (const Coordinate& coordinate : kernel.threads.coordinates) {
    if (spills && (!kernel.touches(coordinate.loop, view.tensor) || view.shape.ignores(coordinate.loop)))
      writes = logical_and(writes, equal(kernel.values[coordinate.loop], 0));
  }
  if (spills && kernel.tensorized() && kernel.along_columns(view.tensor)) {
    writes = logical_and(writes, equal(first_row_of_warp(kernel), 0));
  }
  const auto move = [&](const IterationPoint& point, const Expr& lane) {
    const Access to = access(kernel, view, point, copy.slot);
    return view.conversion ? convert_vectors(kernel, view, to, point, lane)
                           : move_vectors(to, access(kernel, source, point), lane);
  };
  return when(writes, for_own_elements(kernel, spills ? source : view, kernel.point_of(copy),
                                       view.cache.vector, move));
}

}  // namespace tilewright::lowering
