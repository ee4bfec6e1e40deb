#pragma once

// What a worker is asked, and what it answers.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gpu/assembly.h"
#include "gpu/counters.h"
#include "gpu/inventory.h"
#include "gpu/timing.h"
#include "schedule/schedule.h"

namespace tilewright {

inline constexpr double kCompileSeconds = 300;

/// One kernel. The worker lowers the text itself.
struct Request {
  std::string text;
  Overrides overrides;
  std::string arch;            ///< Empty: the runner's GPU, else sm_90a.
  int gpu = 0;                 ///< Which of the runner's cards.
  double timeout_seconds = 0;  ///< A call on the GPU that takes longer has hung. 0 picks by the problem's
                               ///< size. It limits a simulation too.
  double compile_seconds = kCompileSeconds;  ///< A compile that takes longer is given up.
};

struct CompileOptions {
  bool ptx = false;
  bool cubin = false;
  bool sass = false;
};

struct KernelReport {
  std::string symbol;
  int registers = 0;
  std::int64_t spill_bytes = 0;  ///< Stored.
  std::int64_t stack_bytes = 0;
  std::int64_t shared_bytes = 0;
  /// At the sample size; zeros if the kernel is not launched there. A persistent grid is an estimate.
  std::array<std::int64_t, 3> grid{};
  std::array<int, 3> block{};
  int cluster = 1;
};

using gpu::Assembly;

struct CompileReport {
  std::string arch;
  std::vector<KernelReport> kernels;
  int main_kernel = 0;
  Diagnostics warnings;  ///< The schedule's and lowering's, then spills and ptxas's "Performance Loss".
  std::string log;
  Assembly ptx;
  std::string cubin;
  Assembly sass;
  std::string why_no_sass;  ///< If it was asked for and nvdisasm is missing.
};

enum class CheckOn : std::uint8_t {
  Best,  ///< The GPU if there is one that can run the schedule, else the simulator.
  Simulator,
  Gpu,
};

struct CheckSettings {
  CheckOn on = CheckOn::Best;
  std::uint64_t seed = 0;   ///< 0 draws one.
  bool infinities = false;  ///< Puts a few Infs among the random inputs.
};

struct CheckOutcome {
  bool ok = false;
  std::string ran_on;  ///< "gpu" or "sim".
  std::string device;  ///< The card's name, or "simulator".
  std::string arch;
  Sizes sizes;
  std::uint64_t seed = 0;
  double relative_error = 0;
  double bound = 0;
  std::string failure;             ///< If not ok: the wrong element, the fault or the hang.
  std::vector<std::string> notes;  ///< Why it was simulated, that tiles were sampled, and the like.
  Diagnostics warnings;
  std::int64_t compared = 0;  ///< Elements of C, in a call.
  std::int64_t elements = 0;
  bool inconclusive = false;  ///< Not ok, although no fault was found: nothing was compared, or time ran out.
};

using BenchOptions = gpu::TimingOptions;

/// One kernel on one problem: checked, then timed. It is also a row of a results file.
struct Measurement {
  Sizes sizes;
  std::string dtype;
  std::string layout;
  std::map<std::string, std::string> knobs;  ///< All of them, overrides applied.
  std::string device;                        ///< The card's name.

  bool ok = false;
  std::string failure;  ///< If not ok: the wrong element, the fault or the hang. Nothing was timed.
  double relative_error = 0;
  gpu::Comparison times;

  int registers = 0;
  std::int64_t spill_bytes = 0;
  std::int64_t shared_bytes = 0;
  Diagnostics warnings;
  int products = 1;
  std::string routing;  ///< Of a grouped problem, as routing_text gives it; else empty.

  [[nodiscard]] double us() const { return times.ours.median; }
  /// 0 without a baseline.
  [[nodiscard]] double cublas_us() const { return times.cublas ? times.cublas->timing.median : 0; }
  /// cuBLAS's time over ours, or 0.
  [[nodiscard]] double speedup() const { return us() > 0 ? cublas_us() / us() : 0; }
  /// The rate of this problem done in that time, or 0.
  [[nodiscard]] double tflops_at(double microseconds) const {
    double flops = 2.0 * products;
    for (const Axis axis : kAxes)
      flops *= axis == Axis::B && !routing.empty() ? 1 : static_cast<double>(sizes[axis]);
    return microseconds > 0 ? flops / microseconds / 1e6 : 0;
  }
  [[nodiscard]] double tflops() const { return tflops_at(us()); }
};

struct ProfileOptions {
  bool cublas = true;
};

struct ProfileReport {
  Sizes sizes;
  std::string dtype;
  std::string layout;
  std::string device;
  gpu::Profile profile;
  Diagnostics warnings;
  std::string routing;  ///< As a Measurement's.
};

}  // namespace tilewright
