#include "lower/conversion.h"

#include <algorithm>
#include <cmath>

#include "ir/build.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// A formula as (x - minus) · times + plus, with parts that may be absent.
struct Affine {
  const Formula* minus = nullptr;
  const Formula* times = nullptr;
  const Formula* plus = nullptr;
};

std::optional<Affine> as_affine(const Formula& formula, int tensor) {
  const Formula* rest = &formula;
  const auto peel = [&](Formula::Kind kind, bool commutes) -> const Formula* {
    if (rest->kind != kind) return nullptr;
    const int side = commutes && rest->operands[1].reads(tensor) ? 1 : 0;
    const Formula* other = &rest->operands[1 - side];
    rest = &rest->operands[side];
    return other;
  };
  Affine affine;
  affine.plus = peel(Formula::Kind::Add, true);
  affine.times = peel(Formula::Kind::Multiply, true);
  affine.minus = peel(Formula::Kind::Subtract, false);
  const bool is_whole = rest->kind == Formula::Kind::Tensor && rest->index == tensor;
  return is_whole ? std::optional(affine) : std::nullopt;
}

/// Whether ConvertPair gives what f32 and one rounding would.
bool suits_pairs(const Workload& workload, const Affine& affine, int tensor, DataType to) {
  const DataType from = workload.tensors[tensor].type;
  const auto type_of = [&](const Formula* part) {
    const bool is_further = part->kind == Formula::Kind::Tensor && part->index != tensor;
    return is_further ? workload.tensors[part->index].type : DataType::F32;
  };
  const auto is_held_exactly = [&](const Formula* part) {
    if (part == nullptr) return true;
    if (part->kind == Formula::Kind::Number) return round_to(to, part->number) == part->number;
    const DataType type = type_of(part);
    return type == DataType::E8M0 ? to == DataType::BF16 : type == to || bits_of(type) <= 8;
  };
  const auto is_zero_point = [&](const Formula* part) {
    if (part->kind == Formula::Kind::Number)
      return part->number == std::round(part->number) &&
             std::abs(part->number) <= ConvertPair::kLargestZeroPoint;
    return is_integer(type_of(part)) && bits_of(type_of(part)) <= bits_of(from);
  };
  return bits_of(to) == 16 && (is_packed(from) || from == DataType::I8) && is_held_exactly(affine.times) &&
         is_held_exactly(affine.plus) &&
         (affine.minus == nullptr || (is_integer(from) && is_zero_point(affine.minus)));
}

Body convert_singly(const TileKernel& kernel, const View& view, const Access& to, const Unconverted& elements,
                    const Expr& lane) {
  const Conversion& conversion = view.conversion.value();
  Expr value = evaluate(kernel, conversion.formula, [&](int tensor) {
    return tensor == view.tensor ? elements.from.value_or_zero() : elements.read(tensor);
  });
  // Copies fill in zeros past an edge, but only by whole bytes.
  if (conversion.formula.kind != Formula::Kind::Tensor || is_packed(elements.type))
    value = select(elements.in_sum, value, real(0));
  if (conversion.part == Conversion::Part::High) value = to_tf32(value);
  if (conversion.part == Conversion::Part::Low) value = value - to_tf32(value);
  return store_vectors(to, value, lane);
}

/// Whether a scale makes zeros of all that lies past the end of k: it reads as zero there, or as so little
/// that the other operand's zeros do.
bool vanishes_past_k(const TileKernel& kernel, const Affine& affine) {
  const std::optional<std::int64_t> k = kernel.nest().sizes[Axis::K].constant();
  if (!k || affine.plus != nullptr || affine.times == nullptr || affine.times->kind != Formula::Kind::Tensor)
    return false;
  const Tensor& scale = kernel.workload().tensors[affine.times->index];
  return scale.has(Axis::K) && *k % scale.blocks[Axis::K] == 0;
}

/// Empty if these two neighbours cannot go together.
Body convert_pair(const TileKernel& kernel, const View& view, const Affine& affine, const Access& to,
                  const Unconverted& elements, const Expr& e) {
  bool is_shared = true;
  const auto part = [&](const Formula* formula) {
    if (formula == nullptr) return Expr();
    const Expr value = evaluate(kernel, *formula, elements.read);
    // Where a guard alone differs, the second element lies past an edge.
    visit(value, [&](const Expr& node) {
      const bool moves =
          node->op == Op::Load ? uses(node, e) : node->op == Op::Unpack && uses(node->operands[1], e);
      is_shared = is_shared && !moves;
    });
    return substitute(value, {{e, 0}});
  };
  const Expr minus = affine.minus != nullptr ? part(affine.minus) : real(0);
  const Expr times = part(affine.times);
  const Expr plus = part(affine.plus);
  if (!is_shared || !is_one_vector(to, e) || !(elements.word || is_one_vector(elements.from, e))) return {};
  const Substitution first{{e, 0}};
  Body pair =
      statement(ConvertPair{to.with(first).ref(), elements.word.value_or(elements.from.with(first).ref()),
                            elements.type, minus, times, plus, elements.place});
  if (vanishes_past_k(kernel, affine)) return pair;
  return when(substitute(elements.in_sum, {{e, 1}}), pair, convert_singly(kernel, view, to, elements, e));
}

Unconverted with(Unconverted elements, const Substitution& values) {
  elements.from = elements.from.with(values);
  elements.read = [read = elements.read, values](int tensor) { return substitute(read(tensor), values); };
  elements.in_sum = substitute(elements.in_sum, values);
  return elements;
}

