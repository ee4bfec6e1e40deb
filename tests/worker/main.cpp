// test-worker: the real worker, without the command line round it. With PRETEND_CARDS="H100,H100" it is
// instead a mock that has those cards, and whose `bench` does what the request's text says. For a real
// schedule it makes up a time. Its `trace` is the simulator's, on 3 SMs, so it suits only small problems.

#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <sstream>

#include "runner/build.h"
#include "runner/server.h"
#include "runner/worker.h"
#include "simulate/simulate.h"

namespace tilewright {
namespace {

/// 100 us with 3 stages and 110 otherwise, against 120; an A100 takes twice as long.
Measurement made_up(const Schedule& schedule, const std::string& card) {
  const Workload& workload = schedule.workload;
  Measurement made{workload.sample_sizes(),
                   std::string(name_of(workload.input_type())),
                   workload.layout(),
                   {},
                   card,
                   true};
  for (const Knob& knob : schedule.knobs) made.knobs[knob.name] = knob.value;
  const auto timing = [&](double us) { return gpu::summarise({card == "A100" ? 2 * us : us}); };
  const auto stages = made.knobs.find("stages");
  made.times = {timing(stages != made.knobs.end() && stages->second == "3" ? 100 : 110),
                gpu::Baseline{timing(120)}};
  return made;
}

Result<Measurement> pretend_to_bench(const gpu::Inventory& inventory, const Request& request,
                                     const Control& control) {
  const char* mark = std::getenv("PRETEND_DEATH_IF_REMOVED");
  const bool dies_once = request.text == "die once" && mark != nullptr && ::unlink(mark) == 0;
  if (request.text == "die" || dies_once || std::getenv("PRETEND_DEATH") != nullptr) std::raise(SIGKILL);
  if (request.text == "refuse") return fail(FailureKind::Refused, "no such step", {3, 1, 4});
  if (request.text == "bug") return fail(FailureKind::Internal, "a bug");
  if (request.text == "print") std::ignore = ::write(STDOUT_FILENO, "a library talks\n", 16);
  const std::string place = fmt::format("{}/{}", ::getpid(), request.gpu);
  control.progress(place);
  if (request.text == "wait") {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait(lock, control.stop, [] { return false; });
    return fail(FailureKind::Cancelled, "cancelled");
  }
  if (const Result<Schedule> schedule = read_schedule(request.text, request.overrides))
    return made_up(*schedule, inventory.cards.at(request.gpu).name);
  return Measurement{.knobs = {{"text", request.text}, {"place", place}},
                     .device = inventory.cards.at(request.gpu).name,
                     .ok = request.text != "wrong"};
}

Result<TraceReport> pretend_to_trace(gpu::Card card, const Job<TraceOptions>& job) {
  card.multiprocessors = 3;
  const Result<Build> build = lower_request(job.request, &card, {}, job.options);
  if (!build) return tl::unexpected(build.error());
  const Workload& workload = build->program.workload;
  return simulate::time_stamps(build->program, ir::sample_arguments(workload, workload.sample_sizes()))
      .and_then([&](const auto& words) { return trace_of(*build, job.request, card, words); })
      .map([](trace::Trace&& trace) {
        trace.provenance.untraced_us = 100;
        trace.provenance.traced_us = 102;
        return TraceReport{std::move(trace)};
      });
}

[[noreturn]] void pretend(const char* cards) {
  gpu::Inventory inventory{.cores = 2};
  std::istringstream names(cards);
  for (std::string name; std::getline(names, name, ',');) {
    inventory.cards.push_back({.index = static_cast<int>(inventory.cards.size()),
                               .name = name,
                               .arch = name == "A100" ? "sm_80" : "sm_90a"});
  }
  if (inventory.cards.empty()) inventory.why_no_gpu = "no pretended card";
  serve({{"devices", [&](std::string_view, const Control&) { return encode(inventory); }},
         {"trace", handler_of<Job<TraceOptions>>([&](const Job<TraceOptions>& job, const Control&) {
            return pretend_to_trace(inventory.cards.at(job.request.gpu), job);
          })},
         {"bench", handler_of<Job<BenchOptions>>([&](const Job<BenchOptions>& job, const Control& control) {
            return pretend_to_bench(inventory, job.request, control);
          })}});
}

}  // namespace
}  // namespace tilewright

int main(int argc, char** argv) {
  if (const char* cards = std::getenv("PRETEND_CARDS")) tilewright::pretend(cards);
  return tilewright::run_if_worker(argc, argv).value_or(2);
}
