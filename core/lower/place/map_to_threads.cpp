#include <algorithm>
#include <ranges>

#include "lower/passes.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr int kMaxBlockZ = 64;

/// Appends the loops with that binding as the next slower coordinates of a number; returns its new
/// extent.
int add_coordinates(const TileKernel& kernel, Binding binding, int stride,
                    std::vector<Coordinate>& coordinates) {
  for (const LoopId id : std::views::reverse(kernel.nest().order)) {
    if (kernel.loop(id).binding != binding) continue;
    coordinates.push_back({id, stride, static_cast<int>(kernel.loop(id).extent->range.max)});
    stride *= coordinates.back().extent;
  }
  return stride;
}

void count_threads(TileKernel& kernel) {
  Threads& threads = kernel.threads;
  threads.consumers = kernel.product_threads();
  std::array<int, 3> block{1, 1, 1};
  for (const Binding binding :
       {Binding::ThreadX, Binding::ThreadY, Binding::ThreadZ, Binding::Warp, Binding::Warpgroup}) {
    const int before = threads.consumers;
    threads.consumers = add_coordinates(kernel, binding, before, threads.coordinates);
    if (is_thread(binding))
      block.at(static_cast<int>(binding) - static_cast<int>(Binding::ThreadX)) = threads.consumers / before;
  }
  threads.groups = static_cast<int>(kernel.nest().consumers.value);
  threads.producers = kernel.specialize_step() >= 0 ? kWarpgroupSize : 0;
  const bool flat = kernel.tensorized() || threads.producers > 0 || block[2] > kMaxBlockZ;
  threads.block = flat ? std::array{threads.producers + (threads.groups * threads.consumers), 1, 1} : block;
  threads.cluster = add_coordinates(kernel, Binding::Cluster, 1, threads.cluster_coordinates);
}

Expr thread_index(const Threads& threads, int dimension) {
  const int extent = threads.block.at(dimension);
  if (extent == 1) return 0;
  return make_builtin(static_cast<Builtin>(static_cast<int>(Builtin::ThreadX) + dimension), {0, extent - 1});
}

void number_threads(TileKernel& kernel) {
  Threads& threads = kernel.threads;
  Expr number = 0;
  for (int d = 2; d >= 0; --d) number = (number * threads.block.at(d)) + thread_index(threads, d);
  threads.thread = declare(threads.block_ids, "tid", number);
  threads.lane = declare(threads.block_ids, "lane", threads.thread % kWarpSize);
  threads.block_warp = counter("warp", (threads.in_block() + kWarpSize - 1) / kWarpSize);
  if (!threads.block_warp.is(0)) {
    // Descriptors and barrier addresses that derive from a uniform value stay in uniform registers.
    threads.block_ids += statement(Let{
        .var = threads.block_warp, .value = threads.thread / kWarpSize, .warp_uniform = kernel.tensorized()});
  }
  threads.consumer = threads.thread;
  threads.warp = threads.block_warp;
  if (threads.producers == 0) return;

  threads.producer = declare(threads.producer_ids, "producer", threads.thread, {0, threads.producers - 1});
  Body& ids = threads.consumer_ids;
  threads.warp = declare(ids, "consumer_warp", threads.block_warp - (threads.producers / kWarpSize),
                         {0, (threads.groups * threads.warps()) - 1});
  if (threads.groups > 1) {
    threads.group = declare(ids, "consumer_set", threads.warp / threads.warps());
    threads.warp = declare(ids, "set_warp", threads.warp % threads.warps());
  }
  threads.consumer =
      declare(ids, "consumer", (threads.warp * kWarpSize) + threads.lane, {0, threads.consumers - 1});
}

Expr hardware_value(const TileKernel& kernel, LoopId id) {
  const Threads& threads = kernel.threads;
  const Coordinate& coordinate = *std::ranges::find(threads.coordinates, id, &Coordinate::loop);
  if (kernel.tensorized()) return threads.warp / (coordinate.stride / kWarpSize) % coordinate.extent;
  const int dimension = static_cast<int>(kernel.loop(id).binding) - static_cast<int>(Binding::ThreadX);
  const bool is_flat =
      threads.block[0] == threads.in_block() && (dimension > 0 || coordinate.extent != threads.in_block());
  return is_flat ? threads.consumer / coordinate.stride % coordinate.extent
                 : thread_index(threads, dimension);
}

/// A bound loop's body joins the body that it stood in.
void lift_bound_loops(TileKernel& kernel) {
  LoopChain serial;
  LoopChain virtual_threads;
  std::vector<int> new_depth;
  for (ChainLoop& link : kernel.chain) {
    const LoopId id = link.origin.loop;
    const Binding binding = id == kNoLoop ? Binding::Serial : kernel.loop(id).binding;
    if (binding == Binding::Serial) {
      serial.push_back(std::move(link));
    } else {
      serial.back().before += link.before;
      serial.back().after = link.after + serial.back().after;
      const ChainLoop header{link.loop, link.origin};
      if (binding == Binding::VirtualThread) {
        virtual_threads.push_back(header);
      } else if (is_block(binding) || binding == Binding::Cluster) {
        kernel.threads.block_loops.push_back(header);
      } else {
        kernel.threads.thread_loops.push_back(header);
        kernel.threads.bound.emplace_back(link.loop.var, hardware_value(kernel, id));
      }
    }
    new_depth.push_back(static_cast<int>(serial.size()) - 1);
  }
  serial.insert(serial.end() - 1, virtual_threads.begin(), virtual_threads.end());
  kernel.chain = std::move(serial);
  for (View& view : kernel.views) view.depth = new_depth[view.depth];
}

}  // namespace

TileKernel map_to_threads(TileKernel kernel) {
  count_threads(kernel);
  number_threads(kernel);
  lift_bound_loops(kernel);
  return kernel;
}

}  // namespace tilewright::lowering
