#include "lower/access.h"

#include <algorithm>

#include "ir/packing.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr int kNarrowestAsyncBytes = 4;

void conjuncts_of(const Expr& condition, std::vector<Expr>& found) {
  if (condition->op != Op::And) {
    found.push_back(condition);
    return;
  }
  for (const Expr& operand : condition->operands) conjuncts_of(operand, found);
}

bool rises_with(const Expr& expr, const Expr& lane) {
  const std::int64_t step =
      (substitute(expr, {{lane, 1}}) - substitute(expr, {{lane, 0}})).constant().value_or(0);
  return step > 0 && advances_by(expr, lane, step);
}

/// Of packed elements from an even one on: their bytes, over the values of `pair`.
Access in_bytes(const Access& elements, const Expr& lane, const Expr& pair) {
  Access bytes = elements.with({{lane, pair * 2}});
  ensure(bytes.index->multiple % 2 == 0, "a copy parts the two elements of a byte");
  bytes.index = bytes.index / 2;
  if (bytes.column.defined()) bytes.column = bytes.column / 2;
  for (Expr& pitch : bytes.pitches) pitch = pitch / 2;
  bytes.packed.reset();
  return bytes;
}

/// What it takes for the elements along `lane` to be one access.
struct Vectorized {
  Expr possible = boolean(true);
  Expr valid = boolean(true);  ///< The same for all the elements.
};

void add_side(const Access& side, const Expr& lane, Vectorized& vector) {
  const std::int64_t width = lane->range.max + 1;
  const Access first = side.with({{lane, 0}});
  if (!advances_by(side.index, lane, 1)) {
    vector.possible = boolean(false);
    return;
  }
  if (first.index->multiple % width != 0) {
    Expr aligned = boolean(first.column.defined() && first.column->multiple % width == 0);
    for (const Expr& pitch : side.pitches) aligned = logical_and(aligned, edge(equal(pitch % width, 0)));
    vector.possible = logical_and(vector.possible, aligned);
  }
  std::vector<Expr> guards;
  conjuncts_of(side.valid, guards);
  for (const Expr& guard : guards) {
    if (!uses(guard, lane)) {
      vector.valid = logical_and(vector.valid, guard);
      continue;
    }
    // If the last element is within a bound that the lane only approaches, all are.
    const Expr& bound = guard->op == Op::Edge ? guard->operands[0] : guard;
    const bool monotonic = bound->op == Op::Less && rises_with(bound->operands[0] - bound->operands[1], lane);
    vector.possible =
        logical_and(vector.possible, monotonic ? substitute(guard, {{lane, width - 1}}) : boolean(false));
  }
}

/// The last piece of an interleaved row has its padding between its elements, and so is valid as a whole.
Expr within_edges(const TileKernel& kernel, const View& tensor, const IterationPoint& point) {
  const LoopTree& tree = kernel.tree();
  if (!tensor.interleaved || tree.within_edges(std::array{Axis::K}, point.values).is(1))
    return tree.within_edges(tensor.axes, point.values);
  const Expr k = tree.indices(tensor.axes, point.values)[Axis::K];
  return logical_and(tree.within_edges(std::span(tensor.axes).first(tensor.axes.size() - 1), point.values),
                     edge(less(k, extent_of(kernel, tensor, Axis::K))));
}

}  // namespace

Access Access::with(const Substitution& values) const {
  return {buffer,
          substitute(index, values),
          substitute(valid, values),
          column.defined() ? substitute(column, values) : column,
          pitches,
          packed,
          interleaved};
}

Expr Access::value() const {
  const Expr at = interleaved ? interleaved_index(index, piece()) : index;
  if (!packed) return to_real(load(buffer, at));
  return unpack(*packed, load(buffer, at / 2), at % 2);
}

Access tensor_access(const TileKernel& kernel, const View& tensor, const PerAxis<Expr>& indices) {
  Access access{
      .buffer = tensor.buffer, .index = tensor.base, .column = 0, .interleaved = tensor.interleaved};
  if (is_packed(tensor.type)) access.packed = tensor.type;
  if (tensor.axes.empty()) return access;
  const auto along = [&](Axis axis) {
    return indices[axis] / kernel.workload().tensors[tensor.tensor].blocks[axis];
  };
  access.column = along(tensor.axes.back());
  access.pitches = tensor.strides;
  Expr rows = 0;
  for (std::size_t i = 0; i + 1 < tensor.axes.size(); ++i) {
    const Axis axis = tensor.axes[i];
    rows = tensor.strides.empty() ? (rows * extent_of(kernel, tensor, axis)) + along(axis)
                                  : rows + (along(axis) * tensor.strides[i]);
  }
  if (tensor.strides.empty()) {
    rows = rows * tensor.row_pitch;
    access.pitches = {tensor.row_pitch};
  }
  access.index = tensor.base + rows + access.column;
  return access;
}

