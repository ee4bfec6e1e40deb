#pragma once

#include <functional>
#include <memory>

#include "jobs/jobs.h"
#include "jobs/sweep.h"

namespace tilewright::jobs {
struct TuneMachine;
}

namespace tilewright::ui {

/// The core's jobs on one runner. They block, so only a JobThread calls them. Tests stand in for a GPU here.
class Backend {
 public:
  explicit Backend(const RunnerSpec& runner) : runner_(runner) {}
  virtual ~Backend() = default;

  virtual Result<gpu::Inventory> devices(const Control& control) { return jobs::devices(runner_, control); }

  virtual Result<CompileReport> compile(const Request& request, const Control& control) {
    return jobs::compile(runner_, request, {.ptx = true, .sass = true}, control);
  }

  virtual Result<CheckOutcome> check(const Request& request, const Control& control) {
    return jobs::check(runner_, request, {}, control);
  }

  virtual Result<Measurement> bench(const Request& request, gpu::Method method, const Control& control) {
    return jobs::bench(runner_, request, {.method = method}, control);
  }

  virtual Result<ProfileReport> profile(const Request& request, const Control& control) {
    return jobs::profile(runner_, request, {}, control);
  }

  virtual Result<TraceReport> trace(const Request& request, const Control& control) {
    return jobs::trace_schedule(runner_, request, {}, control);
  }

  virtual jobs::Sweep sweep(const std::vector<jobs::SweepPoint>& points, gpu::Method method,
                            const jobs::OnPoint& on_point, const Control& control) {
    return jobs::sweep(runner_, points, {.method = method}, on_point, control);
  }

  /// For a search, all cards like `card` that this runner and the partners have. What is left out is told to
  /// `control.progress`. The partners' workers end with the result, which must not outlive this.
  virtual Result<std::shared_ptr<jobs::TuneMachine>> tune_machine(const gpu::Card& card,
                                                                  const std::vector<RunnerSpec>& partners,
                                                                  const Control& control);

  [[nodiscard]] bool needs_copy() const { return runner_.needs_copy(); }

 private:
  Runner runner_;
};

using BackendFactory = std::function<std::shared_ptr<Backend>(const RunnerSpec&)>;

inline std::shared_ptr<Backend> worker_backend(const RunnerSpec& runner) {
  return std::make_shared<Backend>(runner);
}

}  // namespace tilewright::ui
