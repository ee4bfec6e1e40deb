#pragma once

// A fault ruins CUDA for a whole process, and only the process's end stops a hung kernel. So the worker keeps
// each card in a child, which it can replace without losing its compiles, its connection or its Slurm job.

#include <memory>
#include <mutex>

#include "runner/channel.h"
#include "runner/encoding.h"

namespace tilewright {

/// The child's side: `PROGRAM worker --card N`.
[[noreturn]] void serve_card(int card);

/// The worker's side. Apart from `start` and `close`, one thread may use it at a time. A kernel that faults
/// or hangs gives a FailureKind::Wrong; the next `load` then finds a fresh process.
class CardProcess {
 public:
  explicit CardProcess(int card) : card_(card) {}

  /// Lets CUDA start up while the kernel compiles.
  void start();
  void close();

  /// Returns how many clusters of each kernel the card holds.
  Result<std::vector<std::int64_t>> load(const LoadJob& job, const std::stop_token& stop = {});
  Result<check::CheckReport> check(const CardJob<CheckSettings>& job, const std::stop_token& stop = {});
  Result<gpu::Comparison> time(const CardJob<BenchOptions>& job, const std::stop_token& stop = {});
  Result<std::vector<std::uint32_t>> stamps(const gpu::Script& script, const std::stop_token& stop = {});
  Result<gpu::Profile> profile(const CardJob<ProfileOptions>& job, const std::stop_token& stop = {});

  /// Replaces a process to which CUPTI has attached, since that slows kernels. Call it before `load`.
  void prepare_for_timing();

 private:
  Result<std::shared_ptr<Channel>> connect();
  void discard();
  template <typename Answer>
  Result<Answer> ask(std::string_view operation, const std::string& job, double timeout_seconds,
                     const std::stop_token& stop);

  int card_;
  bool profiled_ = false;
  std::mutex mutex_;
  bool closed_ = false;
  std::shared_ptr<Channel> channel_;
};

}  // namespace tilewright
