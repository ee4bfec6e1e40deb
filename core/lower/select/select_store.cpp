// How results leave the accumulators: straight to C, or through a shared tile.

#include <fmt/core.h>

#include <map>

#include "lower/memory/tma.h"
#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr int kMatrixSide = Fragment::kRows;

/// Whether this iteration is the one that stores its element, if that is within the edges.
Expr is_stored(const TileKernel& kernel, const View& result, const IterationPoint& point) {
  return logical_and(kernel.tree().avoids_overruns(result.axes, point.values),
                     kernel.tree().avoids_repeats(result.axes, point.values));
}

Access result_access(const TileKernel& kernel, const View& result, const IterationPoint& point) {
  Access to = access(kernel, result, point);
  to.valid = logical_and(to.valid, is_stored(kernel, result, point));
  return to;
}

/// Elements of the epilogue's tensors that are in registers already, by tensor.
using Held = std::map<int, Access>;

/// The finished value of an element. Unless the caller has made sure that it exists, nothing is read for one
/// that does not.
Expr finished(const TileKernel& kernel, const op::Store& store, const IterationPoint& point, bool exists,
              const Held& held = {}) {
  const View accumulators = kernel.views[store.from].reduced();
  std::vector<Expr> sums;
  for (int product = 0; product < accumulators.products; ++product) {
    const Access sum = access(kernel, accumulators.of_product(product), point);
    sums.push_back(load(sum.buffer, sum.index));
  }
  return epilogue(kernel, store.formula, kernel.views[store.to], sums, [&](int tensor) {
    const Access element =
        held.contains(tensor) ? held.at(tensor) : access(kernel, kernel.epilogue_input(tensor), point);
    return exists ? element.value() : element.value_or_zero();
  });
}

/// The threads that share an output tile. Under tensorize each warp is a team, and waits for no other.
Team output_team(const TileKernel& kernel) {
  const Threads& threads = kernel.threads;
  return kernel.tensorized() ? Team{kWarpSize, threads.lane} : Team{threads.consumers, threads.consumer};
}

class StagedStore {
 public:
  StagedStore(const TileKernel& kernel, const op::Store& store)
      : kernel_(kernel),
        store_(store),
        tile_(store.tile.value()),
        result_(kernel.views[store.to]),
        team_(output_team(kernel)) {}

  [[nodiscard]] Body select() const {
    const std::string text = fmt::format("{}: each {} sends {} × {} at a time through shared memory{}",
                                         result_.name, kernel_.tensorized() ? "warp" : "block", tile_.rows,
                                         tile_.columns, store_.how.via_tma ? " and TMA" : "");
    const std::int64_t across = tile_.shape.columns() / tile_.columns;
    const Body pieces_out = repeat("piece", tile_.pieces(), [&](const Expr& piece) {
      return send({piece / across * tile_.rows, piece % across * tile_.columns,
                   tile_.start.index + (piece % tile_.buffers * tile_.geometry.size)});
    });
    return statement(Comment{text}) + (tile_.barrier_first ? consumer_barrier(kernel_) : Body{}) +
           when(kernel_.tensorized() ? store_.thread_owns : store_.block_owns, pieces_out);
  }

 private:
  struct Piece {
    Expr row;
    Expr column;
    Expr start;  ///< In the shared buffer.
  };

  struct Corner {
    Expr row;
    Expr column;
  };

  [[nodiscard]] Expr leader() const { return equal(team_.member, 0); }
  [[nodiscard]] Body gather() const {
    return kernel_.tensorized() ? statement(Sync{Sync::Kind::Warp}) : consumer_barrier(kernel_);
  }

  [[nodiscard]] IterationPoint point_at(const Piece& piece, const Expr& row, const Expr& column) const {
    IterationPoint point = tile_.corner;
    tile_.shape.assign_row(piece.row + row, point.values);
    tile_.shape.dimensions.back().assign(piece.column + column, point.values);
    return point;
  }

  [[nodiscard]] Access staged(const Piece& piece, const Expr& row, const Expr& column) const {
    return {tile_.start.buffer, piece.start + tile_.geometry.offset(row, column)};
  }

  [[nodiscard]] Body send(const Piece& piece) const {
    const Body write = tile_.by_matrices ? write_matrices(piece)
                                         : when(kernel_.tensorized() ? boolean(true) : store_.thread_owns,
                                                write_elements(piece));
    const bool reused =
        tile_.pieces() > tile_.buffers ||
        (kernel_.repeats(kernel_.views[store_.from].depth) && (kernel_.tensorized() || store_.how.via_tma));
    if (!store_.how.via_tma)
      return (reused ? gather() : Body{}) + write + gather() +
             copy_out(piece, {0, 0}, tile_.rows, tile_.columns);
    const Body await_buffer =
        when(leader(), statement(Sync{Sync::Kind::BulkWaitRead, tile_.buffers - 1})) + gather();
    return (reused ? await_buffer : Body{}) + write + statement(Sync{Sync::Kind::ProxyFence}) + gather() +
           when(leader(), store_boxes(piece) + statement(Sync{Sync::Kind::BulkCommit})) +
           copy_overlapping_boxes(piece);
  }

