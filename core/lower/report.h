#pragma once

#include <string>

#include "support/diagnostic.h"

namespace tilewright::lowering {

/// What passes have to say that does not stop them. An error that leaves the kernel well formed goes here, so
/// that the later passes' errors are reported with it; any other is thrown as a Refusal.
struct Report {
  Diagnostics warnings;
  Diagnostics errors;

  void error(Span span, std::string message) { errors.push_back({span, std::move(message)}); }
  void warn(Span span, std::string message) {
    warnings.push_back({span, std::move(message), Severity::Warning});
  }
};

}  // namespace tilewright::lowering
