#include "simulate/local_memory.h"

#include <algorithm>

#include "simulate/trap.h"

namespace tilewright::simulate {
namespace {

[[noreturn]] void trap_unwritten(const Place& place, std::int64_t address, Mask lanes) {
  trap(FaultKind::Uninitialised, first_lane(lanes), "reads {} before anything is written there",
       place.name_at(address));
}

[[noreturn]] void trap_lent(const char* verb, const Place& place, std::int64_t address, Mask lanes) {
  trap(FaultKind::InFlight, first_lane(lanes), "{} {} while a wgmma still holds it: a wait is missing", verb,
       place.name_at(address));
}

std::uint32_t low_bytes(int count) { return (1U << (8 * count)) - 1; }

}  // namespace

void LocalMemory::reset() {
  std::ranges::fill(states_, State{});
  fences_ = 0;
  completed_ = 0;
}

void LocalMemory::allocate(const Place& place) {
  std::fill_n(states_.begin() + (place.base / 4), place.bytes / 4, State{});
}

inline std::int64_t LocalMemory::locate(const Place& place, int alignment, std::int64_t index, Mask mask) {
  index += place.offset;
  const std::int64_t count = place.buffer->count;
  if (index < 0 || index >= count ||
      (index * place.element_bytes) + place.bytes > count * place.element_bytes) {
    trap(FaultKind::OutOfBounds, first_lane(mask), "accesses {} bytes at {}[{}], outside its {} elements",
         place.bytes, place.buffer->name, index, count);
  }
  const std::int64_t address = place.base + (index * place.element_bytes);
  if ((address & (alignment - 1)) != 0) {
    trap(FaultKind::Misaligned, first_lane(mask), "accesses {}, which is not aligned to {} bytes",
         place.name_at(address), alignment);
  }
  return address;
}

inline void LocalMemory::read_at(const Place& place, std::int64_t address, Mask mask, Words* out) const {
  const std::int64_t first = address / 4;
  if (place.bytes < 4) {
    const auto byte = static_cast<int>(address % 4);
    const State& state = states_[first];
    const Mask written = state.written[byte] & state.written[byte + place.bytes - 1];
    if (!contains(written, mask)) trap_unwritten(place, address, mask & ~written);
    if (state.lent_until > completed_) trap_lent("reads", place, address, mask);
    Words parts;
    for (int lane = 0; lane < kWarpSize; ++lane)
      parts[lane] = (words_[first][lane] >> (8 * byte)) & low_bytes(place.bytes);
    blend(*out, parts, mask);
    return;
  }
  for (int i = 0; i < place.bytes / 4; ++i) {
    const State& state = states_[first + i];
    const Mask written = state.wholly_written();
    if (!contains(written, mask)) trap_unwritten(place, (first + i) * 4, mask & ~written);
    if (state.lent_until > completed_) trap_lent("reads", place, (first + i) * 4, mask);
    blend(out[i], words_[first + i], mask);
  }
}

inline void LocalMemory::write_at(const Place& place, std::int64_t address, Mask mask, const Words* in) {
  const std::int64_t first = address / 4;
  for (int i = 0; i < (place.bytes + 3) / 4; ++i) {
    State& state = states_[first + i];
    if (state.lent_until > completed_) trap_lent("writes", place, (first + i) * 4, mask);
    state.written_after_fence = fences_;
    if (place.bytes >= 4) {
      for (Mask& written : state.written) written |= mask;
      blend(words_[first + i], in[i], mask);
      continue;
    }
    const auto byte = static_cast<int>(address % 4);
    state.written[byte] |= mask;
    state.written[byte + place.bytes - 1] |= mask;
    const std::uint32_t changed = low_bytes(place.bytes) << (8 * byte);
    Words merged;
    for (int lane = 0; lane < kWarpSize; ++lane)
      merged[lane] = (words_[first][lane] & ~changed) | (((*in)[lane] << (8 * byte)) & changed);
    blend(words_[first], merged, mask);
  }
}

void LocalMemory::read(const Place& place, int alignment, const Integers& integers, Mask mask,
                       Words* out) const {
  if (const auto index = integers.common(place.index, mask)) {
    read_at(place, locate(place, alignment, *index, mask), mask, out);
    return;
  }
  for_lanes(mask, [&](int lane) {
    read_at(place, locate(place, alignment, integers.at(place.index, lane), bit(lane)), bit(lane), out);
  });
}

void LocalMemory::write(const Place& place, int alignment, const Integers& integers, Mask mask,
                        const Words* in) {
  if (const auto index = integers.common(place.index, mask)) {
    write_at(place, locate(place, alignment, *index, mask), mask, in);
    return;
  }
  for_lanes(mask, [&](int lane) {
    write_at(place, locate(place, alignment, integers.at(place.index, lane), bit(lane)), bit(lane), in);
  });
}

Words* LocalMemory::lend(const Place& place, const Integers& integers, Time time, bool overwrites) {
  const auto index = integers.common(place.index, kAllLanes);
  if (!index)
    trap(FaultKind::Illegal, Trap::kWholeWarp, "gives a wgmma registers of {} that differ from lane to lane",
         place.buffer->name);
  const std::int64_t first = locate(place, 4, *index, kAllLanes) / 4;
  for (std::int64_t word = first; word < first + (place.bytes / 4); ++word) {
    State& state = states_[word];
    if (overwrites && state.wholly_written() == 0)
      state = {{kAllLanes, kAllLanes, kAllLanes, kAllLanes}, 0, fences_ - 1};
    const Mask written = state.wholly_written();
    if (written != kAllLanes) trap_unwritten(place, word * 4, ~written);
    if (state.written_after_fence == fences_) {
      trap(FaultKind::MissingFence, Trap::kWholeWarp,
           "gives a wgmma {}, with no wgmma.fence since it was written", place.name_at(word * 4));
    }
    state.lent_until = time;
  }
  return &words_[first];
}

}  // namespace tilewright::simulate