/// Whether the values of `lane` are neighbours that start on, and fill, multiples of `unit`.
bool comes_in(const Access& from, const Expr& lane, int unit) {
  return (lane->range.max + 1) % unit == 0 && advances_by(from.index, lane, 1) &&
         substitute(from.index, {{lane, 0}})->multiple % unit == 0;
}

/// Each pair of an interleaved piece is part of one word.
Body convert_by_words(const TileKernel& kernel, const View& view, const Access& to,
                      const Unconverted& elements, const Expr& lane) {
  const auto pair = [&](const Expr& first) {
    const Expr e = counter("e", 2);
    const Substitution at{{lane, first + e}};
    const Access from = elements.from.with({{lane, first}});
    const int piece = from.piece();
    const Ref word{from.buffer, (from.index / piece * kWidestAccess) + (from.index % 8 * 2)};
    const Ref held{buffer_of(view.name + "_stored", Scope::Local, elements.type, piece / 4), 0};
    return statement(Alloc{held.buffer}) +
           statement(Move{held, word, 4, from.valid.is(1) ? Expr() : from.valid}) +
           convert_vectors(kernel, view, to.with(at),
                           with(elements, at).in_word(held, from.index % piece / 8, e), e);
  };
  return repeat("pair", lane->range.max + 1, pair, 2);
}

Expr spread_value(const TileKernel& kernel, const View& scale, IterationPoint point) {
  const Access in_tensor = access(kernel, kernel.views[scale.tensor], point);
  point.fragment = scale.spread->slot_of(point.fragment);
  const Access held = access(kernel, scale, point);
  if (!in_tensor.packed) return held.value();
  return unpack(*in_tensor.packed, load(held.buffer, held.index), in_tensor.column % 2);
}

}  // namespace

Unconverted Unconverted::in_word(const Ref& held, const Expr& pair, const Expr& lane) const {
  const int half = from.piece() / 8;
  Unconverted elements = *this;
  elements.from = {.buffer = held.buffer,
                   .index = (held.index * (half / 2)) + (lane * half) + pair,
                   .packed = from.packed};
  elements.word = held;
  elements.place = pair;
  return elements;
}

Unconverted unconverted(const TileKernel& kernel, const View& view, const IterationPoint& point) {
  const View& source = kernel.views[view.source];
  return {access(kernel, source, point), source.type,
          scale_reader(kernel, view.conversion.value().scales, point),
          kernel.tree().within_edges(std::array{Axis::K}, point.values)};
}

Body convert_vectors(const TileKernel& kernel, const View& view, const Access& to, Unconverted elements,
                     const Expr& lane) {
  const std::int64_t count = lane->range.max + 1;
  Access& from = elements.from;
  Body body;
  const bool is_movable =
      from.interleaved ? comes_in(from, lane, from.piece()) : !from.packed || comes_in(from, lane, 2);
  if (from.interleaved && !is_movable && comes_in(from, lane, 2))
    return convert_by_words(kernel, view, to, elements, lane);
  if (count > 1 && from.buffer->scope != Scope::Local && is_movable) {
    const Access held{.buffer = buffer_of(view.name + "_stored", Scope::Local, elements.type, count),
                      .index = lane,
                      .packed = from.packed,
                      .interleaved = from.interleaved};
    body = statement(Alloc{held.buffer}) + move_vectors(held, from, lane);
    from = held;
  }
  const std::optional<Affine> affine = as_affine(view.conversion.value().formula, view.tensor);
  if (affine && count % 2 == 0 && from.buffer->scope == Scope::Local && to.buffer->scope == Scope::Local &&
      !from.interleaved && suits_pairs(kernel.workload(), *affine, view.tensor, view.type)) {
    const auto pair = [&](const Expr& first) {
      const Expr e = counter("e", 2);
      const Substitution at{{lane, first + e}};
      return convert_pair(kernel, view, *affine, to.with(at), with(elements, at), e);
    };
    if (const Body pairs = repeat("pair", count, pair, 2); !pairs.empty()) return body + pairs;
  }
  return body + convert_singly(kernel, view, to, elements, lane);
}

Body convert_vectors(const TileKernel& kernel, const View& view, const Access& to,
                     const IterationPoint& point, const Expr& lane) {
  return convert_vectors(kernel, view, to, unconverted(kernel, view, point), lane);
}

bool branches_at_edge(const TileKernel& kernel, const View& view) {
  if (!view.conversion || kernel.tree().within_edges(std::array{Axis::K}, kernel.values).is(1)) return false;
  const Formula& formula = view.conversion->formula;
  const std::optional<Affine> affine = as_affine(formula, view.tensor);
  if (affine && suits_pairs(kernel.workload(), *affine, view.tensor, view.type))
    return !vanishes_past_k(kernel, *affine);
  return formula.kind != Formula::Kind::Tensor || is_packed(kernel.views[view.tensor].type);
}

ElementReader scale_reader(const TileKernel& kernel, const std::vector<ViewId>& scales,
                           const IterationPoint& point) {
  return [&kernel, scales, point](int tensor) {
    for (const ViewId id : scales) {
      if (kernel.views[id].tensor == tensor) return spread_value(kernel, kernel.views[id], point);
    }
    return access(kernel, kernel.views[tensor], point).value_or_zero();
  };
}

}  // namespace tilewright::lowering
