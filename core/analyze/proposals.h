#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analyze/advice.h"

namespace tilewright::analyze {

/// An edit that might mend something. Nothing has checked that it is even legal.
struct Proposal {
  std::string title;
  std::string text;
  std::vector<FindingKind> aims;  ///< Empty for a knob, which may mend anything.
};

/// `text` is decoded, and `schedule` is what it reads as with those overrides.
std::vector<Proposal> propose(std::string_view text, const Overrides& overrides, const Schedule& schedule,
                              const std::vector<Finding>& findings);

}  // namespace tilewright::analyze
