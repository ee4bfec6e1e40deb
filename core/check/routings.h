#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/routing.h"

namespace tilewright::check {

struct TrialRouting {
  Ends ends;
  std::string remark;  ///< Ends a trial's name.
};

/// What a check of a grouped problem tries beside the sample's routing: empty groups, groups of one row and
/// rows past the last end; all rows in one group; and ends that are negative, decrease and pass m.
std::vector<TrialRouting> trial_routings(std::int64_t groups, std::int64_t rows, std::uint64_t seed);

}  // namespace tilewright::check
