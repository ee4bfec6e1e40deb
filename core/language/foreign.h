#pragma once

#include <optional>
#include <string_view>

#include "support/diagnostic.h"

namespace tilewright::language {

/// The page that the message of foreign_script names.
inline constexpr std::string_view kTranslationPage = "from-tvm-and-triton.md";

/// The one thing to say of a Python script for TVM or Triton, at the line that gives it away.
std::optional<Diagnostic> foreign_script(std::string_view text);

}  // namespace tilewright::language
