#include "simulate/pace.h"

#include <fmt/core.h>

#include "support/diagnostic.h"

namespace tilewright::simulate {
namespace {

constexpr double kSecondsBetweenReports = 0.5;

}  // namespace

Pace::Pace(std::stop_token stop, double seconds, Listener listener)
    : stop_(std::move(stop)), seconds_(seconds), listener_(std::move(listener)) {}

bool Pace::proceed() {
  const double elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
  if (listener_ && elapsed >= next_report_) {
    next_report_ = elapsed + kSecondsBetweenReports;
    listener_(fmt::format("simulating {}: {} of {} {}, {:.0f} s", call_, with_commas(done_),
                          with_commas(all_), unit_, elapsed));
  }
  is_late_ = seconds_ > 0 && elapsed > seconds_;
  return !is_late_ && !is_cancelled();
}

void Pace::enter_call(std::int64_t call, std::int64_t calls) {
  call_ = fmt::format("call {} of {}", call, calls);
}

void Pace::count(std::int64_t done, std::int64_t all, const char* unit) {
  done_ = done;
  all_ = all;
  unit_ = unit;
}

}  // namespace tilewright::simulate
