#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "simulate/code.h"
#include "simulate/ordering.h"

namespace tilewright::simulate {

/// The address at which a swizzle of that many bytes (or 0) keeps what would be at `address`.
constexpr std::int64_t swizzled(std::int64_t address, int swizzle_bytes) {
  return swizzle_bytes == 0 ? address : address ^ ((address >> 3) & (swizzle_bytes - 16));
}

/// One block's shared memory. It remembers the last write of each cell and every read since, and traps an
/// access that is not ordered after those that it conflicts with.
class SharedMemory {
 public:
  /// What a reader needs, beyond order, to see a write.
  enum class Path : std::uint8_t { Direct, AsyncProxy };

  struct Accessor {
    const Knowledge* knowledge = nullptr;
    Stamp stamp;
    Path path = Path::Direct;
  };

  SharedMemory(const Code& code, std::int64_t bytes, Agents agents, int warps_per_block);
  void reset();

  [[nodiscard]] std::byte* at(std::int64_t address) { return &bytes_[address]; }
  /// Records a read; false if some of it was never written.
  [[nodiscard]] bool read(std::int64_t address, int bytes, const Accessor& reader);
  /// The same for each of those lanes, at its own address; returns those that read something never written.
  [[nodiscard]] Mask read(const PerLane<std::int64_t>& addresses, Mask lanes, int bytes, Accessor reader);
  void write(std::int64_t address, int bytes, const Accessor& writer);
  [[nodiscard]] const Stamp& last_write(std::int64_t address) const {
    return cells_[address >> shift_].write;
  }

 private:
  static constexpr int kReaderBits = 32;

  struct Cell {
    Stamp write;
    std::uint32_t readers = 0;  ///< A bit for the agents of each group that has read since.
  };
  struct Read {
    Time time = 0;
    std::uint32_t place : 26 = 0;
    std::uint32_t lane : 6 = 0;
  };

  std::vector<Read>& reads_of(int agent);
  bool record_read(std::int64_t address, int bytes, const Accessor& reader, Read* reads, std::uint32_t group);
  void check_path(const Stamp& write, std::int64_t address, const Accessor& reader) const;
  void check_reads(std::size_t cell, const Accessor& writer) const;
  [[noreturn]] void conflict(const Stamp& earlier, bool earlier_wrote, std::int64_t address,
                             const Accessor& later, bool later_writes) const;
  [[nodiscard]] std::string name_agent(const Stamp& stamp) const;

  const Code* code_;
  Agents agents_;
  int warps_per_block_;
  int shift_;  ///< From an address to its cell.
  std::vector<std::byte> bytes_;
  std::vector<Cell> cells_;
  std::vector<std::vector<Read>> reads_;  ///< Each agent's last read of each cell; empty until it reads.
  std::vector<std::uint8_t> group_of_;    ///< For each agent that has read.
  std::array<std::vector<int>, kReaderBits> groups_;
  int readers_ = 0;
};

}  // namespace tilewright::simulate
