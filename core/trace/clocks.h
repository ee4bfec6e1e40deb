#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace tilewright::trace {

/// The counters wrap at 32 bits, which at 2 GHz is a second either way. This leaves room for the slowdown.
inline constexpr double kLongestCallUs = 500e3;

/// Stamps hold an SM's cycle counter, which is cheap and fine but differs between SMs. A block's first and
/// last also hold the GPU's common timer, which is coarse. Together they put all SMs on one time axis.
class Clocks {
 public:
  struct Reading {
    int sm = 0;
    std::uint32_t cycles = 0;
    std::uint32_t nanoseconds = 0;
  };

  explicit Clocks(const std::vector<Reading>& readings);

  /// Microseconds from the first reading. The SM must have one.
  [[nodiscard]] double at(int sm, std::uint32_t cycles) const;
  /// The mean length of a cycle, in microseconds.
  [[nodiscard]] double cycle() const { return microseconds_per_cycle_; }

 private:
  struct Anchor {
    std::uint32_t cycles = 0;
    double microseconds = 0;
    /// By cycles since the anchor: how far the timer was ahead of what a steady rate gives.
    std::map<double, double> corrections;
  };

  void follow_timer(std::vector<Reading> readings);

  std::map<int, Anchor> anchors_;
  double microseconds_per_cycle_ = 1e-3;
};

}  // namespace tilewright::trace
