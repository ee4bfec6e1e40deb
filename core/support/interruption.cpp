#include "support/interruption.h"

#include <utility>

namespace tilewright {
namespace {

constexpr unsigned kPointsPerCheck = 256;

/// One call of run_until, on the stack of its thread.
class InterruptibleScope {
 public:
  /// Not a std::exception, so that nothing on the way takes it for an error.
  struct Unwind {
    const InterruptibleScope* to;
  };

  InterruptibleScope(std::stop_token stop, Deadline deadline)
      : stop_(std::move(stop)), deadline_(deadline), outer_(std::exchange(innermost(), this)) {}
  InterruptibleScope(const InterruptibleScope&) = delete;
  InterruptibleScope& operator=(const InterruptibleScope&) = delete;
  ~InterruptibleScope() { innermost() = outer_; }

  static const InterruptibleScope*& innermost() {
    thread_local const InterruptibleScope* scope = nullptr;
    return scope;
  }

  void check() const {
    if (outer_ != nullptr) outer_->check();
    if (stop_.stop_requested() || std::chrono::steady_clock::now() >= deadline_)
      throw Unwind{this};  // NOLINT(*-exception-baseclass)
  }

 private:
  std::stop_token stop_;
  Deadline deadline_;
  const InterruptibleScope* outer_;
};

}  // namespace

Deadline deadline_in(double seconds) {
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<Deadline::duration>(std::chrono::duration<double>(seconds));
}

bool run_until(const std::stop_token& stop, Deadline deadline, const std::function<void()>& work) {
  const InterruptibleScope scope(stop, deadline);
  try {
    scope.check();
    work();
    return true;
  } catch (const InterruptibleScope::Unwind& unwind) {
    if (unwind.to != &scope) throw;
    return false;
  }
}

void check_interruption() {
  if (const InterruptibleScope* scope = InterruptibleScope::innermost()) scope->check();
}

void interruption_point() {
  thread_local unsigned points = 0;
  if (++points % kPointsPerCheck == 0) check_interruption();
}

}  // namespace tilewright
