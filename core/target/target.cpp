#include "target/target.h"

#include <array>

namespace tilewright {
namespace {

constexpr std::array<Target, 10> kTargets{{
    {"sm_80", 80, 166912, 167936, 2048, 32},
    {"sm_86", 86, 101376, 102400, 1536, 16},
    {"sm_87", 87, 166912, 167936, 1536, 16},
    {"sm_89", 89, 101376, 102400, 1536, 24},
    {"sm_90a", 90, 232448, 233472, 2048, 32, 8, true, true, true},
    {"sm_100a", 100, 232448, 233472, 2048, 32, 8, true, true, false},
    {"sm_103a", 103, 232448, 233472, 2048, 32, 8, true, true, false},
    {"sm_110a", 110, 232448, 233472, 1536, 24, 8, true, true, false},
    {"sm_120", 120, 101376, 102400, 1536, 24, 8, true, false, false},
    {"sm_121", 121, 101376, 102400, 1536, 24, 8, true, false, false},
}};

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

const Target* find_target(std::string_view name) {
  for (const Target& target : kTargets) {
    const bool without_suffix =
        target.name.ends_with('a') && name == target.name.substr(0, target.name.size() - 1);
    if (target.name == name || without_suffix) return &target;
  }
  return nullptr;
}

const Target* target_for_device(int major, int minor) {
  const int sm = (major * 10) + minor;
  const Target* best = nullptr;
  for (const Target& target : kTargets) {
    if (target.sm == sm) return &target;
    // A later minor version is held to the smallest limits of its family. wgmma does not carry over.
    const bool carries_over = !target.has_wgmma && target.sm / 10 == major && target.sm < sm;
    if (carries_over && (best == nullptr || target.shared_bytes_per_sm <= best->shared_bytes_per_sm))
      best = &target;
  }
  return best;
}

const Target& default_target() { return *find_target("sm_90a"); }

}  // namespace tilewright
