#include "gpu/padded_batch.h"

#include <algorithm>
#include <ranges>

namespace tilewright::gpu {
namespace {

/// So that every line along m starts on 16 bytes.
std::int64_t row_multiple(const Workload& workload) {
  std::int64_t multiple = 1;
  for (const Tensor& tensor : workload.tensors) {
    if (tensor.is_contiguous_along(Axis::M))
      multiple = std::max<std::int64_t>(multiple, elements_in(16, tensor.type));
  }
  return multiple;
}

bool is_cut_at_any_row(const Tensor& tensor) {
  return tensor.blocks[Axis::M] == 1 && !(is_packed(tensor.type) && tensor.is_contiguous_along(Axis::M));
}

constexpr double kMostPaddedBytes = 8e9;

}  // namespace

std::optional<PaddedBatch> PaddedBatch::of(const Workload& grouped, const ir::Arguments& arguments) {
  if (!std::ranges::all_of(grouped.tensors, is_cut_at_any_row)) return std::nullopt;
  PaddedBatch batch;
  batch.workload_ = grouped;
  batch.workload_.groups = {};
  batch.arguments_ = arguments;
  batch.ends_ = grouped.groups.ends;
  const std::int64_t most = std::ranges::max(rows_of_groups(arguments.ends, arguments.sizes[Axis::M]));
  const std::int64_t multiple = row_multiple(grouped);
  batch.arguments_.sizes[Axis::M] = (most + multiple - 1) / multiple * multiple;
  for (int index = 0; index < std::ssize(grouped.tensors); ++index) {
    if (grouped.tensors[index].has(Axis::M)) batch.pad(index, batch.arguments_.sizes);
  }
  double bytes = 0;
  for (const Rows& rows : batch.rows_) bytes += static_cast<double>(rows.bytes);
  return bytes <= kMostPaddedBytes ? std::optional(batch) : std::nullopt;
}

void PaddedBatch::pad(int index, const Sizes& sizes) {
  Tensor& tensor = workload_.tensors[index];
  std::vector<std::int64_t>& strides = arguments_.strides[index];
  GroupMove move{.flat = index,
                 .groups = sizes[Axis::B],
                 .rows = sizes[Axis::M],
                 .rows_are_last = tensor.is_contiguous_along(Axis::M)};
  const auto record = [&](GroupMove::Strides& to) {
    for (std::size_t i = 0; i < tensor.axes.size(); ++i) {
      const Axis axis = tensor.axes[i];
      const std::int64_t bytes = bytes_for(strides[i], tensor.type);
      if (axis == Axis::B) to.group = bytes;
      if (axis == Axis::M) to.row = bytes;
      if (axis != Axis::B && axis != Axis::M) to.other = bytes;
    }
  };
  record(move.flat_strides);

  if (!tensor.has(Axis::B)) tensor.axes.insert(tensor.axes.begin(), Axis::B);
  tensor.constant = false;
  strides.resize(tensor.axes.size());
  std::int64_t span = 1;
  for (const std::size_t i : std::views::iota(std::size_t{0}, strides.size()) | std::views::reverse) {
    const Axis axis = tensor.axes[i];
    std::int64_t extent = tensor.extent(axis, sizes[axis]);
    if (axis != Axis::B && axis != Axis::M)
      move.others = is_packed(tensor.type) ? bytes_for(extent, tensor.type) : extent;
    if (is_packed(tensor.type) && span == 1) extent += extent % 2;
    strides[i] = std::exchange(span, span * extent);
  }
  record(move.padded_strides);
  move.unit = static_cast<int>(bytes_for(1, tensor.type));

  const auto reads_it = [&](const ResultFormula& result) { return result.formula.reads(index); };
  rows_.push_back(
      {.move = move,
       .bytes = bytes_for(span, tensor.type),
       .is_read = workload_.multiplies(index) || std::ranges::any_of(workload_.results(), reads_it),
       .is_written = workload_.is_result(index)});
}

void PaddedBatch::surround(baseline::Plan& plan, ElementwiseKernels& kernels) const {
  std::vector<GroupMove> in;
  std::vector<GroupMove> out;
  for (const Rows& rows : rows_) {
    // The two change places.
    GroupMove move = rows.move;
    move.padded =
        std::exchange(move.flat, static_cast<int>(workload_.tensors.size() + plan.temporaries.size()));
    plan.temporaries.push_back({.bytes = rows.bytes, .stands_for = move.padded});
    if (rows.is_read) in.push_back(move);
    if (rows.is_written) out.push_back(move);
  }
  const auto buffers = static_cast<int>(workload_.tensors.size() + plan.temporaries.size());
  plan.gather = kernels.add_moves(buffers, ends_, in, true);
  plan.scatter = kernels.add_moves(buffers, ends_, out, false);
}

}  // namespace tilewright::gpu
