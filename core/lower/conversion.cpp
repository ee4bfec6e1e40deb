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
  if (!is_shared || !is_one_vector(to, e) || !is_one_vector(elements.from, e)) return {};
  const Substitution first{{e, 0}};
  return when(substitute(elements.in_sum, {{e, 1}}),
              statement(ConvertPair{to.with(first).ref(), elements.from.with(first).ref(), elements.type,
                                    minus, times, plus}),
              convert_singly(kernel, view, to, elements, e));
}

Unconverted with(const Unconverted& elements, const Substitution& values) {
  return {elements.from.with(values), elements.type,
          [read = elements.read, values](int tensor) { return substitute(read(tensor), values); },
          substitute(elements.in_sum, values)};
}

Expr spread_value(const TileKernel& kernel, const View& scale, IterationPoint point) {
  const Access in_tensor = access(kernel, kernel.views[scale.tensor], point);
  point.fragment = scale.spread->slot_of(point.fragment);
  const Access held = access(kernel, scale, point);
  if (!in_tensor.packed) return held.value();
  return unpack(*in_tensor.packed, load(held.buffer, held.index), in_tensor.column % 2);
}

}  // namespace

Body convert_vectors(const TileKernel& kernel, const View& view, const Access& to, Unconverted elements,
                     const Expr& lane) {
  const std::int64_t count = lane->range.max + 1;
  Access& from = elements.from;
  Body body;
  const bool is_movable = !from.packed || (count % 2 == 0 && advances_by(from.index, lane, 1) &&
                                           substitute(from.index, {{lane, 0}})->multiple % 2 == 0);
  if (count > 1 && from.buffer->scope != Scope::Local && is_movable) {
    const Access held{.buffer = buffer_of(view.name + "_stored", Scope::Local, elements.type, count),
                      .index = lane,
                      .packed = from.packed};
    body = statement(Alloc{held.buffer}) + move_vectors(held, from, lane);
    from = held;
  }
  const std::optional<Affine> affine = as_affine(view.conversion.value().formula, view.tensor);
  if (affine && count % 2 == 0 && from.buffer->scope == Scope::Local && to.buffer->scope == Scope::Local &&
      suits_pairs(kernel.workload(), *affine, view.tensor, view.type)) {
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
  const View& source = kernel.views[view.source];
  return convert_vectors(kernel, view, to,
                         {access(kernel, source, point), source.type,
                          scale_reader(kernel, view.conversion.value().scales, point),
                          kernel.tree().within_edges(std::array{Axis::K}, point.values)},
                         lane);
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
