#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "check/trial.h"
#include "ir/call.h"
#include "simulate/ordering.h"

namespace tilewright::simulate {

/// A tensor or the workspace, made a page at a time as it is touched. No access crosses a page: each is
/// aligned, and 16 bytes at most.
class Allocation {
 public:
  static constexpr int kPageBytes = 1024;

  /// Who wrote a word of the workspace, in a kernel whose blocks hand each other data.
  struct Writer {
    const ir::Launch* launch = nullptr;
    std::int64_t cluster = 0;
    int warp = 0;
    Time time = 0;
  };

  struct Page {
    std::array<std::byte, kPageBytes> bytes;
    std::array<std::uint64_t, kPageBytes / 64> written{};  ///< A bit for each byte.
    std::vector<Writer> writers;                           ///< Empty until one is recorded.

    [[nodiscard]] bool is_written(std::int64_t address, int count) const {
      return (~written[within(address) / 64] & bits(address, count)) == 0;
    }
    void mark_written(std::int64_t address, int count) {
      written[within(address) / 64] |= bits(address, count);
    }
    std::byte* at(std::int64_t address) { return &bytes[within(address)]; }
    Writer& writer(std::int64_t address) {
      writers.resize(kPageBytes / 4);
      return writers[within(address) / 4];
    }

   private:
    static std::size_t within(std::uint64_t address) { return address % kPageBytes; }
    static std::uint64_t bits(std::uint64_t address, int count) {
      return ((std::uint64_t{1} << count) - 1) << (address % 64);
    }
  };

  using Fill = std::function<void(std::int64_t address, Page& page)>;

  /// Pages that are never written may be dropped, and made again.
  Allocation(Fill fill, bool writable) : fill_(std::move(fill)), writable_(writable) {}

  /// The page that holds `address`; valid until the next call.
  Page& page(std::int64_t address) {
    const std::int64_t number = address >> std::countr_zero(unsigned{kPageBytes});
    const Recent& recent = recent_[slot_of(number)];
    return recent.number == number ? *recent.page : find(number);
  }
  /// The first address of each page that exists, in order.
  [[nodiscard]] std::vector<std::int64_t> page_addresses() const;
  [[nodiscard]] bool writable() const { return writable_; }
  /// What making pages has cost, as Options::budget counts.
  [[nodiscard]] std::int64_t work() const { return work_; }

 private:
  static constexpr int kRecentBits = 12;
  struct Recent {
    std::int64_t number = -1;
    Page* page = nullptr;
  };

  /// Rows lie a power of two apart, so the low bits alone would collide.
  static std::size_t slot_of(std::uint64_t number) {
    return (number * 0x9e3779b97f4a7c15ULL) >> (64 - kRecentBits);
  }
  Page& find(std::int64_t number);

  Fill fill_;
  bool writable_;
  std::unordered_map<std::int64_t, Page> pages_;
  std::vector<Recent> recent_ = std::vector<Recent>(std::size_t{1} << kRecentBits);
  std::int64_t work_ = 0;
};

/// A global buffer: a tensor, or a part of the workspace.
struct GlobalBuffer {
  const ir::BufferNode* node = nullptr;
  Allocation* allocation = nullptr;
  std::int64_t start = 0;  ///< In its allocation, in bytes.
  std::int64_t bytes = 0;
  int alignment = 1;  ///< All that is known of its allocation's address.
  bool is_scratch = false;
  bool starts_defined = false;
  int padded_result = kNoTensor;  ///< If it is a result with padding, which is not ours to write.
};

/// The global memory of one call.
class GlobalMemory {
 public:
  GlobalMemory(const ir::Program& program, const ir::Call& call, const check::Trial& trial);

  /// Gives a tensor these contents in place of the trial's. They must last as long as the memory.
  void lend(int tensor, std::span<const std::byte> bytes);

  [[nodiscard]] const GlobalBuffer& buffer(const ir::BufferNode* node) const;
  [[nodiscard]] Allocation& tensor(int index) { return *allocations_[index]; }
  [[nodiscard]] Allocation& workspace() { return *allocations_.back(); }
  [[nodiscard]] std::int64_t work() const;

  /// Each traps what is outside the buffer, unwritten, or not the kernel's to write. `offset` is in bytes.
  const std::byte* read(const GlobalBuffer& buffer, std::int64_t offset, int bytes, int lane) const {
    if (offset < 0 || offset > buffer.bytes - bytes) trap_outside("reads", buffer, offset, lane);
    const std::int64_t address = buffer.start + offset;
    Allocation::Page& page = buffer.allocation->page(address);
    if (!buffer.starts_defined && !page.is_written(address, bytes)) check_unwritten(buffer, offset, lane);
    return page.at(address);
  }
  std::byte* write(const GlobalBuffer& buffer, std::int64_t offset, int bytes, int lane) const;

  /// A kernel was only sampled: from now on, workspace that it would have written reads as NaN.
  void allow_gaps() { has_gaps_ = true; }
  [[nodiscard]] bool has_gaps() const { return has_gaps_; }
  /// Integers have no NaN to show what a gap has fed. So once a lane has read one, nothing that it stores in
  /// C counts as written for the rest of the cluster; nor, if `lanes_share` data, what any other lane stores.
  void enter_cluster(bool lanes_share) {
    lanes_share_ = lanes_share;
    misled_lanes_ = 0;
  }

  /// Counts time stamps, whose order is all that the simulator knows of time.
  std::uint32_t tick() { return ticks_ += 100; }

  static std::string name(const GlobalBuffer& buffer, std::int64_t offset);

 private:
  [[noreturn]] static void trap_outside(const char* verb, const GlobalBuffer& buffer, std::int64_t offset,
                                        int lane);
  void check_unwritten(const GlobalBuffer& buffer, std::int64_t offset, int lane) const;

  const check::Trial* trial_;
  std::vector<std::unique_ptr<Allocation>> allocations_;  ///< The tensors, then the workspace.
  std::vector<GlobalBuffer> buffers_;
  std::uint32_t ticks_ = 0;
  bool has_gaps_ = false;
  bool lanes_share_ = false;
  mutable std::uint32_t misled_lanes_ = 0;
};

}  // namespace tilewright::simulate
