#pragma once

// How a careful user would compute a workload with cuBLAS. docs/measuring.md describes the plans.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "check/trial.h"
#include "gpu/baseline_plan.h"
#include "ir/call.h"

namespace tilewright::gpu {

struct Baselines {
  std::vector<baseline::Plan> plans;  ///< None if a size is 0.
  /// The passes' kernels, by their numbers, and their CUDA text, which follows elementwise_library().
  std::vector<std::string> symbols;
  std::string source;
  /// The check that a whole plan must pass.
  std::vector<check::Trial> trials;
  /// If not 0, the product may be off by this further share of its magnitude, as it is rounded before the
  /// epilogue.
  double slack = 0;
};

/// Whether a kernel with that ir::Program::promotion_depth is like cuBLASLt's fast accumulation.
bool is_fast_accumulation(std::int64_t promotion_depth);

/// The plans hold the scalars of `arguments` as constants. `name` begins each symbol, and the kernels lie in
/// the namespace NAME_passes.
Baselines plan_baselines(const Workload& written, const ir::Arguments& arguments,
                         std::int64_t promotion_depth, std::string_view name = "baseline");

/// A trial's rules with Baselines::slack.
check::Rules loosened(check::Rules rules, double slack);

}  // namespace tilewright::gpu
