#include "runner/service.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/bounds.h"
#include "simulate/simulate.h"
#include "support/cores.h"
#include "trace/clocks.h"

namespace tilewright {
namespace {

Result<gpu::Card> find_gpu(int index) {
  return gpu::find_cards().and_then([&](const std::vector<gpu::Card>& cards) -> Result<gpu::Card> {
    if (index >= 0 && index < std::ssize(cards)) return cards[index];
    return fail(FailureKind::Missing,
                fmt::format("there is no GPU {}: this machine has {}", index, cards.size()));
  });
}

void report_stage(const Control& control, const char* stage) {
  if (control.progress) control.progress(stage);
}

std::string describe(const check::Fault& fault, const Build& build) {
  if (fault.kind == check::FaultKind::WrongResult || fault.kind == check::FaultKind::Inconclusive)
    return fault.message;
  std::string text = fmt::format("{}: {}", name_of(fault.kind), fault.message);
  if (!fault.origin.steps.empty() && fault.origin.steps.front() < std::ssize(build.steps)) {
    const AppliedStep& step = build.steps[fault.origin.steps.front()];
    text += fmt::format(" (from `{}`, line {})", step.text, step.span.line);
  }
  return text;
}

/// A fault or a hang is a verdict on the kernel, not a failure to reach one.
Result<CheckOutcome> outcome_of(const Result<check::CheckReport>& report, const Build& build,
                                const CheckSettings& settings, std::string ran_on, std::string device) {
  if (!report && report.error().kind != FailureKind::Wrong) return tl::unexpected(report.error());
  const Workload& workload = build.program.workload;
  CheckOutcome outcome{report && report->ok(),  std::move(ran_on),
                       std::move(device),       std::string(build.program.target.name),
                       workload.sample_sizes(), settings.seed};
  outcome.bound = check::stored_error_bound(workload, outcome.sizes[Axis::K], build.program.promotion_depth);
  outcome.warnings = build.warnings;
  if (!report) {
    outcome.failure = report.error().message();
    return outcome;
  }
  outcome.relative_error = report->relative_error;
  outcome.compared = report->compared;
  outcome.elements = report->elements;
  outcome.inconclusive = report->is_inconclusive();
  for (const std::string& warning : report->warnings)
    outcome.warnings.push_back({{}, warning, Severity::Warning});
  if (report->fault) outcome.failure = describe(*report->fault, build);
  if (!report->coverage.empty()) outcome.notes.push_back(report->coverage);
  return outcome;
}

struct CheckedScript {
  gpu::Script script;
  CheckOutcome outcome;
};

/// Leaves the kernels loaded. The caller has the card to itself.
Result<CheckedScript> check_on_card(CardProcess& process, const gpu::Card& card, const Build& build,
                                    const Request& request, const CheckSettings& settings,
                                    const Control& control) {
  report_stage(control, "checking");
  const auto residency =
      process.load({build.binary.cubin, gpu::shapes_of(build.program, build.symbols)}, control.stop);
  if (!residency) return tl::unexpected(residency.error());
  Result<gpu::Script> script =
      gpu::write_script(build.program, [&](int kernel) { return (*residency)[kernel]; });
  if (!script) return tl::unexpected(script.error());
  if (request.timeout_seconds > 0) script->timeout_seconds = request.timeout_seconds;
  return outcome_of(process.check({*script, settings}, control.stop), build, settings, "gpu", card.name)
      .map([&](CheckOutcome&& outcome) { return CheckedScript{std::move(*script), std::move(outcome)}; });
}

Measurement begin_measurement(const Build& build, const CheckOutcome& outcome) {
  const ir::Program& program = build.program;
  Measurement measurement{outcome.sizes,
                          std::string(name_of(program.workload.input_type())),
                          program.workload.layout(),
                          {},
                          outcome.device,
                          outcome.ok,
                          outcome.failure,
                          outcome.relative_error};
  measurement.products = program.workload.products();
  for (const Knob& knob : build.knobs) measurement.knobs[knob.name] = knob.value;
  const gpu::Resources used = gpu::resources_in(build.binary.log, build.symbols[program.main_kernel]);
  measurement.registers = used.registers;
  measurement.spill_bytes = used.spill_bytes;
  measurement.shared_bytes = program.kernels[program.main_kernel].shared_bytes;
  measurement.warnings = outcome.warnings;
  measurement.routing = routing_text(program.workload);
  return measurement;
}

}  // namespace

Service::Service() : cores_(usable_cores()), bench_check_{CheckOn::Gpu, check::fresh_seed()} {}

void Service::close() {
  const std::scoped_lock lock(mutex_);
  for (auto& [index, slot] : slots_) slot.process.close();
}

Result<Service::DeviceSlot*> Service::slot_of(int gpu) {
  return find_gpu(gpu).map([&](const gpu::Card& card) {
    const std::scoped_lock lock(mutex_);
    return &slots_.try_emplace(gpu, card).first->second;
  });
}

Result<std::pair<Build, Service::DeviceSlot*>> Service::build_for_card(
    const Request& request, const Control& control, const std::optional<TraceOptions>& tracing) {
  const Result<DeviceSlot*> slot = slot_of(request.gpu);
  const gpu::Card* card = slot ? &(*slot)->card : nullptr;
  return cores_.run(control.stop, [&]() -> Result<std::pair<Build, DeviceSlot*>> {
    // A fault in the schedule is worth knowing even where there is no GPU.
    Result<Build> build = lower_request(request, card, control.stop, tracing);
    if (!build) return tl::unexpected(build.error());
    if (!slot) return tl::unexpected(slot.error());
    return require_support(*card, build->program.target)
        .and_then([&] {
          (*slot)->process.start();
          report_stage(control, "compiling");
          return compile_build(*build, own_architecture(*card), compilers_, request.compile_seconds,
                               control.stop);
        })
        .map([&] { return std::pair(std::move(*build), *slot); });
  });
}

Result<CompileReport> Service::compile(const Job<CompileOptions>& job, const Control& control) {
  const Result<gpu::Card> card = find_gpu(job.request.gpu);
  return cores_.run(control.stop, [&] {
    report_stage(control, "compiling");
    return lower_request(job.request, card ? &*card : nullptr, control.stop).and_then([&](Build&& build) {
      return compile_build(build, std::string(build.program.target.name), compilers_,
                           job.request.compile_seconds, control.stop)
          .and_then([&] { return report_on(build, job.options, control.stop); });
    });
  });
}

Result<CheckOutcome> Service::simulate(const Request& request, const CheckSettings& settings,
                                       const Control& control) {
  const Result<gpu::Card> card = find_gpu(request.gpu);
  return cores_.run(control.stop, [&] {
    report_stage(control, "simulating");
    Result<Build> build = lower_request(request, card ? &*card : nullptr, control.stop);
    // The simulator has every instruction, whatever the card lacks.
    if (!build && build.error().kind == FailureKind::Missing)
      build = lower_request(request, nullptr, control.stop);
    simulate::Options options{.check = {settings.seed, settings.infinities},
                              .seconds = simulate::kUsualSeconds,
                              .progress = control.progress};
    if (request.timeout_seconds > 0) {
      // A user who names a limit is willing to wait that long for a result. Each of two calls needs one.
      options.seconds = request.timeout_seconds;
      options.most_work = static_cast<std::int64_t>(request.timeout_seconds * 1e9 / 2);
    }
    return build.and_then([&](const Build& built) {
      const Workload& workload = built.program.workload;
      return outcome_of(
          simulate::check(built.program, ir::sample_arguments(workload, workload.sample_sizes()), options,
                          control.stop),
          built, settings, "sim", "simulator");
    });
  });
}

Result<CheckOutcome> Service::check(const Job<CheckSettings>& job, const Control& control) {
  CheckSettings settings = job.options;
  if (settings.seed == 0) settings.seed = check::fresh_seed();
  if (settings.on == CheckOn::Simulator) return simulate(job.request, settings, control);

  const auto built = build_for_card(job.request, control);
  if (!built) {
    if (settings.on == CheckOn::Gpu || built.error().kind != FailureKind::Missing)
      return tl::unexpected(built.error());
    return simulate(job.request, settings, control).map([&](CheckOutcome&& outcome) {
      outcome.notes.insert(outcome.notes.begin(), "simulated, because " + built.error().message());
      return std::move(outcome);
    });
  }
  DeviceSlot& slot = *built->second;
  return slot.access.run(control.stop, [&] {
    return check_on_card(slot.process, slot.card, built->first, job.request, settings, control)
        .map([](CheckedScript&& checked) { return std::move(checked.outcome); });
  });
}

Result<Measurement> Service::bench(const Job<BenchOptions>& job, const Control& control) {
  const auto built = build_for_card(job.request, control);
  if (!built) return tl::unexpected(built.error());
  DeviceSlot& slot = *built->second;
  return slot.access.run(control.stop, [&]() -> Result<Measurement> {
    slot.process.prepare_for_timing();
    const auto checked =
        check_on_card(slot.process, slot.card, built->first, job.request, bench_check_, control);
    if (!checked) return tl::unexpected(checked.error());
    Measurement measurement = begin_measurement(built->first, checked->outcome);
    if (!measurement.ok) return measurement;

    report_stage(control, "timing");
    const Result<gpu::Comparison> times = slot.process.time({checked->script, job.options}, control.stop);
    if (!times && times.error().kind != FailureKind::Wrong) return tl::unexpected(times.error());
    measurement.ok = times.has_value();
    measurement.times = times.value_or(gpu::Comparison{});
    if (!times) measurement.failure = "while it was timed, " + times.error().message();
    return measurement;
  });
}

Result<ProfileReport> Service::profile(const Job<ProfileOptions>& job, const Control& control) {
  const auto built = build_for_card(job.request, control);
  if (!built) return tl::unexpected(built.error());
  DeviceSlot& slot = *built->second;
  return slot.access.run(control.stop, [&]() -> Result<ProfileReport> {
    const auto checked =
        check_on_card(slot.process, slot.card, built->first, job.request, bench_check_, control);
    if (!checked) return tl::unexpected(checked.error());
    if (!checked->outcome.ok) return fail(FailureKind::Wrong, checked->outcome.failure);

    report_stage(control, "profiling");
    const Measurement about = begin_measurement(built->first, checked->outcome);
    return slot.process.profile({checked->script, job.options}, control.stop)
        .map([&](gpu::Profile&& profile) {
          return ProfileReport{about.sizes,        about.dtype,    about.layout, about.device,
                               std::move(profile), about.warnings, about.routing};
        });
  });
}

Result<TraceReport> Service::trace(const Job<TraceOptions>& job, const Control& control) {
  const auto plain = build_for_card(job.request, control);
  if (!plain) return tl::unexpected(plain.error());
  const auto traced = build_for_card(job.request, control, job.options);
  if (!traced) return tl::unexpected(traced.error());
  DeviceSlot& slot = *plain->second;

  struct Timed {
    CheckedScript checked;
    double us = 0;
  };
  const auto check_and_time = [&](const Build& build, const char* prefix) -> Result<Timed> {
    auto checked = check_on_card(slot.process, slot.card, build, job.request, bench_check_, control);
    if (!checked) return tl::unexpected(checked.error());
    if (!checked->outcome.ok) return fail(FailureKind::Wrong, prefix + checked->outcome.failure);
    if (checked->script.launches.empty())
      return fail(FailureKind::Refused, "C is empty, so there is no kernel to trace");
    report_stage(control, "timing");
    return slot.process.time({checked->script, {.cublas = false}}, control.stop)
        .map([&](const gpu::Comparison& times) { return Timed{std::move(*checked), times.ours.median}; });
  };
  return slot.access.run(control.stop, [&]() -> Result<TraceReport> {
    slot.process.prepare_for_timing();
    const Result<Timed> without = check_and_time(plain->first, "");
    if (!without) return tl::unexpected(without.error());
    if (without->us > trace::kLongestCallUs) {
      return fail(FailureKind::Refused,
                  fmt::format("a call takes {:.0f} ms, and a trace can span {:.0f} ms; try a smaller size",
                              without->us / 1000, trace::kLongestCallUs / 1000));
    }
    const Result<Timed> with = check_and_time(traced->first, "with time stamps in the kernel, ");
    if (!with) return tl::unexpected(with.error());

    report_stage(control, "tracing");
    return slot.process.stamps(with->checked.script, control.stop)
        .and_then([&](const std::vector<std::uint32_t>& words) {
          return trace_of(traced->first, job.request, slot.card, words);
        })
        .map([&](trace::Trace&& trace) {
          trace.provenance.untraced_us = without->us;
          trace.provenance.traced_us = with->us;
          for (const Diagnostic& warning : traced->first.warnings) {
            if (std::ranges::count(plain->first.warnings, warning.message, &Diagnostic::message) == 0)
              trace.notes.push_back("with time stamps, " + warning.message);
          }
          return TraceReport{std::move(trace), without->checked.outcome.warnings};
        });
  });
}

}  // namespace tilewright
