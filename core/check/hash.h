#pragma once

#include "numeric/portable.h"

namespace tilewright::check {

using Bits = unsigned long long;

/// SplitMix64's finaliser: each bit of the result depends on every bit of `x`.
TW_PORTABLE constexpr Bits mix(Bits x) {
  x = (x + 0x9e3779b97f4a7c15ULL);
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

}  // namespace tilewright::check
