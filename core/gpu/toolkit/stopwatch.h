#pragma once

#include <map>

#include "gpu/toolkit/context.h"

namespace tilewright::gpu {

/// Several calls, captured as one graph.
class Replay {
 public:
  Replay(const Context& context, const Work& work, int calls);

  void enqueue() const;
  [[nodiscard]] int calls() const { return calls_; }

 private:
  CUstream stream_;
  Owned<CUgraphExec> graph_{nullptr, nullptr};
  int calls_;
};

/// Times work on the card, with none of the host's time in it. All times are in microseconds.
class Stopwatch {
 public:
  explicit Stopwatch(Context& context);

  /// The time of `work` on a cold L2. `at_end` runs as soon as it is done; then the card rests.
  double cold(const Work& work, double timeout_seconds, const Work& at_end = {});

  /// Queues the ordinary kernel of Method::AfterKernel.
  void enqueue_neighbour();
  /// Its time in a graph of that many and nothing else. It is measured once, until it is forgotten.
  double neighbour_us(int calls);
  void forget_neighbours() { neighbour_us_.clear(); }

  /// Samples of one call's time after a second of the same work. `under_load` runs while the card is busy.
  std::vector<double> sustained(const Replay& replay, double call_us, int samples, double timeout_seconds,
                                const Work& under_load);

 private:
  Context* context_;
  Owned<void*> gate_{nullptr, nullptr};  ///< An int in host memory that the card can read.
  CUdeviceptr gate_on_card_ = 0;
  Owned<CUevent> start_;
  Owned<CUevent> end_;
  Memory neighbour_data_;
  std::map<int, double> neighbour_us_;  ///< By the number of calls.
};

}  // namespace tilewright::gpu
