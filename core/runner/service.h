#pragma once

#include <map>
#include <mutex>

#include "runner/build.h"
#include "runner/card_process.h"
#include "runner/fair_semaphore.h"

namespace tilewright {

/// The worker's operations. Any number of threads may call them at once.
class Service {
 public:
  Service();

  Result<CompileReport> compile(const Job<CompileOptions>& job, const Control& control);
  Result<CheckOutcome> check(const Job<CheckSettings>& job, const Control& control);
  Result<Measurement> bench(const Job<BenchOptions>& job, const Control& control);
  Result<ProfileReport> profile(const Job<ProfileOptions>& job, const Control& control);
  Result<TraceReport> trace(const Job<TraceOptions>& job, const Control& control);

  /// Ends the processes that hold cards.
  void close();

 private:
  struct DeviceSlot {
    explicit DeviceSlot(const gpu::Card& held) : card(held), process(held.index) {}

    gpu::Card card;
    CardProcess process;
    FairSemaphore access{1};
  };

  Result<DeviceSlot*> slot_of(int gpu);
  Result<std::pair<Build, DeviceSlot*>> build_for_card(const Request& request, const Control& control,
                                                       const std::optional<TraceOptions>& tracing = {});
  Result<CheckOutcome> simulate(const Request& request, const CheckSettings& settings,
                                const Control& control);

  FairSemaphore cores_;
  CompilerPool compilers_;
  /// One for all of this worker's benches, so that a problem's reference can be kept.
  CheckSettings bench_check_;
  std::mutex mutex_;
  std::map<int, DeviceSlot> slots_;
};

}  // namespace tilewright
