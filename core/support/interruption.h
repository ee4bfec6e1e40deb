#pragma once

// Stops a computation from deep inside, where no stop token reaches: building expressions can take minutes.

#include <chrono>
#include <functional>
#include <stop_token>

namespace tilewright {

using Deadline = std::chrono::steady_clock::time_point;

Deadline deadline_in(double seconds);

/// Runs `work` on this thread, and unwinds it at one of the functions below once a stop is requested or the
/// deadline has passed. Returns whether it finished. Calls may nest.
bool run_until(const std::stop_token& stop, Deadline deadline, const std::function<void()>& work);

inline bool run_until(const std::stop_token& stop, const std::function<void()>& work) {
  return run_until(stop, Deadline::max(), work);
}

/// Unwinds if it is time to. It does nothing outside run_until.
void check_interruption();

/// The same on one call in some hundreds, which is cheap enough for an inner loop.
void interruption_point();

}  // namespace tilewright
