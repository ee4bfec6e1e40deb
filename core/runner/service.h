#pragma once

#include <map>
#include <mutex>

#include "runner/build.h"
#include "runner/card_process.h"
#include "runner/turns.h"

namespace tilewright {

/// The worker's operations. Any number of threads may call them at once.
class Service {
 public:
  Service();

  Result<CompileReport> compile(const Order<CompileOptions>& order, const Control& control);
  Result<CheckOutcome> check(const Order<CheckSettings>& order, const Control& control);
  Result<Measurement> bench(const Order<BenchOptions>& order, const Control& control);
  Result<ProfileReport> profile(const Order<ProfileOptions>& order, const Control& control);

  /// Ends the processes that hold cards.
  void close();

 private:
  struct Station {
    explicit Station(const gpu::Card& held) : card(held), process(held.index) {}

    gpu::Card card;
    CardProcess process;
    Turns turns{1};
  };

  Result<Station*> station_of(int gpu);
  Result<std::pair<Build, Station*>> build_for_card(const Request& request, const Control& control);
  Result<CheckOutcome> simulate(const Request& request, const CheckSettings& settings,
                                const Control& control);

  Turns cores_;
  CompilerPool compilers_;
  /// One for all of this worker's benches, so that a problem's reference can be kept.
  CheckSettings bench_check_;
  std::mutex mutex_;
  std::map<int, Station> stations_;
};

}  // namespace tilewright
