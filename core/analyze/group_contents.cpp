#include "analyze/group_contents.h"

#include <algorithm>

namespace tilewright::analyze {

GroupContents::GroupContents(const ir::Program& program, const ir::Arguments& arguments)
    : program_(&program), sizes_(arguments.sizes) {
  const std::optional<ir::GroupTable>& table = program.kernels.at(program.main_kernel).groups;
  if (!table) return;
  const Workload& workload = program.workload;
  const Ends ends = arguments.ends.empty()
                        ? deal_rows(workload.groups.routing, sizes_[Axis::B], sizes_[Axis::M])
                        : arguments.ends;
  contents_[program.plan.tensors[workload.groups.ends].buffer.get()] = {ends.begin(), ends.end()};
  std::vector<std::int64_t>& first_rows = contents_[table->first_rows.get()] = {0};
  std::vector<std::int64_t>& first_tiles = contents_[table->first_tiles.get()] = {0};
  sizes_[Axis::B] = 0;
  for (const std::int64_t rows : rows_of_groups(ends, sizes_[Axis::M])) {
    first_rows.push_back(first_rows.back() + rows);
    first_tiles.push_back(first_tiles.back() + ((rows + table->height - 1) / table->height));
    sizes_[Axis::B] += rows > 0 ? 1 : 0;
  }
  row_tiles_ = std::max<std::int64_t>(first_tiles.back(), 1);
}

std::int64_t GroupContents::at(const ir::BufferNode* buffer, std::int64_t index) const {
  const auto found = contents_.find(buffer);
  if (found == contents_.end() || found->second.empty()) return 0;
  return found->second[std::clamp<std::int64_t>(index, 0, std::ssize(found->second) - 1)];
}

std::int64_t GroupContents::touched(const Tensor& tensor, Axis axis) const {
  return tensor.extent(axis, sizes_[axis]);
}

void GroupContents::settle(ir::Call& call) const {
  const ir::Kernel& main = program_->kernels[program_->main_kernel];
  if (!main.groups) return;
  call.bindings.emplace_back(main.groups->row_tiles, row_tiles_);
  std::erase_if(call.launches, [&](ir::Launch& launch) {
    if (launch.kernel != program_->main_kernel) return false;
    launch.integers.push_back(call.bindings.back());
    for (std::size_t d = 0; d < launch.grid.size(); ++d) {
      const std::int64_t first =
          main.first_block[d].defined() ? ir::evaluate(main.first_block[d], launch.integers) : 0;
      launch.grid[d] = std::min(launch.grid[d], ir::evaluate(main.busy_grid[d], launch.integers) - first);
    }
    return std::ranges::min(launch.grid) <= 0;
  });
}

}  // namespace tilewright::analyze
