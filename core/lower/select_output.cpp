// How results leave the accumulators: straight to C, or through a shared tile.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "lower/select.h"
#include "lower/tma.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr int kMatrixSide = 8;

/// Whether this iteration is the one that stores its element, if that is within the edges.
Expr is_stored(const Lowering& state, const Site& site) {
  const std::vector<Axis>& axes = state.views[state.result].axes;
  return both(state.tree.avoids_overruns(axes, site.values), state.tree.avoids_repeats(axes, site.values));
}

Access result_access(const Lowering& state, const Site& site) {
  Access to = access(state, state.views[state.result], site);
  to.valid = both(to.valid, is_stored(state, site));
  return to;
}

/// The finished value of an element. Unless the caller has made sure that it exists, nothing is read for one
/// that does not.
Expr finished(const Lowering& state, const View& sums, const Site& site, bool exists) {
  const Access sum = access(state, sums, site);
  const std::vector<Axis>& axes = state.views[state.result].axes;
  return epilogue(state, state.formula, load(sum.buffer, sum.index), state.tree.indices(axes, site.values),
                  exists ? nullptr : &site.values);
}

/// A team's results go through its own shared tile, a piece at a time. Under tensorize each warp is a team,
/// and waits for no other.
class StagedOutput {
 public:
  StagedOutput(Lowering& state, const Origin& origin)
      : state_(state),
        result_(state.views[state.result]),
        sums_(summed_accumulators(state)),
        site_{state.values} {
    const Threads& threads = state.threads;
    team_ = state.tensorized() ? Team{kWarpSize, threads.lane} : Team{threads.workers, threads.worker};
    choose_shape();
    choose_piece();
    choose_geometry();
    const int teams = threads.sets * (state.tensorized() ? threads.warps() : 1);
    const bool has_room = 2 * teams * geometry_.size * bytes_of(result_.type) <= shared_room(state).most;
    buffers_ = state.output.via_tma && pieces() % 2 == 0 && has_room ? 2 : 1;
    first_barrier_ = state.tensorized() && state.repeats(sums_.level) ? Body{} : begin_phase(state);
    tile_ = state.add_shared({result_.name + "_shared", Scope::Shared, stored_as(result_.type),
                              std::int64_t{teams} * buffers_ * geometry_.size, geometry_.alignment},
                             Phase::Output, origin);
    base_ = (state.tensorized() ? (threads.set * threads.warps()) + threads.warp : threads.set) *
            (buffers_ * geometry_.size);
    if (state.output.via_tma)
      state.worker_end += stamp(when(leader(), just(Sync{Sync::Kind::BulkWaitRead, 0})), origin);
  }

