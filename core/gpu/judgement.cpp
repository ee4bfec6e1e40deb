#include "gpu/judgement.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/reference.h"

namespace tilewright::gpu {
namespace {

using device::Code;

Axis column_axis(const Workload& workload) { return workload.tensors[kTensorC].axes.back(); }
Axis row_axis(const Workload& workload) { return column_axis(workload) == Axis::N ? Axis::M : Axis::N; }

device::Element element_in(const Tensor& tensor) {
  switch (stored_as(tensor.type)) {
    case DataType::F32: return device::Element::F32;
    case DataType::F16: return device::Element::F16;
    case DataType::BF16: return device::Element::BF16;
    default: internal_error("the GPU's check lacks a type");
  }
}

device::View view_of(const check::Trial& trial, int tensor, device::Bits address) {
  const Workload& workload = trial.workload();
  const auto stride = [&](Axis axis) {
    check::Position step;
    step[axis] = 1;
    return trial.offset_of(tensor, step);
  };
  return {address,
          element_in(workload.tensors[tensor]),
          stride(Axis::B),
          stride(row_axis(workload)),
          stride(column_axis(workload)),
          stride(Axis::K)};
}

struct Postfix {
  std::vector<device::Operation> operations;
  int depth = 1;
};

Code code_of(Formula::Kind kind, bool swapped) {
  switch (kind) {
    case Formula::Kind::Add: return Code::Add;
    case Formula::Kind::Subtract: return swapped ? Code::SubtractFrom : Code::Subtract;
    case Formula::Kind::Multiply: return Code::Multiply;
    case Formula::Kind::Relu: return Code::Relu;
    case Formula::Kind::Gelu: return Code::Gelu;
    default: return Code::Silu;
  }
}

Postfix flatten(const Formula& formula, const check::Trial& trial, std::span<const device::Bits> inputs) {
  const auto leaf = [](device::Operation operation) { return Postfix{{operation}}; };
  switch (formula.kind) {
    case Formula::Kind::Product: return leaf({Code::Product});
    case Formula::Kind::Number: return leaf({Code::Number, formula.number});
    case Formula::Kind::Scalar: return leaf({Code::Number, trial.arguments().scalars[formula.index]});
    case Formula::Kind::Tensor:
      return leaf({Code::Tensor, 0, view_of(trial, formula.index, inputs[formula.index])});
    default: break;
  }
  Postfix first = flatten(formula.operands.front(), trial, inputs);
  bool swapped = false;
  if (formula.operands.size() > 1) {
    Postfix second = flatten(formula.operands[1], trial, inputs);
    swapped = second.depth > first.depth;
    if (swapped) std::swap(first, second);
    first.operations.insert(first.operations.end(), second.operations.begin(), second.operations.end());
    first.depth = std::max(first.depth, second.depth + 1);
  }
  first.operations.push_back({code_of(formula.kind, swapped)});
  return first;
}

}  // namespace

device::Recipe recipe_of(const check::Trial& trial, int tensor) {
  const Tensor& declared = trial.workload().tensors[tensor];
  const Sizes& sizes = trial.arguments().sizes;
  device::Recipe recipe{};
  recipe.stream = trial.stream() + (static_cast<device::Bits>(tensor) << 56);
  if (trial.data() == check::Data::Infinities && tensor <= kTensorB)
    recipe.infinity_period = 4 * sizes[Axis::K];
  recipe.largest_integer = trial.largest_integer();
  recipe.element = element_in(declared);
  recipe.contents =
      trial.data() == check::Data::Integers ? device::Contents::Integers : device::Contents::Random;
  if (!trial.is_input(tensor)) recipe.contents = device::Contents::Poison;
  recipe.span = trial.span(tensor);
  if (trial.has_padding(tensor)) {
    const std::vector<std::int64_t>& strides = trial.arguments().strides[tensor];
    const std::size_t row = strides.size() - 2;
    recipe.batch_stride = row == 0 ? 0 : strides.front();
    recipe.row_stride = strides[row];
    recipe.rows = sizes[declared.axes[row]];
    recipe.columns = sizes[declared.axes.back()];
  }
  return recipe;
}

std::vector<device::Operation> formula_of(const check::Trial& trial, std::span<const device::Bits> inputs) {
  Postfix postfix = flatten(trial.workload().formula, trial, inputs);
  ensure(postfix.depth <= device::kStackDepth, "the formula is too deep for the GPU's judge");
  return std::move(postfix.operations);
}

device::Judgement judgement_of(const check::Trial& trial, std::span<const device::Bits> inputs,
                               device::Bits c) {
  const Workload& workload = trial.workload();
  const Sizes& sizes = trial.arguments().sizes;
  device::Judgement job{};
  job.left = view_of(trial, kTensorA, inputs[kTensorA]);
  job.right = view_of(trial, kTensorB, inputs[kTensorB]);
  if (row_axis(workload) == Axis::N) std::swap(job.left, job.right);
  job.c = view_of(trial, kTensorC, c);
  job.batches = sizes[Axis::B];
  job.rows = sizes[row_axis(workload)];
  job.columns = sizes[column_axis(workload)];
  job.depth = sizes[Axis::K];
  job.rules.output = job.c.element;
  job.rules.integers = trial.data() == check::Data::Integers;
  job.rules.sum_bound = check::sum_error_bound(workload.input_type(), job.depth);
  job.explain = device::kNothing;
  return job;
}

std::string describe_wrong_element(const check::Trial& trial, const device::Findings& findings) {
  const Tensor& c = trial.workload().tensors[kTensorC];
  std::string place;
  device::Bits rest = findings.first_wrong;
  std::int64_t elements = 1;
  for (std::size_t i = c.axes.size(); i-- > 0;) {
    const std::int64_t extent = trial.arguments().sizes[c.axes[i]];
    place.insert(0, fmt::format("{}{}={}", i == 0 ? "" : ", ", name_of(c.axes[i]), rest % extent));
    rest /= extent;
    elements *= extent;
  }
  const device::Expected& expected = findings.expected;
  return fmt::format(
      "on {}, {}[{}] is {} but should be {:.9g} {} ({} of {} elements are wrong)", name_of(trial.data()),
      c.name, place, std::isnan(findings.got) ? "NaN or unwritten" : fmt::format("{}", findings.got),
      expected.value,
      expected.tolerance == 0 ? "exactly" : fmt::format("to within {:.2g}", expected.tolerance),
      with_commas(static_cast<std::int64_t>(findings.wrong)), with_commas(elements));
}

}  // namespace tilewright::gpu
