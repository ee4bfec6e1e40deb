#pragma once

// Random schedules that are legal by construction: each must be lowered, and must be right.

#include <cstdint>
#include <string>
#include <vector>

#include "target/target.h"

namespace tilewright::generator {

struct Options {
  const Target* target = nullptr;  ///< Null draws one, most often sm_90a.
  /// Lets one problem in four have more tiles than a GPU has multiprocessors. Too slow for the simulator.
  bool large = false;
  bool grouped = false;  ///< Every problem has groups, and not just one in six.
};

struct RandomSchedule {
  std::string text;
  const Target* target = nullptr;
  bool tensor_cores = false;
};

/// The schedule that a series of decisions leads to. Zeros, and decisions past the end, take the plainest
/// way, so a property-testing library shrinks the schedule by shrinking the series.
RandomSchedule schedule_from(std::vector<std::uint16_t> decisions, const Options& options = {});

/// As many as a schedule ever takes.
inline constexpr int kDecisions = 400;

RandomSchedule random_schedule(std::uint64_t seed, const Options& options = {});

/// Any text with one small change, which the front end accepts if a few tries can find such. Lowering may
/// well refuse it, but must not get it wrong.
/// `huge` allows numbers at the limits, which no simulation would get through.
std::string mutated(const std::string& text, std::uint64_t seed, bool huge = false);

}  // namespace tilewright::generator
