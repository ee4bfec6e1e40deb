#pragma once

// Which calls a check makes. docs/checking.md says what each is for.

#include <cstdint>
#include <vector>

#include "check/trial.h"

namespace tilewright::check {

struct CheckOptions {
  std::uint64_t seed = 1;
  bool infinities =
      false;  ///< Adds a call on Data::Infinities, and one in which a zero factor hides NaNs in A and B.
  bool other_routings = true;  ///< Adds the calls of check/routings.h to those of a grouped problem.
};

/// In order. They share one workspace, so that state left by one call spoils the next. `promotion_depth` is
/// the kernel's, as in ir::Program.
std::vector<Trial> plan_trials(const Workload& workload, const ir::Arguments& arguments,
                               std::int64_t promotion_depth, const CheckOptions& options);

/// A seed that differs from call to call.
std::uint64_t fresh_seed();

}  // namespace tilewright::check
