#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "simulate/code.h"
#include "simulate/integers.h"
#include "simulate/ordering.h"

namespace tilewright::simulate {

/// The local buffers of one warp's lanes. Values travel as words; a narrower value is in a word's low bits.
class LocalMemory {
 public:
  explicit LocalMemory(std::int64_t bytes) : words_(bytes / 4), states_(bytes / 4) {}

  void reset();
  void allocate(const Place& place);
  void read(const Place& place, int alignment, const Integers& integers, Mask mask, Words* out) const;
  void write(const Place& place, int alignment, const Integers& integers, Mask mask, const Words* in);

  /// Hands registers to a wgmma until `time` is complete. Another wgmma may use them meanwhile.
  /// If it `overwrites` them, they need hold nothing yet.
  Words* lend(const Place& place, const Integers& integers, Time time, bool overwrites = false);
  void wgmma_fence() { ++fences_; }
  void wgmma_completed(Time time) { completed_ = time; }

 private:
  struct State {
    std::array<Mask, 4> written{};  ///< The lanes that have written each byte.
    Time lent_until = 0;
    std::uint32_t written_after_fence = 0;

    [[nodiscard]] Mask wholly_written() const { return written[0] & written[1] & written[2] & written[3]; }
  };

  static std::int64_t locate(const Place& place, int alignment, std::int64_t index, Mask mask);
  void read_at(const Place& place, std::int64_t address, Mask mask, Words* out) const;
  void write_at(const Place& place, std::int64_t address, Mask mask, const Words* in);

  std::vector<Words> words_;
  std::vector<State> states_;
  std::uint32_t fences_ = 0;
  Time completed_ = 0;
};

}  // namespace tilewright::simulate
