#include "gpu/timing.h"

#include <algorithm>
#include <array>

#include "gpu/timing_method.h"

namespace tilewright::gpu {
namespace {

constexpr std::array<std::string_view, 3> kNames{"after-kernel", "back-to-back", "sustained"};

}  // namespace

std::string_view name_of(Method method) { return kNames[static_cast<int>(method)]; }

std::optional<Method> method_named(std::string_view name) {
  if (name == "cold" || name == "quick") return Method::BackToBack;
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Method>(found - kNames.begin());
}

std::string_view describe(Method method) {
  constexpr std::array<std::string_view, 3> kSentences{
      "Each call follows an ordinary small kernel, whose time is taken off; graph replay on distinct buffers "
      "with L2 evicted; 10 rested samples a side in ABBA order.",
      "Calls follow each other; graph replay on distinct buffers with L2 evicted; 10 rested samples a side "
      "in "
      "ABBA order.",
      "Graph replay back to back, timed after a second of the same work; 10 samples a side."};
  return kSentences[static_cast<int>(method)];
}

std::string stored_name(const TimingOptions& options) {
  std::string name(name_of(options.method));
  if (!options.quick) return name;
  return options.method == Method::BackToBack ? "quick" : name + "-quick";
}

Timing summarise(std::vector<double> samples) {
  if (samples.empty()) return {};
  using timing_method::percentile;
  return {percentile(samples, 0.5), percentile(samples, 0.2), percentile(samples, 0.8), std::move(samples)};
}

}  // namespace tilewright::gpu
