#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright::gpu {

/// What comes before a timed call; docs/measuring.md describes each. All of them replay a graph of calls on
/// distinct buffers. Times by different methods are never compared.
enum class Method : std::uint8_t {
  AfterKernel,  ///< An ordinary small kernel, as in a model. Its time is taken off.
  BackToBack,   ///< The call before.
  Sustained,    ///< The same, after a second of it, so at the power limit.
};

inline constexpr std::array kMethods{Method::AfterKernel, Method::BackToBack, Method::Sustained};
inline constexpr Method kDefaultMethod = Method::AfterKernel;

/// "after-kernel", "back-to-back" or "sustained".
std::string_view name_of(Method method);
/// It also knows the names in results of version 1.
std::optional<Method> method_named(std::string_view name);
/// One sentence, for a report.
std::string_view describe(Method method);

struct TimingOptions {
  Method method = kDefaultMethod;
  /// A few samples of our kernel alone, to rank candidates. cuBLAS's time is a kept one.
  bool quick = false;
  bool cublas = true;
  /// For quick times: a kernel that takes longer than this gets one sample, or one call if it takes much
  /// longer. 0 is no limit.
  double give_up_above_us = 0;
};

/// The results store's name for times that are taken so. That of quick ones ends in "quick".
std::string stored_name(const TimingOptions& options);

/// The time of one call, in microseconds.
struct Timing {
  double median = 0;
  double p20 = 0;
  double p80 = 0;
  std::vector<double> samples;
};

Timing summarise(std::vector<double> samples);

inline constexpr const char* kPlainBaseline = "plain";

/// The fastest way to compute the whole problem with cuBLAS.
struct Baseline {
  Timing timing;
  std::string algorithm;  ///< "cublasGemmEx", "cublasLt choice 3 of 8"
  std::string omits;      ///< A sentence, if cuBLAS did other work than the schedule's `compute`; else empty.
  std::string kind = kPlainBaseline;  ///< Or what it adds to that: "padded copies, fused epilogue".
  /// The times of other ways, for reference. That of A @ B alone is under kPlainBaseline.
  std::map<std::string, double> labelled_us;

  /// 0 if it is unknown.
  [[nodiscard]] double plain_us() const {
    const auto found = labelled_us.find(kPlainBaseline);
    return found != labelled_us.end() ? found->second : 0;
  }
};

struct Comparison {
  Timing ours;
  std::optional<Baseline> cublas;
  std::string why_no_cublas;  ///< If it was asked for and is absent.
  int calls_per_sample = 0;
  int clock_mhz = 0;     ///< The lowest seen while sampling; 0 without NVML.
  std::string throttle;  ///< Why the clock was held down ("power cap"), or empty.
};

}  // namespace tilewright::gpu
