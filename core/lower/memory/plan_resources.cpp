#include <fmt/core.h>

#include <algorithm>

#include "lower/memory/budget.h"
#include "lower/passes.h"

namespace tilewright::lowering {
namespace {

/// What a thread needs beside its accumulators, or ptxas cannot assemble a wgmma.
constexpr int kFewestSpareRegisters = 26;

/// Without which an asynchronous instruction cannot be assembled, since nothing of it can spill; else 0.
int fewest_registers(const TileKernel& kernel) {
  if (!kernel.multiplies_asynchronously()) return 0;
  const View& rows = kernel.operand(kernel.row_operand());
  return (kernel.accumulators().fragment * (kernel.product().is_joined ? 2 : 1)) + kFewestSpareRegisters +
         (rows.fragment * bytes_of(rows.type) / 4 * (rows.low != kNoView ? 2 : 1));
}

std::string limit_text(const Context& context) {
  const std::string limit = with_commas(shared_limit(context));
  if (blocks_wanted(context) == 1) return fmt::format("the {} B of {}", limit, context.target().name);
  return fmt::format("the {} B that each of {} blocks has on {}", limit, blocks_wanted(context),
                     context.target().name);
}

/// The largest of the buffers that `counts`, or null.
template <typename Predicate>
const SharedBuffer* largest_of(const std::vector<SharedBuffer>& buffers, const Predicate& counts) {
  const SharedBuffer* largest = nullptr;
  for (const SharedBuffer& shared : buffers) {
    if (counts(shared) && (largest == nullptr || shared.bytes() > largest->bytes())) largest = &shared;
  }
  return largest;
}

/// Whether the kernel would fit if the caches that are staged like `pipeline` had that many stages.
bool fits_with(const TileKernel& kernel, const CopyPipeline& pipeline, int stages) {
  std::vector<SharedBuffer> buffers = shared_buffers(kernel);
  for (SharedBuffer& shared : buffers) {
    const auto view = std::ranges::find(kernel.views, shared.buffer, &View::buffer);
    if (view == kernel.views.end() || view->depth != pipeline.depth || view->stages != pipeline.stages)
      continue;
    ir::BufferNode smaller = *shared.buffer;
    smaller.count = smaller.count / pipeline.stages * stages;
    shared.buffer = make_buffer(std::move(smaller));
  }
  return lay_out_shared(std::move(buffers), phases_overlap(kernel)).bytes <= shared_limit(kernel);
}

/// A schedule that was written for one product usually has too many accumulators for two, whatever its
/// stages.
std::string for_two_products(const TileKernel& kernel) {
  const Workload& workload = kernel.workload();
  if (!workload.second_product) return "";
  const int operand = workload.role_of(workload.twin());
  return fmt::format("halve the tile along {}, since {} is staged with {}, or ",
                     operand == kTensorA ? "m" : "n", workload.tensors[workload.twin()].name,
                     workload.tensors[operand].name);
}

[[noreturn]] void refuse_shared_memory(const TileKernel& kernel, std::int64_t total, const Report& report) {
  const std::vector<SharedBuffer> buffers = shared_buffers(kernel);
  const SharedBuffer* largest = largest_of(buffers, [](const SharedBuffer&) { return true; });
  const Phase fullest = largest->phase == Phase::EpilogueInputs ? Phase::Caches : largest->phase;
  std::string parts;
  std::int64_t tiles = 0;
  for (const SharedBuffer& shared : buffers) {
    const bool is_overlaid =
        phases_overlap(kernel) && shared.phase != fullest && shared.phase != Phase::EpilogueInputs;
    if (shared.phase == Phase::Always || is_overlaid) continue;
    parts +=
        fmt::format("{}{} {}", parts.empty() ? "" : ", ", shared.buffer->name, with_commas(shared.bytes()));
    tiles += shared.bytes();
  }
  // Barriers and alignment are worth a mention only where they tip the balance.
  if (tiles <= shared_limit(kernel)) {
    parts += fmt::format(", barriers and alignment {}", with_commas(total - tiles));
    tiles = total;
  }
  const std::string need =
      fmt::format("{} B of shared memory ({}), over {}", with_commas(tiles), parts, limit_text(kernel));

  for (const CopyPipeline& pipeline : kernel.pipelines) {
    const Pipeline* asked = kernel.pipeline_at(kernel.views[pipeline.views.front()].cache.at);
    for (int stages = pipeline.stages - 1; stages > 0 && asked != nullptr; --stages) {
      if (!fits_with(kernel, pipeline, stages)) continue;
      throw Refusal({{kernel.span_of(asked->step),
                      fmt::format("{} stages need {}; {}try {}", pipeline.stages, need,
                                  for_two_products(kernel), stages),
                      Severity::Error,
                      {{fmt::format("Use {} stages", stages), asked->stages_span, std::to_string(stages)}}}});
    }
  }
  if (largest->is_scratch()) {
    // The scratch has a place for each thread, and too many have been reported already.
    if (kernel.threads.in_block() > kMaxThreadsPerBlock) throw Refusal(report.errors);
    largest = largest_of(buffers, [&](const SharedBuffer& shared) {
      return !phases_overlap(kernel) && !shared.is_scratch() && shared.phase != Phase::Always;
    });
  }
  if (largest == nullptr)
    kernel.refuse(kernel.nest().occupancy.step, fmt::format("a block needs {}; ask for fewer blocks", need));
  if (largest->phase == Phase::EpilogueInputs) {
    kernel.refuse(kernel.nest().cache_epilogue_step,
                  fmt::format("a block needs {}; make the tile smaller, or drop this step", need));
  }
  const bool is_output = largest->phase == Phase::Output;
  kernel.refuse(
      largest->origin.steps.empty() ? -1
                                    : (is_output ? kernel.store().how.step : largest->origin.steps.front()),
      fmt::format("a block needs {}; {}", need,
                  is_output ? "send fewer columns at a time with chunk=N, or use cache_write(C, local)"
                            : fmt::format("make the tile smaller, or place {} at an inner loop",
                                          largest->buffer->name)));
}

/// The most blocks that threads, registers and shared memory all leave room for, or 1.
std::int64_t most_blocks(const TileKernel& kernel, std::int64_t shared_bytes) {
  const Target& target = kernel.target();
  auto blocks = std::min<std::int64_t>(
      {target.threads_per_sm / round_up(kernel.threads.in_block(), kWarpSize), target.blocks_per_sm,
       target.shared_bytes_per_sm / (shared_bytes + kReservedSharedBytesPerBlock)});
  while (blocks > 1 && register_cap(kernel.threads, blocks) < fewest_registers(kernel)) --blocks;
  return std::max<std::int64_t>(blocks, 1);
}

void check_occupancy(const TileKernel& kernel, std::int64_t shared_bytes) {
  const Target& target = kernel.target();
  const std::int64_t threads = round_up(kernel.threads.in_block(), kWarpSize);
  const std::int64_t blocks = blocks_wanted(kernel);
  if (blocks == 1 || blocks <= std::min<std::int64_t>(target.threads_per_sm / threads, target.blocks_per_sm))
    return;
  kernel.refuse(
      kernel.nest().occupancy.step,
      fmt::format("an SM of {} holds {} threads in at most {} blocks, so not {} blocks of {}; try {}",
                  target.name, target.threads_per_sm, target.blocks_per_sm, blocks, threads,
                  most_blocks(kernel, shared_bytes)));
}

void check_registers(const TileKernel& kernel, std::int64_t shared_bytes, Report& report) {
  const Threads& threads = kernel.threads;
  const int fewest = fewest_registers(kernel);
  const int cap = register_cap(threads, blocks_wanted(kernel));
  // Too many threads have been reported already.
  if (fewest <= cap || threads.in_block() > kMaxThreadsPerBlock) return;
  const bool is_crowded = blocks_wanted(kernel) > 1 && fewest <= register_cap(threads, 1);
  const Loop& columns = kernel.loop(kernel.instruction().columns);
  report.error(kernel.span_of(is_crowded ? kernel.nest().occupancy.step : kernel.instruction().step),
               fmt::format("a {} {} wide needs {} registers a thread, and {} threads on an SM have {} each; "
                           "make {} narrower, or {}",
                           kernel.atom().name, to_string(columns.extent), fewest,
                           threads.in_block() * blocks_wanted(kernel), cap, columns.name,
                           is_crowded ? fmt::format("try occupancy({})", most_blocks(kernel, shared_bytes))
                                      : "use fewer threads"));
}

}  // namespace

ir::Kernel plan_resources(const TileKernel& kernel, ir::Kernel launch, Report& report) {
  SharedLayout shared = lay_out_shared(kernel);
  check_occupancy(kernel, shared.bytes);
  check_registers(kernel, shared.bytes, report);
  if (shared.bytes > shared_limit(kernel)) refuse_shared_memory(kernel, shared.bytes, report);
  launch.shared = std::move(shared.placements);
  launch.shared_bytes = shared.bytes;
  // Without a second bound ptxas saves registers for an occupancy that large tiles do not want.
  const bool is_large = kernel.tensorized() || accumulator_registers(kernel) >= 32;
  if (kernel.nest().occupancy.step >= 0 || is_large)
    launch.blocks_per_sm = static_cast<int>(blocks_wanted(kernel));
  return launch;
}

}  // namespace tilewright::lowering
