#include "lower/lower.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "ir/call.h"
#include "lower/passes.h"
#include "tile/print.h"
#include "tile/verify.h"

namespace tilewright {
namespace {

using namespace lowering;  // NOLINT(*-using-namespace)

/// Shown the kernel after each pass that changes its text. `body` is null until the roles are split.
using Observer = std::function<void(const char* pass, const TileKernel& kernel, const Body* body)>;

TileKernel placed(const Context& context, ir::Plan& plan) {
  return convert_operands(place_buffers(declare_arguments(context, plan)));
}

/// The passes, in order. The plan and the report outlive a refusal, which tells all that they hold.
Lowered run_passes(const Context& context, const std::optional<TraceOptions>& tracing, ir::Plan& plan,
                   Report& report, const Observer& after) {
  const auto seen = [&](const char* pass, TileKernel kernel) {
    verify(kernel);
    if (after) after(pass, kernel, nullptr);
    return kernel;
  };
  check_nest(context, report);
  TileKernel kernel = seen("place buffers", placed(context, plan));
  check_buffers(kernel);
  WithSideKernels repacked = repack_operands(std::move(kernel), plan);
  // Before tiles are scheduled, which then need not know that a block loop reduces.
  WithSideKernels split = split_across_blocks(std::move(repacked.kernel), plan);
  kernel = seen("split across blocks", std::move(split.kernel));
  kernel = seen("map to threads", map_to_threads(std::move(kernel)));
  Scheduled scheduled = schedule_tiles(std::move(kernel), plan);
  kernel = zigzag_loops(seen("schedule tiles", std::move(scheduled.kernel)));
  if (may_promote(kernel)) kernel = seen("promote accumulators", promote_accumulators(std::move(kernel)));
  kernel = seen("unroll loops", unroll_loops(std::move(kernel)));
  kernel = seen("infer layouts", join_products(infer_layouts(std::move(kernel), plan, report)));
  // After tiles are scheduled, so that pipelines run on across a persistent loop as across any other.
  kernel = seen("run copies ahead", pipeline_copies(form_pipelines(std::move(kernel))));
  kernel = lay_out_output(plan_reductions(std::move(kernel), report), plan, report);
  kernel = place_barriers(allocate_shared(kernel));

  Lowered lowered{{context.workload(), context.target()}};
  ir::Program& program = lowered.program;
  program.kernels = std::move(repacked.side_kernels);
  program.main_kernel = static_cast<int>(program.kernels.size());
  program.kernels.push_back(std::move(scheduled.launch));
  program.kernels.insert(program.kernels.end(), split.side_kernels.begin(), split.side_kernels.end());
  program.atom = kernel.product().atom;
  program.promotion_depth = promotion_depth(kernel);
  if (tracing) {
    Traced traced =
        trace_kernels(std::move(kernel), std::move(program.kernels), program.main_kernel, *tracing, plan);
    kernel = std::move(traced.kernel);
    program.kernels = std::move(traced.kernels);
    program.trace = std::move(traced.layout);
  }

  const auto seen_body = [&](const char* pass, Body body) {
    if (after) after(pass, kernel, &body);
    return body;
  };
  Body body = seen_body("split roles", split_roles(kernel));
  lowered.nest = print(kernel, body);
  body = seen_body("select instructions", select_instructions(kernel, body));
  // This late, so that a kernel which does not fit can still be seen.
  ir::Kernel& main = program.kernels[program.main_kernel];
  main = plan_resources(kernel, std::move(main), report);
  main.body = seen_body("peel edges", peel_edges(kernel.threads, body));
  for (ir::Kernel& each : program.kernels) each = finish_kernel(context, std::move(each), plan);
  seen_body("finish", main.body);
  program.plan = plan;
  return lowered;
}

Result<ir::Call> call_at_sample(const ir::Program& program) {
  const ir::Arguments sample = ir::sample_arguments(program.workload, program.workload.sample_sizes());
  return ir::plan_call(program, sample, [](int) { return 1; });
}

/// All that is known to be wrong, in the order of the text: what the passes reported, what stopped them, and
/// which of the launcher's requirements so far the sample breaks.
Failure refusal_of(const Context& context, const ir::Plan& plan, Diagnostics errors,
                   const Diagnostics& fatal) {
  const auto add = [&](const Diagnostics& more) {
    for (const Diagnostic& error : more) {
      const auto is_same = [&](const Diagnostic& old) {
        return old.span == error.span && old.message == error.message;
      };
      if (std::ranges::none_of(errors, is_same)) errors.push_back(error);
    }
  };
  add(fatal);
  if (!plan.requirements.empty()) {
    const Result<ir::Call> call = call_at_sample({context.workload(), context.target(), plan});
    if (!call && call.error().kind == FailureKind::Refused) add(call.error().diagnostics);
  }
  std::ranges::stable_sort(errors, {}, [](const Diagnostic& error) { return error.span.line; });
  return {FailureKind::Refused, std::move(errors)};
}

}  // namespace

Result<Lowered> lower(const Schedule& schedule, const Target& target,
                      const std::optional<TraceOptions>& tracing) {
  const Context context(schedule, target);
  ir::Plan plan;
  Report report;
  Result<Lowered> lowered = capture_failure([&] { return run_passes(context, tracing, plan, report, {}); });
  const bool stopped = !lowered && lowered.error().kind == FailureKind::Refused;
  // Past a reported error, a pass may meet what no accepted schedule has; that is no bug.
  if (stopped || !report.errors.empty()) {
    return tl::unexpected(
        refusal_of(context, plan, report.errors, stopped ? lowered.error().diagnostics : Diagnostics{}));
  }
  if (!lowered) return lowered;
  if (schedule.target != nullptr && schedule.target->name != target.name) {
    report.warn({}, fmt::format("the schedule is meant for {}, but is compiled for {}", schedule.target->name,
                                target.name));
  }
  lowered->warnings = std::move(report.warnings);
  return call_at_sample(lowered->program).map([&](const ir::Call&) { return *std::move(lowered); });
}

ir::Listing print_nest(const Schedule& schedule) {
  ir::Plan plan;
  return print(placed({schedule, default_target()}, plan));
}

std::vector<PassListing> trace_passes(const Schedule& schedule, const Target& target) {
  std::vector<PassListing> trace;
  ir::Plan plan;
  Report report;
  const auto record = [&](const char* pass, const TileKernel& kernel, const Body* body) {
    if (!report.errors.empty()) throw Refusal(report.errors);
    trace.push_back({pass, body != nullptr ? print(kernel, *body) : print(kernel)});
  };
  // A refusal ends the trace; lower() is what reports it.
  capture_failure([&] { return run_passes({schedule, target}, {}, plan, report, record); });
  return trace;
}

}  // namespace tilewright
