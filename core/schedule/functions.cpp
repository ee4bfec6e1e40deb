#include "schedule/functions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "ir/call.h"
#include "ir/group_table.h"
#include "ir/operands.h"
#include "ir/packing.h"
#include "schedule/epilogue_inputs.h"
#include "schedule/evaluate.h"
#include "schedule/groups.h"
#include "schedule/schedule.h"

namespace tilewright {
namespace {

using language::Expression;

int tensor_of(const Expression& name, const Scope& scope) {
  const std::vector<Tensor>& tensors = scope.workload(name.span).tensors;
  const std::string word = evaluate_word(name, scope, "a tensor");
  const auto found = std::ranges::find(tensors, word, &Tensor::name);
  if (found == tensors.end()) throw Refusal(name.span, fmt::format("there is no tensor '{}'", word));
  return static_cast<int>(found - tensors.begin());
}

Axis axis_of(const Expression& name, const Scope& scope) {
  if (const auto axis = parse_axis(evaluate_word(name, scope, "an axis"))) return *axis;
  throw Refusal(name.span, "expected an axis: b, m, n or k");
}

std::int64_t extreme(const Expression& call, const Scope& scope) {
  std::int64_t result = evaluate_integer(call.operands[0], scope);
  for (std::size_t i = 1; i < call.operands.size(); ++i) {
    const std::int64_t value = evaluate_integer(call.operands[i], scope);
    result = call.text == "min" ? std::min(result, value) : std::max(result, value);
  }
  return result;
}

std::int64_t rounded_quotient(const Expression& call, const Scope& scope) {
  const std::int64_t a = evaluate_integer(call.operands[0], scope);
  const std::int64_t b =
      evaluate_in_range(call.operands[1], scope, "a divisor", 1, std::numeric_limits<std::int64_t>::max());
  return call.text == "ceil_div" ? (a / b) + (a % b > 0 ? 1 : 0) : (a / b) - (a % b < 0 ? 1 : 0);
}

std::int64_t choose(const Expression& call, const Scope& scope) {
  return evaluate_integer(*chosen_side(call, scope), scope);
}

std::int64_t size(const Expression& call, const Scope& scope) {
  return scope.workload(call.span).sizes[axis_of(call.operands[0], scope)].value;
}

/// The tensor that a call names first, with those that each step on it applies to as well.
std::vector<int> tensors_meant(const Expression& call, const Scope& scope) {
  return scope.workload(call.span).tensors_like(tensor_of(call.operands[0], scope));
}

std::int64_t bits(const Expression& call, const Scope& scope) {
  int most = 0;
  for (const int tensor : tensors_meant(call, scope))
    most = std::max(most, bits_of(scope.workload(call.span).tensors[tensor].type));
  return most;
}

std::int64_t bytes(const Expression& call, const Scope& scope) { return (bits(call, scope) + 7) / 8; }

std::int64_t converted_bits(const Expression& call, const Scope& scope) {
  const ProductPlan plan = plan_product(scope.workload(call.span));
  for (const int tensor : tensors_meant(call, scope)) {
    const OperandPlan& operand = plan.operand(tensor);
    if (operand.tensor == tensor && operand.is_converted)
      return std::int64_t{bits_of(operand.type)} * (operand.type == DataType::TF32X3 ? 2 : 1);
  }
  return 0;
}

std::int64_t count_like(const Expression& call, const Scope& scope) {
  return std::ssize(tensors_meant(call, scope));
}

std::int64_t products(const Expression& call, const Scope& scope) {
  return scope.workload(call.span).products();
}

std::int64_t mma_depth(const Expression& call, const Scope& scope) {
  return elements_in(MmaAtom::kDepthBytes, plan_product(scope.workload(call.span)).type());
}

std::int64_t promoted(const Expression& call, const Scope& scope) {
  const ProductPlan plan = plan_product(scope.workload(call.span));
  const auto loses_bits = [&](const MmaAtom& atom) { return atom.takes(plan.type()) && atom.sum_bits; };
  const bool has_parts =
      plan.scale() || plan.type() == DataType::TF32X3 || std::ranges::any_of(all_atoms(), loses_bits);
  return scope.workload(call.span).is_operand(tensor_of(call.operands[0], scope)) && has_parts ? 1 : 0;
}

/// Four instructions add the most terms that FP8 and tf32x3 allow; a scale's blocks may allow fewer.
std::int64_t promotion_slices(const Expression& call, const Scope& scope) {
  const Workload& workload = scope.workload(call.span);
  std::int64_t slices = 4;
  for (const int index : plan_product(workload).scale().value_or(Formula{}).tensors()) {
    const Tensor& scale = workload.tensors[index];
    if (scale.has(Axis::K)) slices = std::gcd(slices, scale.blocks[Axis::K] / mma_depth(call, scope));
  }
  return slices;
}

/// Of several tensors, the least aligned.
std::int64_t row_bytes(const Expression& call, const Scope& scope) {
  std::vector<std::int64_t> rows;
  for (const int tensor : tensors_meant(call, scope))
    rows.push_back(sample_row_bytes(scope.workload(call.span), tensor, scope.packs_constants()));
  return std::ranges::min(rows, {}, [](std::uint64_t row) { return std::countr_zero(row); });
}

std::int64_t contiguous(const Expression& call, const Scope& scope) {
  const auto is_contiguous = [&](int tensor) {
    return as_read(scope.workload(call.span), tensor, scope.packs_constants())
        .is_contiguous_along(axis_of(call.operands[1], scope));
  };
  return std::ranges::all_of(tensors_meant(call, scope), is_contiguous) ? 1 : 0;
}

std::int64_t epilogue_bytes(const Expression& call, const Scope& scope) {
  constexpr std::int64_t kAlignment = 1024;
  const Workload& workload = scope.workload(call.span);
  PerAxis<std::int64_t> tile{{1, 1, 1, 1}};
  tile[Axis::M] = evaluate_in_range(call.operands[0], scope, "a tile's rows", 0, 1 << 20);
  tile[Axis::N] = evaluate_in_range(call.operands[1], scope, "a tile's columns", 0, 1 << 20);
  std::int64_t total = 0;
  for (const int index : epilogue_inputs(workload)) {
    std::int64_t size = bytes_of(workload.tensors[index].type);
    for (const Axis axis : workload.tensors[index].axes) size *= tile[axis];
    total += (size + kAlignment - 1) / kAlignment * kAlignment;
  }
  return total;
}

std::int64_t scale_bytes(const Expression& call, const Scope& scope) {
  const Workload& workload = scope.workload(call.span);
  Sizes tile{{1, 1, 1, 1}};
  for (std::size_t i = 0; const Axis axis : {Axis::M, Axis::N, Axis::K})
    tile[axis] = evaluate_in_range(call.operands[i++], scope, "a tile's side", 0, 1 << 20);
  std::int64_t total = 0;
  for (const int index : plan_product(workload).scale_tensors()) {
    const Tensor tensor = as_read(workload, index, scope.packs_constants());
    if (tensor.axes.empty() || is_packed(tensor.type)) continue;
    const std::int64_t row =
        bytes_for(tensor.extent(tensor.axes.back(), tile[tensor.axes.back()]), tensor.type);
    std::int64_t size = bytes_of(tensor.type);
    for (const Axis axis : tensor.axes) size *= tensor.extent(axis, tile[axis]);
    if (row % kWidestAccess == 0) total += (size + kLineBytes - 1) / kLineBytes * kLineBytes;
  }
  return total;
}

std::int64_t batches(const Expression& call, const Scope& scope) {
  return busy_batches(scope.workload(call.span));
}

std::int64_t batch_rows(const Expression& call, const Scope& scope) {
  return rows_of_batch(scope.workload(call.span));
}

std::int64_t group_bytes(const Expression& call, const Scope& scope) {
  const Workload& workload = scope.workload(call.span);
  const Size& b = workload.sizes[Axis::B];
  return workload.grouped() ? ir::GroupTable::bytes_for(b.dynamic ? b.max : b.value) : 0;
}

std::int64_t sm_count(const Expression& /*call*/, const Scope& scope) { return scope.sm_count(); }

constexpr std::size_t kOneOrMore = std::numeric_limits<std::size_t>::max();

struct Function {
  std::string_view name;
  std::string_view parameters;
  std::size_t arity;
  std::int64_t (*evaluate)(const Expression&, const Scope&);
};

constexpr auto kFunctions = std::to_array<Function>({
    {"min", "a, b, ...", kOneOrMore, extreme},
    {"max", "a, b, ...", kOneOrMore, extreme},
    {"floor_div", "a, b", 2, rounded_quotient},
    {"ceil_div", "a, b", 2, rounded_quotient},
    {"choose", "condition, then, otherwise", 3, choose},
    {"size", "axis", 1, size},
    {"bytes", "tensor", 1, bytes},
    {"bits", "tensor", 1, bits},
    {"converted_bits", "tensor", 1, converted_bits},
    {"count", "tensor", 1, count_like},
    {"products", "", 0, products},
    {"mma_depth", "", 0, mma_depth},
    {"promoted", "tensor", 1, promoted},
    {"promotion_slices", "", 0, promotion_slices},
    {"row_bytes", "tensor", 1, row_bytes},
    {"contiguous", "tensor, axis", 2, contiguous},
    {"epilogue_bytes", "rows, columns", 2, epilogue_bytes},
    {"scale_bytes", "rows, columns, depth", 3, scale_bytes},
    {"batches", "", 0, batches},
    {"batch_rows", "", 0, batch_rows},
    {"group_bytes", "", 0, group_bytes},
    {"sm_count", "", 0, sm_count},
});

const Function& look_up(const Expression& call) {
  language::Words names;
  for (const Function& function : kFunctions) {
    names.push_back(function.name);
    if (function.name != call.text) continue;
    if (function.arity == kOneOrMore ? !call.operands.empty() : function.arity == call.operands.size())
      return function;
    throw Refusal(call.span, fmt::format("{0} is written {0}({1})", function.name, function.parameters));
  }
  language::refuse_unknown(call.name_span, call.text, names,
                           fmt::format("there is no function '{}' of whole numbers", call.text),
                           "there are " + language::listed(names, "and"));
}

}  // namespace

std::int64_t sample_row_bytes(const Workload& workload, int index, bool packed) {
  const Tensor& tensor = workload.tensors[index];
  if (const std::optional<Packing> packing = packed ? packing_of(workload, index) : std::nullopt) {
    const Axis last = packing->axes.back();
    return bytes_for(ir::evaluate(packing->pitch(tensor.extent(last, workload.sizes[last].value)), {}),
                     tensor.type);
  }
  if (tensor.axes.empty()) return bytes_for(1, tensor.type);
  const Axis last = tensor.axes.back();
  if (tensor.axes.size() == 1) return bytes_for(tensor.extent(last, workload.sizes[last].value), tensor.type);
  return bytes_for(
      ir::sample_arguments(workload, workload.sample_sizes()).strides[index][tensor.axes.size() - 2],
      tensor.type);
}

std::int64_t call_function(const Expression& call, const Scope& scope) {
  return look_up(call).evaluate(call, scope);
}

const Expression* chosen_side(const Expression& expression, const Scope& scope) {
  if (expression.kind != Expression::Kind::Call || look_up(expression).name != "choose") return nullptr;
  return &expression.operands[evaluate_integer(expression.operands[0], scope) != 0 ? 1 : 2];
}

}  // namespace tilewright
