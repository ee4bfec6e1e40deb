#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "lower/memory/reductions.h"
#include "lower/passes.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

void plan_across_threads(const TileKernel& kernel, op::ReduceThreads& reduce, Report& report) {
  const std::vector<Coordinate> reducing = coordinates_that(kernel, kernel.threads.coordinates, true);
  for (const Coordinate& coordinate : reducing) {
    const Loop& loop = kernel.loop(coordinate.loop);
    // The low bits of the loop's value that are also bits of the lane.
    const bool in_lanes = loop.sum_method != SumMethod::Shared && kWarpSize % coordinate.stride == 0;
    const int lanes = in_lanes ? std::gcd(coordinate.extent, kWarpSize / coordinate.stride) : 1;
    if (lanes > 1) reduce.by_shuffle.push_back({coordinate.loop, coordinate.stride, lanes});
    if (lanes == coordinate.extent) continue;
    reduce.through_shared.push_back({coordinate.loop, coordinate.stride * lanes, coordinate.extent / lanes});
    if (loop.sum_method == SumMethod::Shuffle) {
      report.warn(kernel.span_of(loop.rfactor_step),
                  fmt::format("shuffles reach only {} of the {} threads of {}; the rest of the sum goes "
                              "through shared memory",
                              lanes, coordinate.extent, loop.name));
    }
  }
  reduce.owns = equal(number_of(kernel, reducing), 0);
}

/// Each block finishes some of the warps' results, unless `one_block` must have them all.
void plan_across_cluster(const TileKernel& kernel, op::ReduceCluster& reduce, bool one_block) {
  const Threads& threads = kernel.threads;
  const std::vector<Coordinate> spatial = coordinates_that(kernel, threads.coordinates, false);
  const int lanes = kernel.product_threads();
  reduce.blocks = coordinates_that(kernel, threads.cluster_coordinates, true);
  reduce.holder = (number_of(kernel, spatial) * lanes) + (threads.consumer % lanes);
  reduce.holders = extent_of(spatial) * lanes;
  reduce.run = one_block ? reduce.holders : kWarpSize;
  reduce.owner = reduce.holder / reduce.run % extent_of(reduce.blocks);
  reduce.owns = equal(number_of(kernel, reduce.blocks), reduce.owner);
}

}  // namespace

std::vector<Coordinate> coordinates_that(const TileKernel& kernel, std::vector<Coordinate> all, bool reduce) {
  std::erase_if(all, [&](const Coordinate& one) {
    return one.extent == 1 || kernel.loop(one.loop).reducing() != reduce;
  });
  return all;
}

int extent_of(const std::vector<Coordinate>& coordinates) {
  int product = 1;
  for (const Coordinate& coordinate : coordinates) product *= coordinate.extent;
  return product;
}

Expr number_of(const TileKernel& kernel, const std::vector<Coordinate>& coordinates) {
  Expr number = 0;
  int stride = 1;
  for (const Coordinate& coordinate : coordinates) {
    number = number + (kernel.values[coordinate.loop] * stride);
    stride *= coordinate.extent;
  }
  return number;
}

int holders_owned_by(const op::ReduceCluster& reduce, int block) {
  const int turn = reduce.run * extent_of(reduce.blocks);
  return (reduce.holders / turn * reduce.run) +
         std::clamp((reduce.holders % turn) - (block * reduce.run), 0, reduce.run);
}

TileKernel plan_reductions(TileKernel kernel, Report& report) {
  Expr thread_owns = boolean(true);
  Expr block_owns = boolean(true);
  edit_op<op::ReduceThreads>(kernel.chain, [&](op::ReduceThreads& reduce, const Origin&) {
    plan_across_threads(kernel, reduce, report);
    thread_owns = reduce.owns;
  });
  edit_op<op::ReduceCluster>(kernel.chain, [&](op::ReduceCluster& reduce, const Origin&) {
    const bool threads_store_together = !kernel.tensorized() && kernel.store().how.scope == Scope::Shared;
    reduce.holds = thread_owns;
    plan_across_cluster(kernel, reduce, threads_store_together);
    Expr& owns = threads_store_together ? block_owns : thread_owns;
    owns = logical_and(owns, reduce.owns);
  });
  edit_op<op::Store>(kernel.chain, [&](op::Store& store, const Origin&) {
    store.thread_owns = thread_owns;
    store.block_owns = block_owns;
  });
  return kernel;
}

}  // namespace tilewright::lowering
