#pragma once

// Tilewright's compiler as a library: find_package(Tilewright), and link Tilewright::core. It needs no GPU
// and no CUDA Toolkit. This header is the whole public interface.

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

/// The command line's --size, --set, --dtype, --layout, --arch and --card. What is empty is left to the
/// schedule.
struct KernelSettings {
  std::map<std::string, std::int64_t> sizes;  ///< By "b", "m", "n" and "k".
  std::map<std::string, std::string> knobs;
  std::string dtype;
  std::string layout;
  std::string arch = "sm_90a";
  std::string card;  ///< Such as "L40S". It takes the place of `arch`.
};

/// A schedule or a setting that is refused. `what()` is "schedule:LINE:COL: error: ...", for each error.
class ScheduleError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct SimulatedCheck {
  /// Empty if the kernel is right. It starts with "inconclusive" if the problem is too large to compare any
  /// result.
  std::string fault;
  double relative_error = 0;
};

/// A schedule, lowered. It never changes, so threads may share it, and copies are cheap.
class MatmulKernel {
 public:
  /// Throws a ScheduleError.
  explicit MatmulKernel(std::string_view schedule, const KernelSettings& settings = {});

  /// The text with the settings written in.
  [[nodiscard]] const std::string& schedule() const;
  [[nodiscard]] std::vector<std::string> warnings() const;
  [[nodiscard]] std::string loop_nest() const;
  /// The device code alone, for NVRTC or nvcc.
  [[nodiscard]] std::string cuda() const;

  /// A stand-alone .cu with the launcher `name`, and its header. They throw a ScheduleError for a name that C
  /// cannot use.
  [[nodiscard]] std::string export_source(std::string_view name) const;
  [[nodiscard]] std::string export_header(std::string_view name) const;

  /// Runs the kernel on the CPU at the schedule's sizes, against a float64 reference.
  [[nodiscard]] SimulatedCheck simulate() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tilewright
