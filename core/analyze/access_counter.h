#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "analyze/analyze.h"
#include "analyze/code_structure.h"
#include "analyze/request.h"
#include "simulate/integers.h"

namespace tilewright::analyze {

/// What warps ask of each unit of an SM.
struct Demand {
  double instructions = 0;
  double conversions = 0;  ///< Of pairs of narrow elements.
  double f32_products = 0;
  double tensor_products = 0;
  double tensor_cycles = 0;  ///< That those take.
  double l1_cycles = 0;
  // Of lanes.
  double loaded_bytes = 0;  ///< From L2.
  double stored_sectors = 0;
  double remote_bytes = 0;  ///< Stored into the shared memory of another block.
  // Of TMA. The lines are as in BoxLines.
  double boxes = 0;
  double lines = 0;
  double straddled_lines = 0;
  double zero_lines = 0;
  double tma_loaded_bytes = 0;
  double tma_stored_bytes = 0;
  double streamed_bytes = 0;  ///< Of those loaded, the ones with `evict=first`.
  double received_bytes = 0;  ///< Put into shared memory, from all the blocks of a cluster.

  void add(const Demand& other, double times);
  /// Between L2 and the SM, both ways.
  [[nodiscard]] double l2_bytes() const {
    return loaded_bytes + (stored_sectors * kSectorBytes) + tma_loaded_bytes + tma_stored_bytes;
  }
};

/// Adds the requests of sampled warps to the accesses of a kernel. Requests collect over a
/// basic block, where the CUDA compiler drops a repeated load and joins neighbours in shared memory into
/// one access.
class AccessCounter {
 public:
  /// What a basic block has asked.
  struct BasicBlock {
    Demand demand;
    int loaded_words = 0;  ///< Into each lane's registers, for direct use.
    int global_loads = 0;
  };

  AccessCounter(const simulate::Code& code, const CodeStructure& structure, int kernel,
                std::vector<Access>& accesses);

  void start_block() { seen_.clear(); }
  void request(const simulate::Instruction& instruction, int place, bool writes, AccessMethod method,
               const simulate::Integers& integers, simulate::Mask lanes);
  /// A transfer with no lanes, which is always coalesced and free of conflicts.
  void transfer(const simulate::Instruction& instruction, const ir::BufferNode& buffer, bool writes,
                AccessMethod method, std::int64_t bytes, double times);
  /// Ends the basic_block, which the call runs `times` times.
  BasicBlock end_basic_block(double times);

 private:
  struct Entry {
    int access = 0;
    int pattern = 0;
    std::int64_t address = 0;  ///< Of the first lane.
    std::int64_t alignment = 0;
    bool is_value = false;  ///< Loaded by an expression, not into a buffer.

    auto operator<=>(const Entry&) const = default;
  };

  int access_for(const simulate::Instruction& instruction, const ir::BufferNode& buffer, bool writes,
                 AccessMethod method, int bytes);
  int pattern_of(const simulate::Integers::Values& offsets, simulate::Mask lanes);
  [[nodiscard]] Request request_of(const Entry& entry, int bytes) const;
  const Cost& cost_of(const Entry& entry, int bytes);
  void note_worst(const Entry& entry);
  [[nodiscard]] std::size_t joinable(std::span<const Entry> entries) const;
  void record(const Entry& entry, int bytes, double times, BasicBlock& basic_block);
  int unseen_bytes(const Entry& entry, int bytes);

  const simulate::Code* code_;
  const CodeStructure* structure_;
  int kernel_;
  std::vector<Access>* accesses_;
  std::vector<int> access_of_place_;
  std::vector<Request> patterns_;  ///< Addresses relative to the first lane's.
  std::unordered_map<std::uint64_t, int> pattern_of_hash_;
  std::unordered_map<std::uint64_t, Cost> costs_;
  std::vector<Entry> entries_;
  std::unordered_map<std::uint64_t, std::uint32_t>
      seen_;  ///< The bytes of each sector that the block has read.
};

}  // namespace tilewright::analyze
