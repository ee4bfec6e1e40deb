#include "language/foreign.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "language/text.h"

namespace tilewright::language {

std::optional<Diagnostic> foreign_script(std::string_view text) {
  // No statement of a schedule starts with any of these.
  constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"import tvm", "TVM"},
      {"from tvm", "TVM"},
      {"@tvm.", "TVM"},
      {"@T.prim_func", "TVM"},
      {"@I.ir_module", "TVM"},
      {"@autotvm.", "TVM"},
      {"s = te.create_schedule", "TVM"},
      {"import triton", "Triton"},
      {"from triton", "Triton"},
      {"@triton.", "Triton"},
  });
  for (int number = 1; const std::string_view line : lines_of(text)) {
    const std::size_t indent = std::min(line.size(), line.find_first_not_of(" \t"));
    for (const auto& [sign, system] : kSigns) {
      if (!line.substr(indent).starts_with(sign)) continue;
      return Diagnostic{
          {number, static_cast<int>(indent) + 1, static_cast<int>(sign.size())},
          fmt::format("this is a {} script, not a schedule; docs/{} shows how to write the same here", system,
                      kTranslationPage)};
    }
    ++number;
  }
  return std::nullopt;
}

}  // namespace tilewright::language
