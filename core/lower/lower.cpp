#include "lower/lower.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ir/call.h"
#include "lower/passes.h"
#include "lower/print.h"

namespace tilewright {
namespace {

using namespace lowering;  // NOLINT(*-using-namespace)

struct Pass {
  const char* name;  ///< Null for one that leaves the kernel's text as it was.
  void (*run)(Lowering&);
};

constexpr std::array kTilePasses{
    Pass{nullptr, check_nest},
    Pass{nullptr, declare_arguments},
    Pass{"place buffers", place_buffers},
    Pass{nullptr, check_buffers},
    Pass{nullptr, repack_operands},
    // Before tiles are scheduled, which from here on need not know that a block loop reduces.
    Pass{"split across blocks", split_across_blocks},
    Pass{"map to threads", map_to_threads},
    Pass{"schedule tiles", schedule_tiles},
    Pass{nullptr, zigzag_loops},
    Pass{"unroll loops", unroll_loops},
    Pass{"infer layouts", infer_layouts},
    Pass{nullptr, form_rings},
    // After tiles are scheduled, so that rings run on across a persistent loop as across any other.
    Pass{"run copies ahead", run_ahead},
    Pass{"split roles", split_roles},
};

constexpr std::array kThreadPasses{
    // It tries the selection out, which is where the scratch and the output's tile are made.
    Pass{nullptr, limit_scratch},
    Pass{"select instructions", select_instructions},
    // Once all shared buffers are known.
    Pass{nullptr, plan_resources},
    Pass{"peel edges", peel_edges},
    Pass{"finish", finish_kernels},
};

ir::Program take_program(Lowering& state) {
  ir::Program program{state.schedule.workload, state.target, std::move(state.plan),
                      std::move(state.kernels_before)};
  if (state.tensorized()) program.atom = state.instruction().atom;
  program.main_kernel = static_cast<int>(program.kernels.size());
  program.kernels.push_back(std::move(state.kernel));
  program.kernels.insert(program.kernels.end(), state.kernels_after.begin(), state.kernels_after.end());
  return program;
}

Result<ir::Call> call_at_sample(const ir::Program& program) {
  const ir::Arguments sample = ir::sample_arguments(program.workload, program.workload.sample_sizes());
  return ir::plan_call(program, sample, [](int) { return 1; });
}

/// All that is known to be wrong, in the order of the text: what the passes objected to, what stopped them,
/// and which of the launcher's requirements so far the sample breaks.
Failure refusal_of(const Lowering& state, const Diagnostics& fatal) {
  Diagnostics errors = state.errors;
  const auto add = [&](const Diagnostics& more) {
    for (const Diagnostic& error : more) {
      const auto is_same = [&](const Diagnostic& old) {
        return old.span == error.span && old.message == error.message;
      };
      if (std::ranges::none_of(errors, is_same)) errors.push_back(error);
    }
  };
  add(fatal);
  if (!state.plan.requirements.empty()) {
    const Result<ir::Call> call = call_at_sample({state.schedule.workload, state.target, state.plan});
    if (!call && call.error().kind == FailureKind::Refused) add(call.error().diagnostics);
  }
  std::ranges::stable_sort(errors, {}, [](const Diagnostic& error) { return error.span.line; });
  return {FailureKind::Refused, std::move(errors)};
}

}  // namespace

Result<Lowered> lower(const Schedule& schedule, const Target& target) {
  Lowering state(schedule, target);
  Result<ir::Listing> nest = capture_failure([&] {
    for (const Pass& pass : kTilePasses) pass.run(state);
    ir::Listing tiles = print(state);
    for (const Pass& pass : kThreadPasses) pass.run(state);
    return tiles;
  });
  const bool stopped = !nest && nest.error().kind == FailureKind::Refused;
  // Past an objection, a pass may meet what no accepted schedule has; that is no bug.
  if (stopped || !state.errors.empty())
    return tl::unexpected(refusal_of(state, stopped ? nest.error().diagnostics : Diagnostics{}));
  if (!nest) return tl::unexpected(nest.error());
  Lowered lowered{take_program(state), *std::move(nest), std::move(state.warnings)};
  if (schedule.target != nullptr && schedule.target->name != target.name) {
    lowered.warnings.push_back({{},
                                fmt::format("the schedule is meant for {}, but is compiled for {}",
                                            schedule.target->name, target.name),
                                Severity::Warning});
  }
  return call_at_sample(lowered.program).map([&](const ir::Call&) { return std::move(lowered); });
}

ir::Listing print_nest(const Schedule& schedule) {
  Lowering state(schedule, default_target());
  declare_arguments(state);
  place_buffers(state);
  return print(state);
}

std::vector<PassListing> trace_passes(const Schedule& schedule, const Target& target) {
  std::vector<PassListing> trace;
  Lowering state(schedule, target);
  const auto run = [&](const Pass& pass) {
    pass.run(state);
    if (!state.errors.empty()) throw Refusal(state.errors);
    if (pass.name != nullptr) trace.push_back({pass.name, print(state)});
  };
  // A refusal ends the trace; lower() is what reports it.
  capture_failure([&] {
    std::ranges::for_each(kTilePasses, run);
    std::ranges::for_each(kThreadPasses, run);
    return true;
  });
  return trace;
}

}  // namespace tilewright
