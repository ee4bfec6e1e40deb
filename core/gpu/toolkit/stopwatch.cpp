#include "gpu/toolkit/stopwatch.h"

#include <chrono>
#include <cmath>
#include <thread>

#include "gpu/timing_method.h"

namespace tilewright::gpu {
namespace {

constexpr double kWarmUpUs = 1e6;
constexpr double kSustainedSampleUs = 30e3;
constexpr double kNeighbourTimeoutSeconds = 5;

Owned<CUevent> make_event() {
  CUevent event = nullptr;
  TW_CU(cuEventCreate, &event, CU_EVENT_DEFAULT);
  return TW_OWN(driver, cuEventDestroy, event);
}

double between(const Owned<CUevent>& start, const Owned<CUevent>& end) {
  float milliseconds = 0;
  // CUDA 13's header renames it to cuEventElapsedTime_v2, which drivers before 12.8 lack.
  static const auto elapsed = driver().get<decltype(&cuEventElapsedTime)>("cuEventElapsedTime");
  check_driver(elapsed(&milliseconds, start.get(), end.get()), "cuEventElapsedTime");
  return 1e3 * milliseconds;
}

}  // namespace

Replay::Replay(const Context& context, const Work& work, int calls)
    : stream_(context.stream()), calls_(calls) {
  CUgraph graph = nullptr;
  TW_CU(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_RELAXED);
  try {
    work();
  } catch (const Error&) {
    TW_FUNCTION(driver, cuStreamEndCapture)(stream_, &graph);
    const auto discarded = TW_OWN(driver, cuGraphDestroy, graph);
    throw;
  }
  TW_CU(cuStreamEndCapture, stream_, &graph);
  const auto captured = TW_OWN(driver, cuGraphDestroy, graph);
  CUgraphExec executable = nullptr;
  TW_CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
  graph_ = TW_OWN(driver, cuGraphExecDestroy, executable);
}

void Replay::enqueue() const { TW_CU(cuGraphLaunch, graph_.get(), stream_); }

Stopwatch::Stopwatch(Context& context)
    : context_(&context),
      start_(make_event()),
      end_(make_event()),
      neighbour_data_(timing_method::kNeighbourFloats * sizeof(float)) {
  context.set_bytes(neighbour_data_.address(), neighbour_data_.bytes(), 0);
  void* gate = nullptr;
  TW_CU(cuMemHostAlloc, &gate, sizeof(int), CU_MEMHOSTALLOC_DEVICEMAP);
  gate_ = TW_OWN(driver, cuMemFreeHost, gate);
  TW_CU(cuMemHostGetDevicePointer, &gate_on_card_, gate, 0);
}

double Stopwatch::cold(const Work& work, double timeout_seconds, const Work& at_end) {
  volatile int& open = *static_cast<int*>(gate_.get());
  open = 0;
  context_->evict_l2();
  context_->launch("tilewright_gate", 1, gate_on_card_);
  TW_CU(cuEventRecord, start_.get(), context_->stream());
  work();
  TW_CU(cuEventRecord, end_.get(), context_->stream());
  open = 1;
  context_->wait(timeout_seconds);

  const double us = between(start_, end_);
  const auto rested = std::chrono::steady_clock::now() +
                      std::chrono::duration<double, std::micro>(timing_method::rest_after(us));
  if (at_end) at_end();
  std::this_thread::sleep_until(rested);
  return us;
}

void Stopwatch::enqueue_neighbour() {
  context_->launch("tilewright_neighbour", timing_method::kNeighbourFloats / 4, neighbour_data_.address());
}

double Stopwatch::neighbour_us(int calls) {
  if (neighbour_us_.contains(calls)) return neighbour_us_[calls];
  const Work neighbours = [&] {
    for (int i = 0; i < calls; ++i) enqueue_neighbour();
  };
  const Replay replay(*context_, neighbours, calls);
  replay.enqueue();
  context_->wait(kNeighbourTimeoutSeconds);
  return neighbour_us_[calls] = timing_method::neighbour_time(
             [&](int) { return cold([&] { replay.enqueue(); }, kNeighbourTimeoutSeconds) / calls; });
}

std::vector<double> Stopwatch::sustained(const Replay& replay, double call_us, int samples,
                                         double timeout_seconds, const Work& under_load) {
  const auto replays_in = [&](double us) {
    return static_cast<int>(std::ceil(us / (call_us * replay.calls())));
  };
  std::vector<Owned<CUevent>> marks;
  for (int mark = 0; mark <= samples; ++mark) {
    for (int i = replays_in(mark == 0 ? kWarmUpUs : kSustainedSampleUs); i > 0; --i) replay.enqueue();
    TW_CU(cuEventRecord, marks.emplace_back(make_event()).get(), context_->stream());
  }
  TW_CU(cuEventSynchronize, marks[samples / 2].get());
  under_load();
  context_->wait(samples * timeout_seconds);

  std::vector<double> times;
  times.reserve(samples);
  for (int i = 0; i < samples; ++i) {
    times.push_back(between(marks[i], marks[i + 1]) / (replays_in(kSustainedSampleUs) * replay.calls()));
  }
  return times;
}

}  // namespace tilewright::gpu
