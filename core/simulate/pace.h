#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

namespace tilewright::simulate {

/// Keeps a simulation to its time limit and its caller's stop, and tells how far it has come.
class Pace {
 public:
  using Listener = std::function<void(const std::string& progress)>;

  /// `seconds` is 0 for no limit.
  Pace(std::stop_token stop, double seconds, Listener listener);

  /// Whether to go on. It is cheap enough to ask after every few instructions.
  bool proceed();
  [[nodiscard]] bool is_cancelled() const { return stop_.stop_requested(); }
  [[nodiscard]] bool is_late() const { return is_late_; }

  void enter_call(std::int64_t call, std::int64_t calls);
  /// `unit` must outlive the pace.
  void count(std::int64_t done, std::int64_t all, const char* unit);

 private:
  using Clock = std::chrono::steady_clock;

  std::stop_token stop_;
  double seconds_;
  Listener listener_;
  Clock::time_point start_ = Clock::now();
  double next_report_ = 0;
  bool is_late_ = false;
  std::string call_;
  std::int64_t done_ = 0;
  std::int64_t all_ = 0;
  const char* unit_ = "";
};

}  // namespace tilewright::simulate
