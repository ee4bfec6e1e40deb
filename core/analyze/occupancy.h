#pragma once

#include <cstdint>
#include <string_view>

#include "target/card.h"
#include "target/target.h"

namespace tilewright::analyze {

enum class Limiter : std::uint8_t { Threads, Registers, SharedMemory, Blocks };

/// "threads", "registers", "shared memory" or "the number of blocks".
std::string_view name_of(Limiter limiter);

/// What one SM holds at once.
struct Occupancy {
  int blocks = 0;
  int warps = 0;
  double share = 0;  ///< Of the warps that it could hold.
  Limiter limiter = Limiter::Threads;
};

/// How many of the card's SMs clusters of that many blocks can fill.
int fillable_sms(const CardSpec& card, int cluster);

/// As cuda_occupancy.h computes it, which a build without the CUDA Toolkit lacks.
Occupancy occupancy_of(const Target& target, int threads, int registers, std::int64_t shared_bytes);

}  // namespace tilewright::analyze
