#pragma once

#include <optional>

#include "gpu/timing.h"
#include "gpu/timing_method.h"
#include "gpu/toolkit/blas.h"
#include "gpu/toolkit/checker.h"
#include "gpu/toolkit/nvml.h"
#include "gpu/toolkit/stopwatch.h"

namespace tilewright::gpu {

/// What all of a card's benches share.
struct Instruments {
  explicit Instruments(Context& card) : context(&card), stopwatch(card), clock(card.device()) {}

  Context* context;
  Stopwatch stopwatch;
  ClockReader clock;
  std::optional<Blas> blas;  ///< Loaded on first use.
};

/// Times candidates, and cuBLAS, on one problem. It keeps its buffers and its choice of cuBLAS algorithm.
class Bench {
 public:
  Bench(Instruments& instruments, Workload workload, ir::Arguments arguments, std::int64_t promotion_depth);

  /// The candidate has run before.
  Comparison time(const Candidate& candidate, const TimingOptions& options);

  /// Warms the candidate up, queues `before`, and makes one more call, as a cold sample would.
  void call_once(const Candidate& candidate, const Work& before);

  struct Rival {
    Call call;
    Baseline baseline;
  };
  /// The fastest way of cuBLAS that passes a check, or why there is none.
  const Result<Rival>& rival();

  /// Queues a call on each of the first `sets` sets of buffers.
  Work work_of(const Candidate& candidate, int sets);

 private:
  void lay_out_sets(const BaselineProblem* baseline);
  void add_set();
  double estimate(const Candidate& candidate);
  [[nodiscard]] std::int64_t most_sets() const;
  Replay capture(const Candidate& candidate, int calls);
  /// `observe` runs at the end of some of its samples.
  timing_method::Side side_of(const Candidate& candidate, double call_us, const Work& observe = {});
  std::vector<Rival> rank(const std::vector<BlasChoice>& choices);
  Rival rival_on(const BaselineProblem& problem);
  Rival choose_rival();

  Instruments* instruments_;
  Workload workload_;
  ir::Arguments arguments_;
  std::int64_t promotion_depth_;
  bool after_kernel_ = true;  ///< Of the latest timing. The rival is the fastest by that method.
  std::optional<BaselineProblem> baseline_;
  /// Of each of our tensors in a set, then of each of the baseline's, which may be the same memory.
  std::vector<std::int64_t> offsets_;
  std::int64_t set_bytes_ = 0;
  std::vector<Memory> sets_;
  std::optional<Result<Rival>> rival_;
};

}  // namespace tilewright::gpu