  [[nodiscard]] Body write_elements(const Piece& piece) const {
    return for_own_elements(
        kernel_, kernel_.views[store_.from].reduced(), tile_.corner, elements_in(16, result_.type),
        [&](const IterationPoint& point, const Expr& lane) {
          const Expr column = tile_.shape.dimensions.back().coordinate(kernel_.tree(), point.values);
          Access to = staged(piece, tile_.shape.row(kernel_.tree(), point.values), column % tile_.columns);
          to.valid = logical_and(equal(column / tile_.columns, piece.column / tile_.columns),
                                 kernel_.tree().avoids_overruns(result_.axes, point.values));
          return store_vectors(to, finished(kernel_, store_, point, false), lane);
        });
  }

  /// This lane's element `e` of the 8 × 8 matrix at that place.
  [[nodiscard]] Expr value_in_matrix(const Piece& piece, const Expr& row, const Expr& column, const Expr& e,
                                     const Held& held = {}) const {
    IterationPoint point = point_at(piece, row, column);
    Expr& down = point.values[kernel_.instruction().rows];
    Expr& along = point.values[kernel_.instruction().columns];
    const Fragment layout = kernel_.atom().d();
    const Fragment::Cell<Expr> cell = layout.within(team_.member, e);
    point.fragment = (layout.matrix_of<Expr>({down, along}) * layout.together) + e;
    down = down + cell.row;
    along = along + cell.column;
    return finished(kernel_, store_, point, false, held);
  }

  /// Reads those matrices of each staged input that lies as the result does, if this lane's row starts there.
  [[nodiscard]] Body load_inputs(const Piece& piece, const Corner& first, int matrices, Held& held) const {
    Body body;
    const Expr run = counter("e", kMatrixSide);
    for (const View& view : kernel_.views) {
      if (!view.for_epilogue || !store_.formula.reads(view.tensor) || bits_of(view.type) != 16) continue;
      const Access from = access(kernel_, view, point_at(piece, first.row, first.column + run));
      if (!is_one_vector(from, run)) continue;
      const Buffer to =
          make_buffer({view.name + "_held", Scope::Local, view.type, std::int64_t{2} * matrices});
      held[view.tensor] = {to, 0};
      body += statement(Alloc{to}) +
              statement(LoadMatrix{{to, 0}, from.with({{run, 0}}).ref(), matrices, tile_.transposed});
    }
    return body;
  }

  [[nodiscard]] Body write_matrices(const Piece& piece) const {
    const Expr& lane = team_.member;
    const bool whole = kernel_.target().has_tma && bits_of(result_.type) == 16;
    const int tall = whole ? width_for(2, tile_.rows / kMatrixSide) : 1;
    const int wide = whole ? width_for(2, tile_.columns / kMatrixSide) : 1;
    const auto write = [&](const Expr& row, const Expr& column) {
      if (!whole) {
        const Fragment layout = kernel_.atom().d();
        const Expr e = counter("e", layout.together);
        const Fragment::Cell<Expr> cell = layout.within(lane, e);
        return store_vectors(staged(piece, row + (tile_.transposed ? cell.column : cell.row),
                                    column + (tile_.transposed ? cell.row : cell.column)),
                             value_in_matrix(piece, row, column, e), e);
      }
      const Expr matrix = lane / kMatrixSide;
      const Corner own{row + (matrix % tall * kMatrixSide) + (lane % kMatrixSide),
                       column + (matrix / tall % wide * kMatrixSide)};
      Held held;
      const Body inputs = load_inputs(piece, own, tall * wide, held);
      StoreMatrix store{staged(piece, own.row, own.column).ref(), {}, tile_.transposed};
      for (int i = 0; i < tall * wide * 2; ++i) {
        for (auto& [tensor, element] : held) element.index = i;
        store.values.push_back(value_in_matrix(piece, row + (i / 2 % tall * kMatrixSide),
                                               column + (i / 2 / tall * kMatrixSide), i % 2, held));
      }
      return inputs + statement(std::move(store));
    };
    const auto write_row = [&](const Expr& row) {
      return repeat(
          "column", tile_.columns, [&](const Expr& column) { return write(row, column); },
          std::int64_t{wide} * kMatrixSide);
    };
    return repeat("row", tile_.rows, write_row, std::int64_t{tall} * kMatrixSide);
  }

