#include <fmt/core.h>

#include <algorithm>

#include "ir/node.h"
#include "lower/passes.h"
#include "lower/place/tiles.h"

namespace tilewright::lowering {
namespace {

constexpr std::int64_t kMaxAccumulators = 4096;
constexpr std::int64_t kMaxLocalElements = 16384;
/// Far past any shared memory, and small enough to lay out. Nearer misses are told how many stages would fit.
constexpr std::int64_t kMaxSharedElements = std::int64_t{1} << 24;

std::string index_names(const TileKernel& kernel, const View& view) {
  std::string text;
  for (const Dimension& dimension : view.shape.dimensions) {
    for (const TileIndex& index : dimension.indices) {
      if (index.extent == 1) continue;
      text += fmt::format("{}{} {}", text.empty() ? "" : " × ", kernel.loop(index.loop).name, index.extent);
    }
  }
  if (view.products > 1) text += fmt::format("{}{} products", text.empty() ? "" : " × ", view.products);
  return view.fragment > 0 ? fmt::format("{} × {} of each instruction", text, view.fragment) : text;
}

/// The step that last shaped the accumulators: they have none of their own.
int blame_accumulators(const TileKernel& kernel, const View& view) {
  int step = -1;
  for (const Dimension& dimension : view.shape.dimensions) {
    for (const TileIndex& index : dimension.indices) {
      const Loop& loop = kernel.loop(index.loop);
      step = std::max({step, loop.step, loop.rfactor_step, loop.bind_step});
    }
  }
  for (int i = step + 1; i < std::ssize(kernel.schedule().steps); ++i) {
    if (kernel.schedule().steps[i].name == "reorder") step = i;
  }
  return step;
}

std::string fault_of(const TileKernel& kernel, const View& view) {
  const bool is_accumulator = !view.is_cache();
  for (const Dimension& dimension : view.shape.dimensions) {
    for (const TileIndex& index : dimension.indices) {
      if (index.extent > 0) continue;
      const std::string& loop = kernel.loop(index.loop).name;
      if (!is_accumulator) {
        return fmt::format(
            "{0} holds all of {1}, whose extent is known only at run time; split {1} and place {0} at "
            "the outer piece or inside it",
            view.name, loop);
      }
      return fmt::format(
          "each thread needs an accumulator for every {0}, whose extent is known only at run time; {1}", loop,
          dimension.axis == Axis::K ? "split it and rfactor the inner piece"
                                    : "bind it to blocks, or reorder it outside the loops over k");
    }
  }
  const std::int64_t count =
      ir::saturating_multiply(view.shape.count(), std::max(view.fragment, 1) * view.products);
  if (is_accumulator && count > kMaxAccumulators) {
    return fmt::format(
        "each thread needs {} accumulators ({}), over the limit of {}; bind some of these loops to "
        "blocks or threads, or leave them serial outside the loops over k",
        with_commas(count), index_names(kernel, view), with_commas(kMaxAccumulators));
  }
  if (view.scope == Scope::Local && count > kMaxLocalElements) {
    return fmt::format("{} holds {} elements a thread ({}), over the limit of {}; place it at an inner loop",
                       view.name, with_commas(count), index_names(kernel, view),
                       with_commas(kMaxLocalElements));
  }
  if (count > kMaxSharedElements) {
    return fmt::format("{} needs {} B of shared memory ({}), over the {} B of {}; place it at an inner loop",
                       view.name, with_commas(ir::saturating_multiply(count, bits_of(view.type)) / 8),
                       index_names(kernel, view), with_commas(kernel.target().shared_bytes_per_block),
                       kernel.target().name);
  }
  return {};
}

void check_overruns(const TileKernel& kernel, Diagnostics& errors) {
  const Tensorization& instruction = kernel.instruction();
  for (const LoopTree::Overrun& overrun : kernel.tree().overruns(kAxes, kernel.values)) {
    for (const LoopId id : {instruction.rows, instruction.columns, instruction.depth}) {
      if (!uses(overrun.avoided, kernel.values[id])) continue;
      const Loop& whole = kernel.loop(overrun.loop);
      const Loop& piece = kernel.loop(id);
      const bool is_fused = std::ranges::count(kernel.nest().fuses, overrun.loop, &Fuse::fused) > 0;
      errors.push_back(
          {kernel.span_of(piece.step),
           fmt::format(
               "{} is {} long and would end within one instruction, whose {} is {} long; split off {} {}",
               whole.name, to_string(whole.extent), piece.name, to_string(piece.extent), piece.name,
               is_fused ? "before the fuse, and fuse what is left" : "first, and cut what is left")});
      break;
    }
  }
}

void check_blocks(const TileKernel& kernel, Diagnostics& errors) {
  const Tensorization& instruction = kernel.instruction();
  LoopSet depth(kernel.nest().loops.size());
  depth[instruction.depth] = true;
  for (const int index : kernel.product_plan().tensors_in_scales()) {
    if (!varies_with(kernel, index, depth)) continue;
    const Tensor& scale = kernel.workload().tensors[index];
    errors.push_back(
        {kernel.span_of(instruction.step),
         fmt::format(
             "{} changes every {} of k, and would do so within one instruction along {}; split {} off k "
             "first, and tensorize that innermost piece",
             scale.name, scale.blocks[Axis::K], kernel.loop(instruction.depth).name, kernel.atom().depth())});
  }
}

}  // namespace

void check_buffers(const TileKernel& kernel) {
  Diagnostics errors;
  for (const View& view : kernel.views) {
    if (view.scope == Scope::Global) continue;
    std::string fault = fault_of(kernel, view);
    if (fault.empty()) continue;
    const int step =
        !view.is_cache() ? blame_accumulators(kernel, view) : std::max(view.cache.step, view.cache.at_step);
    errors.push_back({kernel.span_of(step), std::move(fault)});
  }
  if (kernel.tensorized()) check_overruns(kernel, errors);
  if (kernel.tensorized()) check_blocks(kernel, errors);
  if (!errors.empty()) throw Refusal(std::move(errors));
}

}  // namespace tilewright::lowering
