#pragma once

// In which order a launcher of several kernels tries them.

#include <span>
#include <vector>

#include "export/export.h"

namespace tilewright::exporting {

/// Of the kernels that take a call, the launcher runs one of the lowest rank, and of those the one whose
/// tuned sizes lie nearest.
struct Choice {
  const ScheduledProgram* entry = nullptr;
  int rank = 0;                  ///< The fewer sizes it takes, the lower.
  std::vector<Sizes> tuned_for;  ///< Its sample, and the sizes that its schedule lists after `tuned`.
};

/// By rank, then by the volume of the sample.
std::vector<Choice> rank_programs(std::span<const ScheduledProgram> programs);

}  // namespace tilewright::exporting
