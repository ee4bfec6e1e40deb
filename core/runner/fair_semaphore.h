#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <stop_token>

#include "support/result.h"

namespace tilewright {

/// Lets a number of threads work at once, and the rest in the order in which they came.
class FairSemaphore {
 public:
  explicit FairSemaphore(int permits) : permits_(permits) {}

  /// Returns the Result of `work`, unless it is cancelled while it waits.
  template <typename Work>
  auto run(const std::stop_token& stop, const Work& work) -> decltype(work()) {
    const Ticket ticket(*this);
    if (!ticket.wait(stop)) return fail(FailureKind::Cancelled, "cancelled");
    return work();
  }

 private:
  class Ticket {
   public:
    explicit Ticket(FairSemaphore& semaphore) : semaphore_(&semaphore) {
      const std::scoped_lock lock(semaphore_->mutex_);
      semaphore_->queue_.push_back(this);
    }
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket() {
      const std::scoped_lock lock(semaphore_->mutex_);
      std::erase(semaphore_->queue_, this);
      semaphore_->moved_.notify_all();
    }

    [[nodiscard]] bool wait(const std::stop_token& stop) const {
      std::unique_lock lock(semaphore_->mutex_);
      const auto& queue = semaphore_->queue_;
      semaphore_->moved_.wait(
          lock, stop, [&] { return std::ranges::find(queue, this) - queue.begin() < semaphore_->permits_; });
      return !stop.stop_requested();
    }

   private:
    FairSemaphore* semaphore_;
  };

  int permits_;
  std::mutex mutex_;
  std::condition_variable_any moved_;
  std::deque<const Ticket*> queue_;
};

}  // namespace tilewright
