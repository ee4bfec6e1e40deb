#include "ir/call.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/node.h"

namespace tilewright::ir {
namespace {

/// A `strided` tensor without a sample stride gets rows that start on 16 bytes, whatever its type.
constexpr std::int64_t kSampleRowMultiple = 8;

void check_sizes(const Workload& workload, const Sizes& sizes) {
  for (const Axis axis : kAxes) {
    const Size& size = workload.sizes[axis];
    if (allows(rule_for(size), sizes[axis])) continue;
    std::string promise = fmt::format("takes only multiples of {}", size.multiple);
    if (sizes[axis] < 0 || sizes[axis] > size.max) promise = fmt::format("takes 0 to {}", size.max);
    if (!size.dynamic) promise = fmt::format("is compiled for {}", size.value);
    throw Refusal(size.span, fmt::format("{} is {}, but the kernel {}", name_of(axis), sizes[axis], promise));
  }
}

void bind_strides(const Program& program, const Arguments& arguments, int index, Bindings& bindings) {
  using launch_rules::Strides;
  static_assert(launch_rules::kLargestStride == kLargestSize);
  const Tensor& tensor = program.workload.tensors[index];
  const std::vector<Var>& vars = program.plan.tensors[index].strides;
  if (vars.empty()) return;
  std::array<launch_rules::OuterAxis, 2> outer;
  for (std::size_t i = 0; i < vars.size(); ++i)
    outer.at(i) = {tensor.extent(tensor.axes[i], arguments.sizes[tensor.axes[i]]),
                   arguments.strides[index][i]};
  const Strides verdict = settle_strides(outer[0], outer[1], arguments.sizes[tensor.axes.back()],
                                         program.workload.is_result(index));
  if (verdict == Strides::OutOfRange)
    throw Refusal(tensor.span,
                  fmt::format("the strides of {} must be from 0 to {}", tensor.name, kLargestSize));
  if (verdict == Strides::Overlapping)
    throw Refusal(tensor.span, fmt::format("under these strides, rows of {} overlap", tensor.name));
  for (std::size_t i = 0; i < vars.size(); ++i) bindings.emplace_back(vars[i], outer[i].stride);
}

void add_launches(const Kernel& kernel, int index, Bindings bindings, const Residency& residency,
                  std::vector<Launch>& launches) {
  if (const Var& resident = kernel.resident_clusters; resident.defined()) {
    bindings.emplace_back(resident, std::clamp(residency(index), resident->range.min, resident->range.max));
  }
  if (kernel.condition.defined() && evaluate(kernel.condition, bindings) == 0) return;
  std::vector<Launch> slices{{index, {}, bindings}};
  for (std::size_t d = 0; d < kMaxGrid.size(); ++d) {
    const std::int64_t blocks = evaluate(kernel.grid[d], bindings);
    ensure(blocks >= 1 && (blocks <= kMaxGrid[d] || kernel.first_block[d].defined()),
           "a grid cannot be launched");
    std::vector<Launch> finer;
    for (std::int64_t first = 0; first < blocks; first += kMaxGrid[d]) {
      for (Launch slice : slices) {
        slice.grid[d] = std::min(kMaxGrid[d], blocks - first);
        if (kernel.first_block[d].defined()) slice.integers.emplace_back(kernel.first_block[d], first);
        finer.push_back(std::move(slice));
      }
    }
    slices = std::move(finer);
  }
  launches.insert(launches.end(), slices.begin(), slices.end());
}

}  // namespace

launch_rules::SizeRule rule_for(const Size& size) {
  if (size.dynamic) return {0, size.max, size.multiple};
  return {size.value, size.value, 1};
}

Arguments sample_arguments(const Workload& workload, const Sizes& sizes) {
  Arguments arguments{sizes, {}, {}};
  for (const Tensor& tensor : workload.tensors) {
    std::vector<std::int64_t> strides(tensor.axes.size(), 1);
    const int row = static_cast<int>(strides.size()) - 2;
    for (int i = row; i >= 0; --i) {
      const Axis inner = tensor.axes[i + 1];
      strides[i] = saturating_multiply(strides[i + 1], tensor.extent(inner, sizes[inner]));
      if (is_packed(tensor.type)) strides[i] += strides[i] % 2;
      if (i != row || !tensor.strided) continue;
      const std::int64_t multiple =
          is_packed(tensor.type) ? elements_in(16, tensor.type) : kSampleRowMultiple;
      const std::int64_t padded = (strides[i] + multiple - 1) / multiple * multiple;
      strides[i] =
          tensor.sample_row_stride >= strides[i] ? tensor.sample_row_stride.value_or(padded) : padded;
    }
    arguments.strides.push_back(std::move(strides));
  }
  for (const Scalar& scalar : workload.scalars) arguments.scalars.push_back(scalar.sample);
  if (workload.grouped()) arguments.ends = deal_rows(workload.groups.routing, sizes[Axis::B], sizes[Axis::M]);
  return arguments;
}

std::int64_t span_of(const Workload& workload, const Arguments& arguments, int tensor) {
  const std::vector<Axis>& axes = workload.tensors[tensor].axes;
  std::int64_t span = 1;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t extent = workload.tensors[tensor].extent(axes[i], arguments.sizes[axes[i]]);
    if (extent == 0) return 0;
    span = saturating_add(span, saturating_multiply(extent - 1, arguments.strides[tensor][i]));
  }
  return span;
}

std::int64_t bytes_spanned(const Workload& workload, const Arguments& arguments, int tensor) {
  constexpr std::int64_t kMoreThanAnyMemory = std::int64_t{1} << 56;
  return bytes_for(std::min(span_of(workload, arguments, tensor), kMoreThanAnyMemory),
                   workload.tensors[tensor].type);
}

Result<Call> plan_call(const Program& program, const Arguments& arguments, const Residency& residency) {
  return capture_failure([&] {
    const Plan& plan = program.plan;
    const Sizes& sizes = arguments.sizes;
    check_sizes(program.workload, sizes);
    Call call;
    for (const Axis axis : kAxes) {
      if (plan.sizes[axis]->op == Op::Var) call.bindings.emplace_back(plan.sizes[axis], sizes[axis]);
    }
    for (int i = 0; i < std::ssize(plan.tensors); ++i) bind_strides(program, arguments, i, call.bindings);
    if (sizes[Axis::B] == 0 || sizes[Axis::M] == 0 || sizes[Axis::N] == 0) return call;

    Diagnostics broken;
    for (const Requirement& requirement : plan.requirements) {
      if (evaluate(requirement.holds, call.bindings) == 0)
        broken.push_back({requirement.span, requirement.message});
    }
    if (!broken.empty()) throw Refusal(broken);
    call.workspace_bytes = evaluate(plan.workspace_bytes, call.bindings);
    for (int i = 0; i < std::ssize(program.kernels); ++i) {
      add_launches(program.kernels[i], i, call.bindings, residency, call.launches);
    }
    return call;
  });
}

}  // namespace tilewright::ir
