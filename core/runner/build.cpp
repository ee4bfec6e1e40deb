#include "runner/build.h"

#include <fmt/core.h>

#include <algorithm>

#include "cuda/emit.h"
#include "lower/lower.h"
#include "schedule/way_out.h"
#include "support/interruption.h"

namespace tilewright {
namespace {

std::string name_card(const gpu::Card& card) {
  return fmt::format("{} (sm_{}{})", card.name, card.major, card.minor);
}

/// Registers are handed out in these units to each warp.
constexpr int kRegisterGrain = 256;

std::int64_t estimate_residency(const ir::Kernel& kernel, int registers, const Target& target,
                                int multiprocessors) {
  const int warps = (kernel.threads() + kWarpSize - 1) / kWarpSize;
  const int warp_registers =
      ((std::max(registers, 1) * kWarpSize) + kRegisterGrain - 1) / kRegisterGrain * kRegisterGrain;
  const auto blocks = std::min<std::int64_t>(
      {target.blocks_per_sm, target.threads_per_sm / (warps * kWarpSize),
       kRegistersPerSm / (warps * warp_registers),
       target.shared_bytes_per_sm / (kernel.shared_bytes + kReservedSharedBytesPerBlock)});
  return blocks * multiprocessors / kernel.cluster;
}

Result<Build> lower_for_card(const Request& request, const gpu::Card* card,
                             std::optional<TraceOptions> tracing) {
  const Result<const Target*> target = choose_target(request, card);
  if (!target) return tl::unexpected(target.error());
  Overrides overrides = request.overrides;
  if (overrides.sm_count == 0) overrides.sm_count = gpu::spec_for(**target, card).sm_count;
  Result<Schedule> schedule = read_or_suggest(request.text, overrides);
  if (!schedule) return tl::unexpected(schedule.error());
  if (tracing) tracing->sm_count = card != nullptr ? card->multiprocessors : overrides.sm_count;
  Result<Lowered> lowered = lower(*schedule, **target, tracing);
  if (!lowered) {
    Failure failure = lowered.error();
    const Target& usual = default_target();
    if (failure.kind == FailureKind::Refused && card != nullptr && request.arch.empty() &&
        *target != &usual && lower(*schedule, usual)) {
      failure.kind = FailureKind::Missing;
      failure.diagnostics.front().message =
          fmt::format("this schedule suits {}, but not this GPU, the {}: {}", usual.name, name_card(*card),
                      failure.message());
    }
    return tl::unexpected(failure);
  }
  Build build{std::move(lowered->program), std::move(schedule->knobs), std::move(schedule->steps),
              std::move(schedule->warnings), overrides.sm_count};
  for (Diagnostic& warning : lowered->warnings) {
    if (std::ranges::count(build.warnings, warning.message, &Diagnostic::message) == 0)
      build.warnings.push_back(std::move(warning));
  }
  return build;
}

}  // namespace

Result<const Target*> choose_target(const Request& request, const gpu::Card* card) {
  if (request.arch.empty())
    return card != nullptr && !card->arch.empty() ? find_target(card->arch) : &default_target();
  if (const Target* target = find_target(request.arch)) return target;
  std::string names;
  for (const Target& target : all_targets())
    names += fmt::format("{}{}", names.empty() ? "" : ", ", target.name);
  return fail(FailureKind::Refused,
              fmt::format("there is no architecture '{}'; use one of {}", request.arch, names));
}

Result<void> require_support(const gpu::Card& card, const Target& target) {
  const Target* own = find_target(card.arch);
  if (own == nullptr) {
    return fail(FailureKind::Missing,
                fmt::format("Tilewright makes no code for this GPU, the {}; it knows {} to {}",
                            name_card(card), all_targets().front().name, all_targets().back().name));
  }
  if ((target.has_wgmma && !own->has_wgmma) || (target.has_tma && !own->has_tma) ||
      (target.has_multicast && !own->has_multicast)) {
    return fail(FailureKind::Missing,
                fmt::format("code for {} cannot run on this GPU, the {}", target.name, name_card(card)));
  }
  return {};
}

Result<Build> lower_request(const Request& request, const gpu::Card* card, const std::stop_token& stop,
                            const std::optional<TraceOptions>& tracing) {
  Result<Build> build = fail(FailureKind::Cancelled, "cancelled");
  run_until(stop, [&] { build = lower_for_card(request, card, tracing); });
  return build;
}

std::string own_architecture(const gpu::Card& card) {
  const int sm = (card.major * 10) + card.minor;
  return find_target(card.arch)->sm == sm ? card.arch : fmt::format("sm_{}", sm);
}

Result<void> compile_build(Build& build, std::string arch, CompilerPool& compilers, double seconds,
                           const std::stop_token& stop) {
  build.arch = std::move(arch);
  return capture_failure([&] { return emit_cuda(build.program).listing.text; })
      .and_then([&](std::string&& source) {
        return compilers.compile({std::move(source), build.arch, {}}, seconds, stop);
      })
      .map([&](gpu::Binary&& binary) {
        build.binary = std::move(binary);
        for (const ir::Kernel& kernel : build.program.kernels) build.symbols.push_back(kernel_symbol(kernel));
        for (Diagnostic& warning : gpu::warnings_in(build.binary.log, build.symbols))
          build.warnings.push_back(std::move(warning));
      });
}

Result<CompileReport> report_on(const Build& build, const CompileOptions& options,
                                const std::stop_token& stop) {
  const ir::Program& program = build.program;
  CompileReport report{build.arch, {}, program.main_kernel, build.warnings, build.binary.log};
  for (const gpu::KernelShape& shape : gpu::shapes_of(program, build.symbols)) {
    const gpu::Resources used = gpu::resources_in(build.binary.log, shape.symbol);
    report.kernels.push_back({shape.symbol,
                              used.registers,
                              used.spill_bytes,
                              used.stack_bytes,
                              shape.shared_bytes,
                              {},
                              shape.block,
                              shape.cluster});
  }
  const Result<gpu::Script> script = gpu::write_script(program, [&](int kernel) {
    return estimate_residency(program.kernels[kernel], report.kernels[kernel].registers, program.target,
                              build.sm_count);
  });
  if (!script) return tl::unexpected(script.error());
  for (const gpu::ScriptedLaunch& launch : script->launches) {
    std::array<std::int64_t, 3>& grid = report.kernels[launch.kernel].grid;
    grid = std::max(grid, launch.grid);
  }

  if (options.ptx) report.ptx = gpu::annotate_ptx(build.binary.ptx);
  if (options.cubin) report.cubin = build.binary.cubin;
  if (options.sass) {
    const Result<Assembly> sass = gpu::disassemble(build.binary.cubin, stop);
    report.sass = sass.value_or(Assembly{});
    if (!sass) report.why_no_sass = sass.error().message();
  }
  return report;
}

Result<trace::Trace> trace_of(const Build& build, const Request& request, const gpu::Card& card,
                              std::span<const std::uint32_t> words) {
  Overrides overrides = request.overrides;
  overrides.sm_count = build.sm_count;
  return write_overrides(request.text, overrides).and_then([&](std::string&& text) {
    return capture_failure([&] {
      trace::Trace trace = trace::decode(build.program.trace.value(), words);
      trace.provenance = {.schedule = std::move(text),
                          .device = card.name,
                          .arch = std::string(build.program.target.name),
                          .sizes = build.program.workload.sample_sizes(),
                          .sm_count = card.multiprocessors};
      return trace;
    });
  });
}

}  // namespace tilewright
