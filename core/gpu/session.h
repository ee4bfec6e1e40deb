#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "check/plan.h"
#include "check/report.h"
#include "gpu/counters.h"
#include "gpu/script.h"
#include "gpu/timing.h"

namespace tilewright::gpu {

/// One card, held by this process. It keeps the inputs, references and cuBLAS baselines of recent problems.
/// One thread may use it at a time.
///
/// A kernel that faults or hangs gives a FailureKind::Wrong, after which CUDA is lost to the whole process.
class Session {
 public:
  static Result<std::unique_ptr<Session>> open(int card);
  virtual ~Session() = default;

  /// Replaces the kernels that scripts launch. Returns how many clusters, or lone blocks, of each the card
  /// holds.
  virtual Result<std::vector<std::int64_t>> load(const std::string& cubin,
                                                 const std::vector<KernelShape>& kernels) = 0;

  /// Compares every element. Data::Given is for `output`.
  virtual Result<check::CheckReport> check(const Script& script, const check::CheckOptions& options) = 0;

  /// C after one call on inputs that the host made.
  virtual Result<std::vector<std::byte>> output(const Script& script, const check::Trial& trial) = 0;

  virtual Result<Comparison> time(const Script& script, const TimingOptions& options) = 0;

  /// What one call of a traced program stamps, on a cold L2.
  virtual Result<std::vector<std::uint32_t>> stamps(const Script& script) = 0;

  /// Timings in this process are not to be trusted afterwards.
  virtual Result<Profile> profile(const Script& script, bool with_cublas) = 0;
};

}  // namespace tilewright::gpu
