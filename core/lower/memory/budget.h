#pragma once

// What a kernel takes of an SM, and what it may take: shared memory and registers.

#include <optional>
#include <vector>

#include "ir/program.h"
#include "tile/kernel.h"

namespace tilewright::lowering {

/// Shared buffers of different phases are never live together, unless a loop takes the kernel through them
/// again. The last two are live beside all others.
enum class Phase : std::uint8_t { Caches, ThreadReduction, ClusterReduction, Output, EpilogueInputs, Always };

struct SharedBuffer {
  ir::Buffer buffer;
  Phase phase = Phase::Caches;
  ir::Origin origin;

  [[nodiscard]] std::int64_t bytes() const { return buffer->count * bytes_of(buffer->element); }
  [[nodiscard]] bool is_scratch() const {
    return phase == Phase::ThreadReduction || phase == Phase::ClusterReduction;
  }
};

/// Those that the kernel's pipelines and operations name.
std::vector<SharedBuffer> shared_buffers(const TileKernel& kernel);

/// Whether the phases can use the same bytes.
bool phases_overlap(const TileKernel& kernel);

struct SharedLayout {
  std::vector<ir::SharedPlacement> placements;
  std::int64_t bytes = 0;
};

SharedLayout lay_out_shared(std::vector<SharedBuffer> buffers, bool overlap);
SharedLayout lay_out_shared(const TileKernel& kernel);

/// The blocks that the schedule wants on an SM.
std::int64_t blocks_wanted(const Context& context);
/// The shared memory that leaves each of them.
std::int64_t shared_limit(const Context& context);

/// What a thread needs beside its accumulators, if ptxas is not to be cramped.
inline constexpr int kComfortableSpareRegisters = 48;

std::int64_t accumulator_registers(const TileKernel& kernel);

/// The registers that launch bounds leave each thread of that many blocks.
int register_cap(const Threads& threads, std::int64_t blocks);

/// The registers of a producer and of a consumer after setmaxnreg, if the consumers need that.
struct HandOver {
  int producer = 0;
  int consumer = 0;
};
std::optional<HandOver> register_hand_over(const TileKernel& kernel);

}  // namespace tilewright::lowering
