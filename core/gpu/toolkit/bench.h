#pragma once

#include <optional>

#include "gpu/baseline.h"
#include "gpu/timing.h"
#include "gpu/toolkit/checker.h"
#include "gpu/toolkit/nvml.h"
#include "gpu/toolkit/rival.h"
#include "gpu/toolkit/stopwatch.h"

namespace tilewright::gpu {

/// What all of a card's benches share.
struct Instruments {
  explicit Instruments(Context& card) : context(&card), stopwatch(card), clock(card.device()) {}

  /// Loaded on first use.
  const baseline::Cublas& cublas();

  Context* context;
  Stopwatch stopwatch;
  ClockReader clock;

 private:
  Memory cublas_workspace_;
  std::optional<baseline::Cublas> cublas_;
};

/// Times candidates, and cuBLAS, on one problem. It keeps its buffers and its choice of baseline.
class Bench final : private baseline::Testbed {
 public:
  Bench(Instruments& instruments, Workload workload, ir::Arguments arguments, std::int64_t promotion_depth);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  /// The candidate has run before.
  Comparison time(const Candidate& candidate, const TimingOptions& options);

  /// Warms the candidate up, queues `before`, and makes one more call, as a cold sample would.
  void call_once(const Candidate& candidate, const Work& before);

  struct Rival {
    baseline::Binder bind;
    Baseline baseline;
    std::string label;  ///< Its plan's.
  };
  /// The fastest way of cuBLAS that passes a check, or why there is none.
  const Result<Rival>& rival();

  /// Calls of the candidate on the bench's buffers.
  baseline::Binder binder_of(const Candidate& candidate);

 private:
  /// Calls to time, and how long one of them may take.
  struct Timed {
    baseline::Binder bind;
    double timeout_seconds = 0;
  };

  std::shared_ptr<void> allocate(std::int64_t bytes) override;
  void launch(const baseline::Pass& pass, baseline::Addresses buffers) override;
  baseline::Addresses tensors_of(int set) override;
  [[nodiscard]] std::int64_t most_sets() const override;
  timing_method::Side side_of(const baseline::Binder& bind) override;
  std::string fault_of(const std::function<void(const baseline::Addresses&)>& call) override;

  std::vector<CUdeviceptr> addresses_in(int set, bool packed);
  double estimate(const Timed& timed);
  Replay capture(const Timed& timed, int calls, bool after_kernel);
  /// `observe` runs at the end of some of its samples.
  timing_method::Side side_of(const Timed& timed, double call_us, const Work& observe);
  void time_quickly(const timing_method::Side& side, double give_up_above_us, Comparison& comparison) const;
  void load_passes();
  Rival choose_rival();

  Instruments* instruments_;
  Workload workload_;
  ir::Arguments arguments_;
  std::int64_t promotion_depth_;
  bool after_kernel_ = true;           ///< Of the latest timing. The rival is the fastest by that method.
  std::vector<std::int64_t> offsets_;  ///< Of each tensor in a set.
  std::vector<std::int64_t> packed_offsets_;  ///< Of its packed copy, or else of itself.
  std::int64_t set_bytes_ = 0;
  std::vector<Memory> sets_;

  Baselines baselines_;
  Owned<CUmodule> pass_module_{nullptr, nullptr};
  std::vector<CUfunction> passes_;
  std::optional<Checker> rival_checker_;  ///< While the rival is being chosen.
  std::optional<Result<Rival>> rival_;
};

}  // namespace tilewright::gpu
