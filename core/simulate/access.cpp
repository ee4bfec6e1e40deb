// Loads, stores and copies that a thread makes itself.

#include <algorithm>
#include <cstring>

#include "simulate/cluster.h"

namespace tilewright::simulate {
namespace {

constexpr std::int64_t kWorkOfAGlobalLane = 4;
constexpr std::int64_t kWorkOfASharedLane = 6;

/// Reads `bytes` bytes for each lane, from where `source` says.
template <typename Source>
void gather(Words* words, Mask lanes, int bytes, const Source& source) {
  if (bytes == 4) {
    for_lanes(lanes, [&](int lane) { std::memcpy(&(*words)[lane], source(lane), 4); });
    return;
  }
  for_lanes(lanes, [&](int lane) {
    const std::byte* const from = source(lane);
    (*words)[lane] = std::to_integer<std::uint32_t>(from[0]) |
                     (bytes > 1 ? std::to_integer<std::uint32_t>(from[1]) << 8U : 0);
    for (std::ptrdiff_t i = 0; i < bytes / 4; ++i) std::memcpy(&words[i][lane], from + (4 * i), 4);
  });
}

void from_lane(std::byte* to, const Words* words, int lane, int bytes) {
  for (int i = 0; i < bytes % 4; ++i) to[i] = static_cast<std::byte>((*words)[lane] >> (8 * i));
  for (std::ptrdiff_t i = 0; i < bytes / 4; ++i) std::memcpy(to + (4 * i), &words[i][lane], 4);
}

}  // namespace

Integers::Values Cluster::addresses(const Warp& warp, const Place& place, Mask lanes) const {
  Integers::Values offsets = warp.integers.offsets(place);
  const bool is_global = place.scope == ir::Scope::Global;
  const GlobalBuffer* const global = is_global ? globals_[place.base] : nullptr;
  const std::int64_t start = is_global ? global->start : place.base;
  const std::int64_t last =
      (is_global ? global->bytes : place.buffer->count * place.element_bytes) - place.bytes;
  for_lanes(lanes, [&](int lane) {
    const std::int64_t offset = offsets[lane];
    if (!is_global && (offset < 0 || offset > last)) {
      trap(FaultKind::OutOfBounds, lane, "accesses {} bytes at {}, outside its {} elements", place.bytes,
           place.name_at(start + offset), place.buffer->count);
    }
    if (((start + offset) & (place.bytes - 1)) != 0) {
      trap(FaultKind::Misaligned, lane, "accesses {} bytes at {}, which is not aligned to them", place.bytes,
           place.name_at(is_global ? offset : start + offset));
    }
  });
  if (!is_global) {
    for (std::int64_t& offset : offsets)
      offset = static_cast<std::int64_t>(static_cast<std::uint64_t>(offset) + start);
    return offsets;
  }
  check_predecessor(warp, first_lane(lanes));
  if (place.bytes > global->alignment) {
    trap(FaultKind::Misaligned, first_lane(lanes),
         "accesses {} bytes of {}, whose pointer need only be aligned to {}", place.bytes, place.buffer->name,
         global->alignment);
  }
  return offsets;
}

void Cluster::check_predecessor(const Warp& warp, int lane) const {
  if (blocks_[warp.rank].awaited_predecessor) return;
  trap(FaultKind::InFlight, lane, "touches global memory before waiting for the previous kernel");
}

int Cluster::checked_rank(std::int64_t rank, int lane) const {
  if (rank < 0 || rank >= kernel_->cluster) {
    trap(FaultKind::OutOfBounds, lane, "names rank {} in a cluster of {}", rank, kernel_->cluster);
  }
  return static_cast<int>(rank);
}

void Cluster::read_shared(Warp& warp, int rank, std::int64_t address, int bytes,
                          const SharedMemory::Accessor& reader) {
  if (!blocks_[rank].shared.read(address, bytes, reader))
    note_early_read(warp, reader.stamp.place, address, reader.stamp.lane);
}

void Cluster::note_early_read(const Warp& warp, int place, std::int64_t address, int lane) {
  if (early_read_) return;
  const std::string element = code_->places[place].name_at(address);
  early_read_ = describe(
      {FaultKind::Uninitialised, lane, "reads " + element + " before anything is written there"}, warp);
}

void Cluster::check_hand_over(const Warp& warp, const GlobalBuffer& buffer, std::int64_t offset,
                              int lane) const {
  const std::int64_t address = buffer.start + offset;
  const Allocation::Writer writer = buffer.allocation->page(address).writer(address);
  if (writer.launch != state_.launch || writer.cluster == serial_) return;
  const std::string element = GlobalMemory::name(buffer, offset);
  const auto* move = warp.next->stmt->as<ir::Move>();
  if (move == nullptr || !move->coherent) {
    trap(FaultKind::MissingFence, lane, "reads {} through L1, though another block of this launch wrote it",
         element);
  }
  const auto known = handed_over_.find(writer.cluster);
  if (!has_counted_ || known == handed_over_.end() ||
      known->second[agents_.of(Track::DeviceWide, writer.warp)] < writer.time) {
    trap(FaultKind::MissingFence, lane,
         "reads {}, which another block wrote, with no device fence, barrier and atomic between them",
         element);
  }
}

void Cluster::load(Warp& warp, int place_index, Mask lanes, Words* out) {
  const Place& place = code_->places[place_index];
  if (place.scope == ir::Scope::Local) {
    warp.local.read(place, place.bytes, warp.integers, lanes, out);
    return;
  }
  const Integers::Values at = addresses(warp, place, lanes);
  const int bytes = place.bytes;
  if (place.scope == ir::Scope::Global) {
    const GlobalBuffer& buffer = *globals_[place.base];
    gather(out, lanes, bytes, [&](int lane) { return state_.memory->read(buffer, at[lane], bytes, lane); });
    if (hands_over_ && buffer.is_scratch)
      for_lanes(lanes, [&](int lane) { check_hand_over(warp, buffer, at[lane], lane); });
    work_ += kWorkOfAGlobalLane * std::popcount(lanes);
    return;
  }
  const SharedMemory::Accessor reader{&warp.knowledge,
                                      warp.knowledge.access(Track::Plain, lanes, place_index)};
  SharedMemory& shared = blocks_[warp.rank].shared;
  const Mask unwritten = shared.read(at, lanes, bytes, reader);
  if (unwritten != 0) note_early_read(warp, place_index, at[first_lane(unwritten)], first_lane(unwritten));
  gather(out, lanes, bytes, [&, base = shared.at(0)](int lane) { return base + at[lane]; });
  work_ += kWorkOfASharedLane * std::popcount(lanes) * (bytes / code_->narrowest_shared_access + 1) / 2;
}

void Cluster::store(Warp& warp, int place_index, Mask lanes, const Words* in, Track track) {
  const Place& place = code_->places[place_index];
  if (place.scope == ir::Scope::Local) {
    warp.local.write(place, place.bytes, warp.integers, lanes, in);
    return;
  }
  const Integers::Values at = addresses(warp, place, lanes);
  const int bytes = place.bytes;
  if (place.scope == ir::Scope::Global) {
    const GlobalBuffer& buffer = *globals_[place.base];
    for_lanes(lanes, [&](int lane) {
      from_lane(state_.memory->write(buffer, at[lane], bytes, lane), in, lane, bytes);
    });
    work_ += 2 * kWorkOfAGlobalLane * std::popcount(lanes);
    if (!hands_over_ || !buffer.is_scratch) return;
    const Time time = warp.knowledge.access(Track::Plain, lanes, place_index).time;
    for_lanes(lanes, [&](int lane) {
      const std::int64_t first = buffer.start + at[lane];
      for (std::int64_t address = first; address < first + bytes; address += 4) {
        buffer.allocation->page(address).writer(address) = {state_.launch, serial_, warp.number, time};
      }
    });
    return;
  }
  SharedMemory& shared = blocks_[warp.rank].shared;
  SharedMemory::Accessor writer{&warp.knowledge, warp.knowledge.access(track, lanes, place_index)};
  for_lanes(lanes, [&](int lane) {
    writer.stamp.lane = lane;
    shared.write(at[lane], bytes, writer);
    from_lane(shared.at(at[lane]), in, lane, bytes);
  });
  work_ += 2 * kWorkOfASharedLane * std::popcount(lanes) * (bytes / code_->narrowest_shared_access);
}

void Cluster::execute_load(Warp& warp, const Instruction& instruction) {
  const Format format = format_of(code_->places[instruction.place].buffer->element);
  if (instruction.opcode == Opcode::Load && format.bits == 32) {
    load(warp, instruction.place, warp.active, &warp.reals[instruction.to]);
    return;
  }
  Words bits{};
  load(warp, instruction.place, warp.active, &bits);
  if (instruction.opcode == Opcode::LoadIndex) {
    Integers::Values values;
    std::ranges::transform(bits, values.begin(),
                           [&](std::uint32_t word) { return decode_integer(format, word); });
    warp.integers.set(instruction.to, values);
    return;
  }
  std::ranges::transform(bits, warp.reals[instruction.to].begin(), [&](std::uint32_t word) {
    return format.is_integer() ? static_cast<std::uint32_t>(decode_integer(format, word))
                               : std::bit_cast<std::uint32_t>(decode(format, word));
  });
}

void Cluster::pack(const Warp& warp, const Instruction& instruction, const std::vector<ir::Expr>& values,
                   Packet& packet) const {
  const Format format = format_of(code_->places[instruction.place].buffer->element);
  const ir::Type type = values.front()->type;
  for (int i = 0; i < std::ssize(values); ++i) {
    const Reg reg = code_->lists[instruction.list + i];
    const int shift = i * format.bits % 32;
    Words& words = packet[i * format.bits / 32];
    for_lanes(warp.active, [&](int lane) {
      auto bits =
          is_data(type) ? warp.reals[reg][lane] : static_cast<std::uint32_t>(warp.integers.at(reg, lane));
      if (type == ir::Type::Real) bits = encode(format, std::bit_cast<float>(bits));
      words[lane] = shift == 0 ? bits : words[lane] | (bits << shift);
    });
  }
}

void Cluster::execute_copy(Warp& warp, const Instruction& instruction) {
  const Mask valid =
      instruction.a == kAbsent ? warp.active : warp.active & warp.integers.truth(instruction.a);
  std::array<Words, 4> packet;
  if (valid != kAllLanes) packet = {};
  if (valid != 0) load(warp, instruction.place + 1, valid, packet.data());
  store(warp, instruction.place, warp.active, packet.data(),
        instruction.opcode == Opcode::AsyncCopy ? Track::Copy : Track::Plain);
}

void Cluster::execute_async_store(Warp& warp, const Instruction& instruction) {
  const Place& place = code_->places[instruction.place];
  const Place& signal = code_->places[instruction.place + 2];
  const Integers::Values at = addresses(warp, place, warp.active);
  const Integers::Values signal_at = addresses(warp, signal, warp.active);
  Packet packet;
  load(warp, instruction.place + 1, warp.active, packet.data());
  for_lanes(warp.active, [&](int lane) {
    const int rank = checked_rank(warp.integers.at(instruction.a, lane), lane);
    land(warp, rank, signal, signal_at[lane], lane, place.bytes, [&](const Stamp& stamp) {
      SharedMemory& shared = blocks_[rank].shared;
      shared.write(at[lane], place.bytes, {&warp.knowledge, stamp});
      from_lane(shared.at(at[lane]), packet.data(), lane, place.bytes);
    });
  });
}

void Cluster::execute_convert_pair(Warp& warp, const Instruction& instruction) {
  const Format from = format_of(instruction.as<ir::ConvertPair>().type);
  const Format to = format_of(code_->places[instruction.place].buffer->element);
  Words bits{};
  load(warp, instruction.place + 1, warp.active, &bits);
  const Reg place = code_->lists[instruction.list];
  for_lanes(warp.active, [&](int lane) {
    const auto first = place == kAbsent ? 0 : static_cast<int>(warp.integers.at(place, lane)) * from.bits;
    const int apart = place == kAbsent ? from.bits : 16;
    // Each number passes through the narrow type, so one that it cannot hold shows in the result.
    const auto narrowed = [&](float value) { return decode(to, encode(to, value)); };
    const auto number = [&](Reg reg) { return narrowed(std::bit_cast<float>(warp.reals[reg][lane])); };
    const auto converted = [&](int which) {
      const float whole = narrowed(decode(from, (bits[lane] >> (first + (which * apart))) & from.mask()) -
                                   number(instruction.a));
      return encode(to, (whole * number(instruction.b)) + number(instruction.c));
    };
    bits[lane] = converted(0) | (converted(1) << 16U);
  });
  store(warp, instruction.place, warp.active, &bits);
  work_ += 400;
}

void Cluster::execute_time_stamp(Warp& warp, const Instruction& instruction) {
  const Mask lanes = warp.active & warp.integers.truth(instruction.a);
  if (lanes == 0) return;
  const std::uint32_t now = state_.memory->tick();
  const auto word = [&](int index, std::int64_t otherwise) {
    const Reg reg = code_->lists[instruction.list + index];
    Words all;
    all.fill(
        static_cast<std::uint32_t>(reg == kAbsent ? otherwise : warp.integers.at(reg, first_lane(lanes))));
    return all;
  };
  Packet record{word(0, 0), {}, word(1, now), word(2, warp.rank)};
  record[1].fill(now);
  store(warp, instruction.place, lanes, record.data());
}

void Cluster::execute_atomic(Warp& warp, const Instruction& instruction) {
  const Place& place = code_->places[instruction.place];
  ensure(place.scope == ir::Scope::Global, "only counters in global memory are modelled");
  const GlobalBuffer& buffer = *globals_[place.base];
  const Integers::Values at = addresses(warp, place, warp.active);
  Integers::Values before{};
  for_lanes(warp.active, [&](int lane) {
    std::int32_t count = 0;
    std::memcpy(&count, state_.memory->read(buffer, at[lane], sizeof count, lane), sizeof count);
    before[lane] = count;
    count += instruction.as<ir::AtomicIncrement>().by;
    std::memcpy(state_.memory->write(buffer, at[lane], sizeof count, lane), &count, sizeof count);
  });
  warp.integers.set(instruction.to, before);
  warp.knowledge.release(warp.active, handed_over_.try_emplace(serial_, agents_.count()).first->second);
  has_counted_ = true;
}

}  // namespace tilewright::simulate
