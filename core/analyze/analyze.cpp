#include "analyze/analyze.h"

#include <algorithm>
#include <cmath>

#include "analyze/cost_model.h"
#include "analyze/l2_reuse.h"
#include "analyze/rates.h"
#include "analyze/sampler.h"
#include "ir/operands.h"

namespace tilewright::analyze {
namespace {

constexpr int kRegistersForIndices = 24;
constexpr int kFewestRegistersForIndices = 8;  // The compiler makes do with these before it spills.
constexpr int kMostRegistersForOperands = 40;
/// A smaller part of the workspace is taken to stay in L2 from one kernel to the next.
constexpr double kScratchKeptInL2 = 24 << 20;

std::int64_t blocks_of(const ir::Launch& launch) { return launch.grid[0] * launch.grid[1] * launch.grid[2]; }

/// Sets the registers, and the occupancy that follows.
void estimate_registers(const ir::Program& program, const simulate::Code& code, int loaded_words,
                        const Options& options, KernelFigures& figures) {
  const ir::Kernel& kernel = program.kernels[figures.kernel];
  const int warps_a_scheduler =
      ((((kernel.threads() + kWarpSize - 1) / kWarpSize) * std::max(kernel.blocks_per_sm, 1)) + 3) / 4;
  const int allowed =
      std::min(kRegistersPerSm / 4 / kWarpSize / warps_a_scheduler / 8 * 8, kMaxRegistersPerThread);
  int grown = 0;
  for (const simulate::Instruction& instruction : code.instructions) {
    const auto* sync =
        instruction.opcode == simulate::Opcode::Sync ? instruction.stmt->as<ir::Sync>() : nullptr;
    if (sync != nullptr && sync->kind == ir::Sync::Kind::GrowRegisters) grown = sync->count;
  }
  const auto held = static_cast<int>(code.local_bytes / 4);
  const int needed = held + kRegistersForIndices;
  figures.registers =
      grown > 0 ? allowed : std::min(needed + std::min(loaded_words, kMostRegistersForOperands), allowed);
  if (options.registers > 0 && figures.kernel == program.main_kernel) figures.registers = options.registers;
  figures.wanted_registers =
      held + kFewestRegistersForIndices > std::max(allowed, grown) ? needed : figures.registers;
  figures.occupancy = occupancy_of(program.target, kernel.threads(), figures.registers, kernel.shared_bytes);
}

/// The tensor-core instruction that a kernel multiplies with, or null.
const MmaAtom* atom_in(const simulate::Code& code) {
  for (const simulate::Instruction& instruction : code.instructions) {
    if (instruction.opcode == simulate::Opcode::Mma) return instruction.as<ir::Mma>().atom;
    if (instruction.opcode == simulate::Opcode::Wgmma) return instruction.as<ir::Wgmma>().atom;
  }
  return nullptr;
}

void count_waves(KernelFigures& figures) {
  const auto tiles = static_cast<double>(figures.tiles);
  figures.waves = tiles / (figures.sm_count * std::max(figures.occupancy.blocks, 1));
  figures.last_wave_idle = std::ceil(figures.waves) - figures.waves;
  const double each = tiles / figures.sm_count;
  figures.imbalance = 1 - (each / std::ceil(each));
}

/// Of the buffers that the kernel may have to go to DRAM for.
BufferUses buffer_uses(const ir::Program& program, const GroupContents& groups, const ir::Call& call,
                       int kernel, const std::vector<Access>& accesses) {
  BufferUses uses;
  const auto add = [&](const ir::Buffer& buffer, double size) {
    for (const Access& access : accesses) {
      if (access.kernel != kernel || access.scope != ir::Scope::Global || access.buffer != buffer->name)
        continue;
      BufferUse& use = uses[buffer.get()];
      use.size = size;
      use.fetched += access.fetched;
      (access.writes ? use.is_written : use.is_read) = true;
    }
  };
  for (std::size_t i = 0; i < program.plan.tensors.size(); ++i) {
    const Tensor& tensor = program.workload.tensors[i];
    double bytes = bits_of(tensor.type) / 8.0;
    for (const Axis axis : tensor.axes) bytes *= static_cast<double>(groups.touched(tensor, axis));
    add(program.plan.tensors[i].buffer, bytes);
  }
  for (const ir::Scratch& scratch : program.plan.scratch) {
    // Stream-K's has room for more blocks than there are.
    double moved = 0;
    for (const Access& access : accesses) moved += access.buffer == scratch.buffer->name ? access.bytes : 0;
    const double bytes = std::min(static_cast<double>(ir::evaluate(scratch.bytes, call.bindings)), moved);
    if (bytes > kScratchKeptInL2) add(scratch.buffer, bytes);
  }
  return uses;
}

double least_dram_bytes(const BufferUses& uses) {
  double total = 0;
  for (const auto& [buffer, use] : uses)
    total += (use.is_read ? use.size : 0) + (use.is_written ? use.size : 0);
  return total;
}

Analysis analyze_call(const ir::Program& program, const ir::Arguments& arguments, const Options& options) {
  Analysis analysis{.card = options.card.value_or(typical_card(program.target))};
  std::vector<simulate::Code> codes;
  std::vector<KernelFigures> kernels;
  for (const ir::Kernel& kernel : program.kernels) {
    codes.push_back(simulate::compile(kernel));
    kernels.push_back({.kernel = static_cast<int>(kernels.size()),
                       .name = kernel.suffix,
                       .threads = kernel.threads(),
                       .shared_bytes = kernel.shared_bytes,
                       .sm_count = fillable_sms(analysis.card, kernel.cluster)});
    estimate_registers(program, codes.back(), kMostRegistersForOperands / 2, options, kernels.back());
  }
  Result<ir::Call> call = ir::plan_call(program, arguments, [&](int kernel) {
    return kernels[kernel].sm_count * std::max(kernels[kernel].occupancy.blocks, 1) /
           program.kernels[kernel].cluster;
  });
  if (!call) throw Refusal(call.error().diagnostics);

  const GroupContents groups(program, arguments);
  groups.settle(*call);
  analysis.flops = 2 * program.workload.products() * program.workload.multiplications(arguments.sizes);
  const MmaAtom* const atom = atom_in(codes.at(program.main_kernel));
  analysis.tensor_cores = atom != nullptr;
  // A split operand takes three instructions for each product.
  const double passes = atom != nullptr && plan_product(program.workload).type() == DataType::TF32X3 ? 3 : 1;
  analysis.peak_flops =
      2 / passes *
      analysis.card.per_second(atom != nullptr ? tensor_core_rate(analysis.card, atom->operands[0])
                                               : analysis.card.rates.f32);

  for (const ir::Launch& launch : call->launches) kernels[launch.kernel].blocks += blocks_of(launch);
  for (KernelFigures& figures : kernels) {
    // The first slice of a grid stands for the rest.
    const auto launch = std::ranges::find(call->launches, figures.kernel, &ir::Launch::kernel);
    if (launch == call->launches.end()) continue;
    const simulate::Code& code = codes[figures.kernel];
    const double slices = static_cast<double>(figures.blocks) / static_cast<double>(blocks_of(*launch));
    const ir::Kernel& kernel = program.kernels[figures.kernel];
    figures.tiles = kernel.walked_tiles.defined()
                        ? ir::evaluate(kernel.walked_tiles, call->bindings) * kernel.cluster
                        : figures.blocks;
    const SampledWork found = sample_kernel(program, analysis.card, *call, *launch, code, options.quick,
                                            slices, figures.tiles, groups, analysis.accesses);
    if (!kernel.resident_clusters.defined()) {
      estimate_registers(program, code, found.busiest_block.loaded_words, options, figures);
    }
    count_waves(figures);
    figures.instructions = found.total.instructions;
    figures.products =
        analysis.tensor_cores ? found.total.tensor_products / passes : found.total.f32_products;
    const BufferUses uses = buffer_uses(program, groups, *call, figures.kernel, analysis.accesses);
    figures.refetched = refetched_bytes(program, analysis.card, *launch, code, groups, uses, figures);
    const KernelWork work{.sampled = found,
                          .dram_bytes = least_dram_bytes(uses),
                          .cluster = kernel.cluster,
                          .is_persistent = kernel.walked_tiles.defined(),
                          .overlaps_predecessor = kernel.overlaps_predecessor,
                          .is_first_product = figures.kernel == 0 && program.main_kernel == 0};
    estimate_time(analysis.card, work, figures);
    if (options.work != nullptr) options.work->push_back(work);

    analysis.traffic.dram += work.dram_bytes;
    analysis.traffic.l2 += found.total.l2_bytes();
    analysis.estimated_us += figures.estimated_us;
    if (figures.kernel == program.main_kernel) {
      analysis.main = static_cast<int>(analysis.kernels.size());
      if (figures.products > 0)
        analysis.padding_waste = std::max(0.0, 1 - (analysis.flops / 2 / figures.products));
    }
    analysis.kernels.push_back(figures);
  }
  for (const Access& access : analysis.accesses) {
    if (access.scope == ir::Scope::Shared) {
      analysis.traffic.shared += access.bytes;
    } else if (access.method != AccessMethod::Tma) {
      analysis.traffic.l1 += access.transactions * kSectorBytes;
    }
  }
  return analysis;
}

}  // namespace

std::string_view name_of(AccessMethod method) {
  constexpr std::array<std::string_view, 5> kNames{"plain", "cp.async", "matrix", "tma", "wgmma"};
  return kNames[static_cast<int>(method)];
}

std::string_view name_of(Bound bound) {
  constexpr std::array<std::string_view, 8> kNames{
      "instruction issue", "tensor cores", "L1 and shared memory", "L2", "memory requests", "DRAM",
      "latency",           "the launch"};
  return kNames[static_cast<int>(bound)];
}

Result<Analysis> analyze(const ir::Program& program, const ir::Arguments& arguments, const Options& options) {
  return capture_failure([&] { return analyze_call(program, arguments, options); });
}

Result<Analysis> analyze(const ir::Program& program, const Options& options) {
  return analyze(program, ir::sample_arguments(program.workload, program.workload.sample_sizes()), options);
}

}  // namespace tilewright::analyze
