#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "analyze/analyze.h"
#include "analyze/request.h"
#include "analyze/shape.h"
#include "simulate/integers.h"

namespace tilewright::analyze {

/// What warps ask of each unit of a multiprocessor.
struct Demand {
  double instructions = 0;
  double f32_products = 0;
  double mma_products = 0;
  double wgmma_products = 0;
  double l1_cycles = 0;
  double l2_bytes = 0;         ///< Read, and written by TMA.
  double stored_sectors = 0;   ///< Written by lanes, which wait their turn to do it.
  double remote_requests = 0;  ///< For the shared memory of another block.
  double boxes = 0;            ///< That TMA moves.
  double spare_bytes = 0;      ///< Of lines that TMA loads in part, at the cost of whole ones.

  void add(const Demand& other, double times);
};

/// Books the requests of sampled warps to the accesses of a kernel. Requests collect over a stretch of
/// straight code, where the CUDA compiler drops a repeated load and joins neighbours in shared memory into
/// one access.
class Ledger {
 public:
  /// What a stretch has asked.
  struct Stretch {
    Demand demand;
    int loaded_words = 0;  ///< Into each lane's registers, for direct use.
  };

  Ledger(const simulate::Code& code, const CodeShape& shape, int kernel, std::vector<Access>& accesses);

  void start_block() { seen_.clear(); }
  void request(const simulate::Instruction& instruction, int place, bool writes, Means means,
               const simulate::Integers& integers, simulate::Mask lanes);
  /// A transfer with no lanes, which is always coalesced and free of conflicts.
  void transfer(const simulate::Instruction& instruction, const ir::BufferNode& buffer, bool writes,
                Means means, std::int64_t bytes, double times);
  /// Ends the stretch, which the call runs `times` times.
  Stretch settle(double times);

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
                 Means means, int bytes);
  int pattern_of(const simulate::Integers::Values& offsets, simulate::Mask lanes);
  [[nodiscard]] Request request_of(const Entry& entry, int bytes) const;
  const Cost& cost_of(const Entry& entry, int bytes);
  void note_worst(const Entry& entry);
  [[nodiscard]] std::size_t joinable(std::span<const Entry> entries) const;
  void book(const Entry& entry, int bytes, double times, Stretch& stretch);
  int unseen_bytes(const Entry& entry, int bytes);

  const simulate::Code* code_;
  const CodeShape* shape_;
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