  [[nodiscard]] Body copy_out(const Piece& piece, const Corner& first, std::int64_t rows,
                              std::int64_t columns) const {
    int width = width_for(store_.how.vector > 0 ? store_.how.vector : elements_in(16, result_.type), columns);
    // Where rows are known to misalign a vector, neighbouring lanes should still write neighbouring elements.
    if (const auto pitch = result_.row_pitch.constant()) width = width_for(width, *pitch);
    return share_out(team_, {rows, columns}, width, [&](const std::vector<Expr>& at, const Expr&) {
      const Expr lane = counter("e", width);
      const Expr row = first.row + at[0];
      const Expr column = first.column + at[1] + lane;
      return move_vectors(result_access(kernel_, result_, point_at(piece, row, column)),
                          staged(piece, row, column), lane);
    });
  }

  [[nodiscard]] Body each_box(const Piece& piece,
                              const std::function<Body(const Corner&, const IterationPoint&)>& task) const {
    const auto along_row = [&](const Expr& row) {
      const auto box = [&](const Expr& column) { return task({row, column}, point_at(piece, row, column)); };
      return repeat("column", tile_.columns, box, tile_.geometry.panel_columns, 16);
    };
    return repeat("row", tile_.rows, along_row, tile_.geometry.run_rows, 16);
  }

  /// TMA clips a box at the tensor's edge, but knows nothing of a group's.
  [[nodiscard]] Expr ends_in_group(const Piece& piece, const Corner& box) const {
    if (!kernel_.nest().groups) return boolean(true);
    const Geometry& sides = tile_.geometry;
    const IterationPoint last =
        point_at(piece, box.row + (sides.run_rows - 1), box.column + (sides.panel_columns - 1));
    return kernel_.tree().within_edges(std::array{Axis::M}, last.values);
  }

  /// A box lies in one tile, so none of it repeats an earlier tile unless its first element does.
  [[nodiscard]] Body store_boxes(const Piece& piece) const {
    return each_box(piece, [&](const Corner& box, const IterationPoint& point) {
      return when(logical_and(is_stored(kernel_, result_, point), ends_in_group(piece, box)),
                  statement(TmaStore{
                      {tile_.start.buffer, piece.start + tile_.geometry.plain_offset(box.row, box.column)},
                      tile_.map,
                      box_coordinates(kernel_, store_.to, tile_.shape, point)}));
    });
  }

  /// TMA cannot leave out part of a box, and what is stored twice may differ in its rounding.
  [[nodiscard]] Body copy_overlapping_boxes(const Piece& piece) const {
    const LoopTree& tree = kernel_.tree();
    const bool grouped = kernel_.nest().groups.has_value();
    if (!grouped && tree.avoids_repeats(result_.axes, kernel_.values).is(1)) return {};
    return statement(Comment{grouped ? "threads store the boxes of which only a part is this tile's"
                                     : "threads store the boxes in which a shifted tile overlaps another"}) +
           each_box(piece, [&](const Corner& box, const IterationPoint& point) {
             const Expr is_cut = logical_and(negate(ends_in_group(piece, box)),
                                             tree.within_edges(std::array{Axis::M}, point.values));
             return when(logical_or(negate(tree.avoids_repeats(result_.axes, point.values)), is_cut),
                         copy_out(piece, box, tile_.geometry.run_rows, tile_.geometry.panel_columns));
           });
  }

  const TileKernel& kernel_;
  const op::Store& store_;
  const op::OutputTile& tile_;
  const View& result_;
  Team team_;
};

Body store_from_registers(const TileKernel& kernel, const op::Store& store) {
  const View& result = kernel.views[store.to];
  const auto write = [&](const IterationPoint& point, const Expr& lane) {
    return store_vectors(result_access(kernel, result, point), finished(kernel, store, point, true), lane);
  };
  return statement(Comment{fmt::format("store {}", result.name)}) +
         when(store.thread_owns, for_own_elements(kernel, kernel.views[store.from].reduced(), {kernel.values},
                                                  store.how.vector, write));
}

}  // namespace

Body select_op(const TileKernel& kernel, const op::Store& store) {
  return when(store.condition,
              store.tile ? StagedStore(kernel, store).select() : store_from_registers(kernel, store));
}

Body await_stores(const TileKernel& kernel, const op::Store& store) {
  if (!store.tile || !store.how.via_tma) return {};
  return when(equal(output_team(kernel).member, 0), statement(Sync{Sync::Kind::BulkWaitRead, 0}));
}

}  // namespace tilewright::lowering
