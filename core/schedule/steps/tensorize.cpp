#include <fmt/format.h>

#include <algorithm>

#include "ir/operands.h"
#include "language/spelling.h"
#include "schedule/nest_builder.h"
#include "schedule/steps/families.h"

namespace tilewright {
namespace {

/// An instruction multiplies a tile of one operand by a tile of the other: its rows must leave one operand
/// unchanged, and its columns the other.
void check_axes(const NestBuilder& builder, const StepCall& call) {
  const StepArgument& rows = call["rows"];
  const StepArgument& columns = call["columns"];
  for (const StepArgument* side : {&rows, &columns}) {
    if (!builder.loop(*side).reducing()) continue;
    throw Refusal(side->span,
                  fmt::format("the instruction's {} must be a spatial loop, but {} is reducing; the order is "
                              "rows, columns, depth",
                              side->parameter->name, side->text));
  }
  if (!builder.loop(call["depth"]).reducing()) {
    throw Refusal(call["depth"].span,
                  fmt::format("the instruction's depth must be a reducing loop, but {} is spatial; "
                              "use a loop that comes from k",
                              call["depth"].text));
  }
  const Contraction& product = builder.workload().product;
  const auto moves_only = [&](const StepArgument& side, int tensor) {
    const PerAxis<bool>& axes = builder.loop(side).axes;
    const Tensor& other = builder.workload().tensors[product.other_than(tensor)];
    return axes[tensor == product.lhs ? Axis::M : Axis::N] &&
           std::ranges::none_of(other.axes, [&](Axis axis) { return axes[axis]; });
  };
  if (moves_only(rows, product.lhs) && moves_only(columns, product.rhs)) return;
  if (moves_only(rows, product.rhs) && moves_only(columns, product.lhs)) return;
  throw Refusal(call.span(),
                fmt::format("of {} and {}, one must come from m alone and the other from n alone, as the "
                            "rows and columns of an instruction do",
                            rows.text, columns.text));
}

const MmaAtom& atom_for(const Workload& workload, const StepArgument& instruction) {
  const ProductPlan plan = plan_product(workload);
  const DataType type = plan.type();
  const std::string_view name = instruction.parameter->words[instruction.number];
  if (const MmaAtom* atom = find_atom(name, plan)) return *atom;
  language::Words types;
  for (const ScalarType& other : kTensorTypes) {
    if (find_atom(name, other.id, other.id) != nullptr || other.id == DataType::TF32X3)
      types.push_back(other.name);
  }
  throw Refusal(
      instruction.span,
      fmt::format("tensor cores have no {}{}; declare A and B as {}, or bind threads instead of this step",
                  type == DataType::F32 ? "true " : "", name_of(type), language::listed(types)));
}

std::string column_rule(const MmaAtom& atom) {
  constexpr int kStep = MmaAtom::kColumnStep;
  if (atom.most_columns == kStep) return fmt::format("has {} columns", kStep);
  std::string rule = fmt::format("has {0} to {1} columns, a multiple of {0}", kStep, atom.most_columns);
  if (atom.wide_step == kStep) return rule;
  return fmt::format("{}, and for {} past {} a multiple of {}", rule, name_of(atom.operands[0]),
                     2 * atom.wide_step, atom.wide_step);
}

Diagnostics shape_errors(const NestBuilder& builder, const StepCall& call, const MmaAtom& atom) {
  const std::string& instruction = call["instruction"].text;
  Diagnostics errors;
  const auto extent = [&](const char* side) { return builder.require_constant(call[side], instruction); };
  const auto demand = [&](const char* side, std::int64_t wanted, const std::string& rule) {
    if (extent(side) == wanted) return;
    errors.push_back(
        {call[side].span, fmt::format("{} {}, but {} has {} iterations; split so that it has {}", instruction,
                                      rule, call[side].text, extent(side), wanted)});
  };
  demand("rows", atom.rows, fmt::format("has {} rows", atom.rows));
  demand("columns", atom.columns_up_to(extent("columns")), column_rule(atom));
  const DataType type = plan_product(builder.workload()).type();
  demand("depth", atom.depth(),
         fmt::format("sums {} terms of {}{}", atom.depth(), name_of(type),
                     type == builder.workload().input_type() ? "" : ", to which the operands are converted"));
  return errors;
}

void tensorize(NestBuilder& builder, const StepCall& call) {
  const std::vector<StepArgument> loops{call["rows"], call["columns"], call["depth"]};
  if (builder.nest().tensorization) builder.require_first(call, builder.nest().tensorization->step);
  NestBuilder::require_distinct(loops);
  check_axes(builder, call);
  const MmaAtom& atom = atom_for(builder.workload(), call["instruction"]);
  if (Diagnostics errors = shape_errors(builder, call, atom); !errors.empty())
    throw Refusal(std::move(errors));
  for (const StepArgument& loop : loops) builder.require_compatible(loop, Mark::Tensorized);
  for (const StepArgument& loop : loops) builder.mark(call, loop, Mark::Tensorized);
  builder.nest().tensorization = {call.index, &atom, loops[0].loop, loops[1].loop, loops[2].loop};
}

void fast_accumulation(NestBuilder& builder, const StepCall& call) {
  builder.require_first(call, builder.nest().fast_accumulation_step);
  builder.nest().fast_accumulation_step = call.index;
}

std::vector<std::string_view> instruction_names() {
  std::vector<std::string_view> names;
  for (const MmaAtom& atom : all_atoms()) {
    if (std::ranges::find(names, atom.name) == names.end()) names.push_back(atom.name);
  }
  return names;
}

}  // namespace

std::vector<StepInfo> tensorize_steps() {
  using enum ArgumentKind;
  using enum Presence;
  return {
      {.name = "tensorize",
       .signature = "tensorize(rows, columns, depth, instruction)",
       .help =
           "Turns the three innermost loops into one tensor-core instruction, spread over its lanes. `mma` "
           "is "
           "16×8 for a warp, from sm_80 on. `wgmma` is 64×(8 to 256) for a warpgroup, on sm_90a. The depth "
           "is "
           "32 bytes: 8 of tf32, 16 of a 16-bit type, 32 of an 8-bit one. The rows may come from n and the "
           "columns from m, which suits a small m.",
       .parameters = {{"rows", Loop, Required, "A loop of m, or of n."},
                      {"columns", Loop, Required, "A loop of the other."},
                      {"depth", Loop, Required, "A loop of k."},
                      {"instruction", Word, Required, "Whose shape the three extents must have.",
                       instruction_names()}},
       .example = "tensorize(mi, ni, ki, wgmma)",
       .setting = TILEWRIGHT_EXAMPLE_HOPPER,
       .apply = tensorize},
      {.name = "fast_accumulation",
       .signature = "fast_accumulation()",
       .help =
           "Leaves FP8 sums in the tensor cores for the whole of k. They keep only 13 fraction bits there, "
           "so "
           "without this step they are promoted: added to true f32 accumulators at least every 128 of k. It "
           "saves the second set of accumulators, and loses accuracy as k grows.",
       .example = "fast_accumulation()",
       .setting = TILEWRIGHT_EXAMPLE_HOPPER "tensorize(mi, ni, ki, wgmma)\n",
       .apply = fast_accumulation},
  };
}

}  // namespace tilewright