Access access(const TileKernel& kernel, const View& view, const IterationPoint& point, const Expr& slot) {
  if (view.scope == Scope::Global) {
    Access element = tensor_access(kernel, view, kernel.tree().indices(view.axes, point.values));
    element.valid = within_edges(kernel, view, point);
    return element;
  }
  const Expr row = view.shape.row(kernel.tree(), point.values);
  const Expr column = view.shape.dimensions.back().coordinate(kernel.tree(), point.values);
  Expr offset =
      view.scope == Scope::Shared ? view.geometry.offset(row, column) : (row * view.shape.columns()) + column;
  if (view.spread) {
    offset = (point.fragment * view.shape.count()) + offset;
  } else if (view.fragment > 0) {
    offset = (offset * (view.fragment * view.products)) + point.fragment;
  } else {
    offset = offset * view.products;
  }
  return {.buffer = view.buffer,
          .index = view.base + (slot * view.slot_size()) + offset,
          .packed = is_packed(view.type) ? std::optional(view.type) : std::nullopt,
          .interleaved = view.interleaved};
}

bool is_run(const TileKernel& kernel, const View& tensor, const Dimension& dimension, LoopValues values,
            std::int64_t run, int unit) {
  const Expr lane = counter("e", run);
  dimension.assign(counter("start", dimension.extent(), run) + lane, values);
  const PerAxis<Expr> indices = element_indices(kernel, tensor, values);
  return (indices[dimension.axis] - lane)->multiple % unit == 0 &&
         std::ranges::all_of(tensor.axes, [&](Axis axis) {
           return advances_by(indices[axis], lane, axis == dimension.axis ? 1 : 0);
         });
}

bool advances_by(const Expr& expr, const Expr& lane, std::int64_t step) {
  return lane.is(0) || (expr - substitute(expr, {{lane, 0}}) - (lane * step)).is(0);
}

bool is_one_vector(const Access& access, const Expr& lane) {
  Vectorized vector;
  add_side(access, lane, vector);
  return vector.possible.is(1);
}

Body in_vectors(const std::vector<Access>& sides, const Expr& lane, const VectorMaker& make, int narrower) {
  const std::int64_t count = lane->range.max + 1;
  const auto singly = [&](const Expr& first, std::int64_t width) {
    return repeat("e", width, [&](const Expr& e) {
      const Substitution at{{lane, first + e}};
      Expr valid = boolean(true);
      for (const Access& side : sides) valid = logical_and(valid, substitute(side.valid, at));
      return make(at, 1, valid);
    });
  };
  const auto fall_back = [&](const Expr& first, int width) {
    if (narrower == 1 || narrower >= width) return singly(first, width);
    const auto part = [&](const Expr& start) {
      const Expr element = counter("e", narrower);
      std::vector<Access> parts;
      parts.reserve(sides.size());
      for (const Access& side : sides) parts.push_back(side.with({{lane, first + start + element}}));
      return in_vectors(parts, element, [&](const Substitution& at, int some, const Expr& valid) {
        return make({{lane, first + start + at.front().second}}, some, valid);
      });
    };
    return repeat("part", width, part, narrower);
  };
  const int widest = elements_in(kWidestAccess, sides.front().buffer->element);
  for (auto width = static_cast<int>(std::min<std::int64_t>(count & -count, widest)); width > 1; width /= 2) {
    Body body = repeat(
        "v", count,
        [&](const Expr& first) -> Body {
          const Expr element = counter("e", width);
          Vectorized vector;
          for (const Access& side : sides) add_side(side.with({{lane, first + element}}), element, vector);
          if (vector.possible.is(0)) return {};
          return when(vector.possible, make({{lane, first}}, width, vector.valid),
                      vector.possible.is(1) ? Body{} : fall_back(first, width));
        },
        width);
    if (!body.empty()) return body;
  }
  return singly(0, count);
}

Body move_vectors(const Access& to, const Access& from, const Expr& lane, Via via) {
  ensure(to.valid.is(1) || from.valid.is(1), "both sides of a copy are guarded");
  if (to.packed || from.packed) {
    const Expr pair = counter("pair", (lane->range.max + 1) / 2);
    return move_vectors(in_bytes(to, lane, pair), in_bytes(from, lane, pair), pair, via);
  }
  const int bytes = bytes_of(to.buffer->element);
  const auto move = [&](const Substitution& at, int width, const Expr& valid) {
    const Ref target{to.buffer, substitute(to.index, at)};
    const Ref source{from.buffer, substitute(from.index, at)};
    if (!to.valid.is(1)) return when(valid, statement(Move{target, source, width}));
    const Expr padded = valid.is(1) ? Expr() : valid;
    const bool async = via == Via::Async && width * bytes >= kNarrowestAsyncBytes;
    return async ? statement(AsyncCopy{target, source, width, padded})
                 : statement(Move{target, source, width, padded});
  };
  // An async copy stays one for as long as it can.
  return in_vectors({to, from}, lane, move,
                    via == Via::Async ? elements_in(kNarrowestAsyncBytes, to.buffer->element) : 1);
}

Body store_vectors(const Access& to, const Expr& value, const Expr& lane) {
  return in_vectors({to}, lane, [&](const Substitution& at, int width, const Expr& valid) {
    Store store{{to.buffer, substitute(to.index, at)}, {}};
    for (int e = 0; e < width; ++e)
      store.values.push_back(substitute(value, {{lane, at.front().second + e}}));
    return when(valid, statement(std::move(store)));
  });
}

}  // namespace tilewright::lowering