  [[nodiscard]] Body select() const {
    const std::string text = fmt::format("{}: each {} sends {} × {} at a time through shared memory{}",
                                         result_.name, state_.tensorized() ? "warp" : "block", rows_,
                                         columns_, state_.output.via_tma ? " and TMA" : "");
    const std::int64_t across = shape_.columns() / columns_;
    const Body pieces_out = repeat("piece", pieces(), [&](const Expr& piece) {
      return send(
          {piece / across * rows_, piece % across * columns_, base_ + (piece % buffers_ * geometry_.size)});
    });
    return just(Comment{text}) + first_barrier_ +
           when(state_.tensorized() ? state_.thread_owns : state_.block_owns, pieces_out);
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

  [[nodiscard]] std::int64_t pieces() const { return shape_.count() / (rows_ * columns_); }
  [[nodiscard]] Expr leader() const { return equal(team_.member, 0); }
  [[nodiscard]] Body gather() const {
    return state_.tensorized() ? just(Sync{Sync::Kind::Warp}) : meet(state_);
  }

  void choose_shape() {
    LoopSet free = sums_.free;
    for (const Place& place : state_.threads.places) free[place.loop] = !state_.tensorized();
    shape_ = shape_of(state_.nest, state_.tree, result_.axes, free);
    if (!state_.tensorized()) return;
    const Tensorization& instruction = state_.instruction();
    if (state_.uses_wgmma()) {
      for (Dimension& dimension : shape_.dimensions) {
        for (Digit& digit : dimension.digits) {
          if (digit.loop == instruction.rows) digit = {instruction.rows, 16, true};
        }
      }
      site_.values[instruction.rows] = first_row_of_warp(state_);
    }
    const Shape as_in_result = shape_;
    const Axis down = shape_.sink(instruction.rows);
    const Axis along = shape_.sink(instruction.columns);
    transposed_ = down == result_.axes.back();
    shape_.move_last(transposed_ ? along : down);
    shape_.move_last(transposed_ ? down : along);
    // Lanes can scatter their results anywhere, but TMA cannot gather.
    by_matrices_ = !state_.output.via_tma || has_runs(state_, boxes(shape_.rows(), shape_.columns()));
    if (!by_matrices_) shape_ = as_in_result;
  }

  [[nodiscard]] BoxRequest boxes(std::int64_t rows, std::int64_t columns) const {
    return {"the tile of " + result_.name,
            state_.output.step,
            state_.result,
            shape_,
            site_,
            rows,
            columns,
            BoxRequest::Swizzle::IfWide,
            0,
            true};
  }

  void choose_piece() {
    rows_ = shape_.rows();
    columns_ = shape_.columns();
    if (state_.output.chunk == 0) return;
    const auto cut = [&](std::int64_t extent, std::int64_t granule) {
      std::int64_t chunk =
          std::max(std::min(state_.output.chunk, extent) / granule, std::int64_t{1}) * granule;
      while (extent % chunk != 0) chunk -= granule;
      return chunk;
    };
    if (!by_matrices_) {
      columns_ = cut(columns_, state_.output.via_tma ? std::gcd(elements_in(16, result_.type), columns_) : 1);
      return;
    }
    // A piece has one instruction's rows, and the chunk cuts along its columns, whichever way they lie in C.
    rows_ = shape_.dimensions[shape_.dimensions.size() - 2].digits.back().extent;
    if (transposed_) rows_ = cut(rows_, kMatrixSide);
    columns_ = transposed_ ? shape_.dimensions.back().digits.back().extent : cut(columns_, kMatrixSide);
  }

  void choose_geometry() {
    const int bytes = bytes_of(result_.type);
    if (!state_.output.via_tma) {
      geometry_ = swizzled(row_major(rows_, columns_, columns_, bytes), 16, bytes);
      return;
    }
    const BoxRequest request = boxes(rows_, columns_);
    geometry_ = geometry_for_boxes(state_, request);
    map_ = add_tensor_map(state_, request, geometry_, geometry_.run_rows);
  }

  [[nodiscard]] Site site_at(const Piece& piece, const Expr& row, const Expr& column) const {
    Site site = site_;
    shape_.assign_row(piece.row + row, site.values);
    shape_.dimensions.back().assign(piece.column + column, site.values);
    return site;
  }

  [[nodiscard]] Access staged(const Piece& piece, const Expr& row, const Expr& column) const {
    return {tile_, piece.start + geometry_.offset(row, column)};
  }

  [[nodiscard]] Body send(const Piece& piece) const {
    const Body write =
        by_matrices_ ? write_matrices(piece)
                     : when(state_.tensorized() ? boolean(true) : state_.thread_owns, write_elements(piece));
    const bool reused = pieces() > buffers_ ||
                        (state_.repeats(sums_.level) && (state_.tensorized() || state_.output.via_tma));
    if (!state_.output.via_tma)
      return (reused ? gather() : Body{}) + write + gather() + copy_out(piece, {0, 0}, rows_, columns_);
    const Body await_buffer = when(leader(), just(Sync{Sync::Kind::BulkWaitRead, buffers_ - 1})) + gather();
    return (reused ? await_buffer : Body{}) + write + just(Sync{Sync::Kind::ProxyFence}) + gather() +
           when(leader(), store_boxes(piece) + just(Sync{Sync::Kind::BulkCommit})) +
           copy_overlapping_boxes(piece);
  }

  [[nodiscard]] Body write_elements(const Piece& piece) const {
    return for_own_elements(
        state_, sums_, site_, elements_in(16, result_.type), [&](const Site& site, const Expr& lane) {
          const Expr column = shape_.dimensions.back().coordinate(state_.tree, site.values);
          Access to = staged(piece, shape_.row(state_.tree, site.values), column % columns_);
          to.valid = both(equal(column / columns_, piece.column / columns_),
                          state_.tree.avoids_overruns(result_.axes, site.values));
          return store_vectors(to, finished(state_, sums_, site, false), lane);
        });
  }

  /// This lane's element `e` of the 8 × 8 matrix at that place.
  [[nodiscard]] Expr value_in_matrix(const Piece& piece, const Expr& row, const Expr& column,
                                     const Expr& e) const {
    Site site = site_at(piece, row, column);
    Expr& down = site.values[state_.instruction().rows];
    Expr& along = site.values[state_.instruction().columns];
    site.fragment = (along / kMatrixSide * 4) + (down / kMatrixSide % 2 * 2) + e;
    down = down + (team_.member / 4);
    along = along + (team_.member % 4 * 2) + e;
    return finished(state_, sums_, site, false);
  }

  [[nodiscard]] Body write_matrices(const Piece& piece) const {
    const Expr& lane = team_.member;
    const bool whole = state_.target.has_tma && bytes_of(result_.type) == 2;
    const int tall = whole ? width_for(2, rows_ / kMatrixSide) : 1;
    const int wide = whole ? width_for(2, columns_ / kMatrixSide) : 1;
    const auto write = [&](const Expr& row, const Expr& column) {
      if (!whole) {
        const Expr e = counter("e", 2);
        const Expr pair = (lane % 4 * 2) + e;
        return store_vectors(
            staged(piece, row + (transposed_ ? pair : lane / 4), column + (transposed_ ? lane / 4 : pair)),
            value_in_matrix(piece, row, column, e), e);
      }
      const Expr matrix = lane / kMatrixSide;
      const Access to = staged(piece, row + (matrix % tall * kMatrixSide) + (lane % kMatrixSide),
                               column + (matrix / tall % wide * kMatrixSide));
      StoreMatrix store{to.ref(), {}, transposed_};
      for (int i = 0; i < tall * wide * 2; ++i) {
        store.values.push_back(value_in_matrix(piece, row + (i / 2 % tall * kMatrixSide),
                                               column + (i / 2 / tall * kMatrixSide), i % 2));
      }
      return just(std::move(store));
    };
    const auto write_row = [&](const Expr& row) {
      return repeat(
          "column", columns_, [&](const Expr& column) { return write(row, column); },
          std::int64_t{wide} * kMatrixSide);
    };
    return repeat("row", rows_, write_row, std::int64_t{tall} * kMatrixSide);
  }

  [[nodiscard]] Body copy_out(const Piece& piece, const Corner& first, std::int64_t rows,
                              std::int64_t columns) const {
    int width =
        width_for(state_.output.vector > 0 ? state_.output.vector : elements_in(16, result_.type), columns);
    // Where rows are known to misalign a vector, neighbouring lanes should still write neighbouring elements.
    if (const auto pitch = result_.row_pitch.constant()) width = width_for(width, *pitch);
    return share_out(team_, {rows, columns}, width, [&](const std::vector<Expr>& at, const Expr&) {
      const Expr lane = counter("e", width);
      const Expr row = first.row + at[0];
      const Expr column = first.column + at[1] + lane;
      return move_vectors(result_access(state_, site_at(piece, row, column)), staged(piece, row, column),
                          lane);
    });
  }

  [[nodiscard]] Body each_box(const Piece& piece,
                              const std::function<Body(const Corner&, const Site&)>& task) const {
    const auto along_row = [&](const Expr& row) {
      const auto box = [&](const Expr& column) { return task({row, column}, site_at(piece, row, column)); };
      return repeat("column", columns_, box, geometry_.panel_columns, 16);
    };
    return repeat("row", rows_, along_row, geometry_.run_rows, 16);
  }

  /// A box lies in one tile, so none of it repeats an earlier tile unless its first element does.
  [[nodiscard]] Body store_boxes(const Piece& piece) const {
    return each_box(piece, [&](const Corner& box, const Site& site) {
      return when(is_stored(state_, site),
                  just(TmaStore{{tile_, piece.start + geometry_.plain_offset(box.row, box.column)},
                                map_,
                                box_coordinates(state_, state_.result, shape_, site)}));
    });
  }

  /// TMA cannot leave out part of a box, and what is stored twice may differ in its rounding.
  [[nodiscard]] Body copy_overlapping_boxes(const Piece& piece) const {
    if (state_.tree.avoids_repeats(result_.axes, state_.values).is(1)) return {};
    return just(Comment{"threads store the boxes in which a shifted tile overlaps another"}) +
           each_box(piece, [&](const Corner& box, const Site& site) {
             return when(negate(state_.tree.avoids_repeats(result_.axes, site.values)),
                         copy_out(piece, box, geometry_.run_rows, geometry_.panel_columns));
           });
  }

  Lowering& state_;
  const View& result_;
  View sums_;
  Site site_;
  Team team_;
  Shape shape_;
  bool by_matrices_ = false;  ///< An instruction's results lie together, in matrices of 8 × 8.
  bool transposed_ = false;   ///< The instruction's rows run along C's contiguous axis.
  std::int64_t rows_ = 1;     ///< Of a piece.
  std::int64_t columns_ = 1;
  Geometry geometry_;
  int map_ = 0;
  int buffers_ = 1;
  Body first_barrier_;
  Buffer tile_;
  Expr base_;
};

}  // namespace

Body select_output(Lowering& state, const Origin& origin) {
  if (state.output.scope == Scope::Shared) return StagedOutput(state, origin).select();
  const View sums = summed_accumulators(state);
  const auto store = [&](const Site& site, const Expr& lane) {
    return store_vectors(result_access(state, site), finished(state, sums, site, true), lane);
  };
  return just(Comment{fmt::format("store {}", state.views[state.result].name)}) +
         when(state.thread_owns, for_own_elements(state, sums, {state.values}, state.output.vector, store));
}

}  // namespace tilewright::lowering
