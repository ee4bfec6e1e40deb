#pragma once

#include <cstdint>
#include <string_view>

namespace tilewright {

/// FNV-1a. Unlike std::hash it is the same in every build, so it may be stored.
constexpr std::uint64_t stable_hash(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325ULL;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3ULL;
  return hash;
}

}  // namespace tilewright
