#include "check/report.h"

#include <array>

namespace tilewright::check {

std::string_view name_of(FaultKind kind) {
  constexpr std::array<std::string_view, 14> kNames{
      "wrong result", "out of bounds",   "misaligned access",   "uninitialised read", "unordered access",
      "missing wait", "missing fence",   "divergent barrier",   "deadlock",           "value out of range",
      "early exit",   "dirty workspace", "illegal instruction", "inconclusive"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace tilewright::check
