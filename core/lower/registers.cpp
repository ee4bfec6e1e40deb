// Which elements a thread holds in registers, and copies into and out of them.

#include <fmt/core.h>

#include <algorithm>

#include "lower/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// Tensor cores deal in matrices of 8 rows by 16 bytes: four lanes a row, a register each.
constexpr int kMatrixRows = 8;
constexpr int kLanesPerRow = 4;
/// Twice what a thread has.
constexpr int kMostRegisterBytes = 2048;

/// Where matrix number `matrix` of an operand's fragment starts. The rows' operand has four, and the columns'
/// two.
struct MatrixOrigin {
  LoopId loop = kNoLoop;
  Expr across;
  Expr depth;
};

MatrixOrigin matrix_origin(const Lowering& state, const View& view, const Expr& matrix) {
  const int depth = elements_in(16, view.type);
  if (view.cache.tensor != state.row_operand()) return {state.instruction().columns, 0, matrix * depth};
  return {state.instruction().rows, first_row_of_warp(state) + (matrix % 2 * kMatrixRows),
          matrix / 2 * depth};
}

Body for_fragment(const Lowering& state, const View& view, const Site& site, const VectorSiteTask& task) {
  const Tensorization& instruction = state.instruction();
  const bool is_sums = view.source == kNoView;
  const int together = is_sums ? 2 : elements_in(4, view.type);
  const Expr lane = counter("e", together);
  const Expr row = state.threads.lane / kLanesPerRow;
  const Expr column = (state.threads.lane % kLanesPerRow * together) + lane;
  return repeat("matrix", view.fragment / together, [&](const Expr& matrix) {
    Site element{site.values, (matrix * together) + lane};
    if (is_sums) {
      element.values[instruction.rows] = first_row_of_warp(state) + (matrix % 2 * kMatrixRows) + row;
      element.values[instruction.columns] = (matrix / 2 * kMatrixRows) + column;
    } else {
      const MatrixOrigin origin = matrix_origin(state, view, matrix);
      element.values[origin.loop] = origin.across + row;
      element.values[instruction.depth] = origin.depth + column;
    }
    return task(element, lane);
  });
}

/// ldmatrix, if the rows of the matrices, or of their transposes, are aligned runs of the shared tile.
Body load_matrices(const Lowering& state, const TileOp& op, bool transposed) {
  const View& view = state.views[op.subject];
  const View& source = state.views[view.source];
  const int each = view.fragment * bytes_of(view.type) / 4;
  const Digit* lowest = lowest_digit(view);
  const int fragments = each == 2 && lowest != nullptr && lowest->extent % 2 == 0 ? 2 : 1;
  const Expr& lane = state.threads.lane;
  const Expr along = counter("e", elements_in(16, view.type));
  return for_digits(state, view, site_of(state, op), fragments, [&](const Site& site) -> Body {
    const MatrixOrigin origin = matrix_origin(state, view, lane / kMatrixRows % each);
    Site row = site;
    if (fragments > 1) row.values[lowest->loop] = row.values[lowest->loop] + (lane / 16);
    row.values[origin.loop] = origin.across + (transposed ? along : lane % kMatrixRows);
    row.values[state.instruction().depth] = origin.depth + (transposed ? lane % kMatrixRows : along);
    const Access from = access(state, source, row);
    if (!is_one_vector(from, along)) return {};
    return just(LoadMatrix{access(state, view, site, op.amount).ref(), from.with({{along, 0}}).ref(),
                           each * fragments, transposed});
  });
}

}  // namespace

Expr first_row_of_warp(const Lowering& state) { return state.uses_wgmma() ? state.threads.warp % 4 * 16 : 0; }

bool may_fit_registers(const View& view) {
  return slot_size(view) * bytes_of(view.type) <= kMostRegisterBytes;
}

const Digit* lowest_digit(const View& view) {
  const Digit* lowest = nullptr;
  for (const Dimension& dimension : view.shape.dimensions) {
    for (const Digit& digit : dimension.digits) lowest = digit.extent > 1 ? &digit : lowest;
  }
  return lowest;
}

Body for_digits(const Lowering& state, const View& view, const Site& site, int step, const SiteTask& task) {
  std::vector<const Digit*> digits;
  for (const Dimension& dimension : view.shape.dimensions) {
    for (const Digit& digit : dimension.digits) digits.push_back(&digit);
  }
  const Digit* lowest = lowest_digit(view);
  Site inner = site;
  const std::function<Body(std::size_t)> from = [&](std::size_t i) {
    if (i == digits.size()) return task(inner);
    const auto body = [&](const Expr& value) {
      inner.values[digits[i]->loop] = value;
      return from(i + 1);
    };
    return repeat(state.loop(digits[i]->loop).name, digits[i]->extent, body, digits[i] == lowest ? step : 1,
                  may_fit_registers(view) ? digits[i]->extent : 0);
  };
  return from(0);
}

Body for_own_elements(const Lowering& state, const View& view, const Site& site, int width,
                      const VectorSiteTask& task) {
  if (view.fragment > 0) {
    return for_digits(state, view, site, 1,
                      [&](const Site& tile) { return for_fragment(state, view, tile, task); });
  }
  const Digit* lowest = lowest_digit(view);
  width = lowest != nullptr ? width_for(width, lowest->extent) : 1;
  return for_digits(state, view, site, width, [&](Site element) {
    const Expr lane = counter("e", width);
    if (width > 1) element.values[lowest->loop] = element.values[lowest->loop] + lane;
    return task(element, lane);
  });
}

View summed_accumulators(const Lowering& state) {
  View sums = state.views[state.accumulators];
  sums.shape.dimensions.front().digits.clear();
  return sums;
}

Body select_register_copy(const Lowering& state, const TileOp& op) {
  const View& view = state.views[op.subject];
  const View& source = state.views[view.source];
  if (view.fragment > 0 && source.scope == Scope::Shared) {
    Body body = load_matrices(state, op, false);
    if (body.empty() && bytes_of(view.type) == 2) body = load_matrices(state, op, true);
    if (!body.empty()) return body;
  }
  // Registers reach a shared tile only from the thread that has them; of those with the same elements, the
  // first.
  const bool spills = view.scope == Scope::Shared;
  Expr writes = boolean(true);
  for (const Place& place : state.threads.places) {
    if (spills && !state.touches(place.loop, view.cache.tensor))
      writes = both(writes, equal(state.values[place.loop], 0));
  }
  if (spills && state.uses_wgmma() && view.cache.tensor != state.row_operand()) {
    writes = both(writes, equal(first_row_of_warp(state), 0));
  }
  const auto copy = [&](const Site& site, const Expr& lane) {
    return move_vectors(access(state, view, site, op.amount), access(state, source, site), lane);
  };
  return when(writes,
              for_own_elements(state, spills ? source : view, site_of(state, op), view.cache.vector, copy));
}

}  // namespace tilewright::lowering
