#include "gpu/timing.h"

#include <algorithm>
#include <array>

#include "gpu/timing_method.h"

namespace tilewright::gpu {
namespace {

constexpr std::array<std::string_view, 3> kNames{"quick", "cold", "sustained"};

}  // namespace

std::string_view name_of(Method method) { return kNames[static_cast<int>(method)]; }

std::optional<Method> method_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Method>(found - kNames.begin());
}

std::string_view describe(Method method) {
  constexpr std::array<std::string_view, 3> kSentences{
      "Graph replay on distinct buffers with L2 evicted; 3 rested samples; cuBLAS timed apart.",
      "Graph replay on distinct buffers with L2 evicted; 10 rested samples a side in ABBA order.",
      "Graph replay back to back, timed after a second of the same work; 10 samples a side."};
  return kSentences[static_cast<int>(method)];
}

Timing summarise(std::vector<double> samples) {
  if (samples.empty()) return {};
  using timing_method::percentile;
  return {percentile(samples, 0.5), percentile(samples, 0.2), percentile(samples, 0.8), std::move(samples)};
}

}  // namespace tilewright::gpu
