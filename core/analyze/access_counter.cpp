#include "analyze/access_counter.h"

#include <algorithm>

#include "check/hash.h"

namespace tilewright::analyze {
namespace {

constexpr simulate::PerLane<std::uint64_t> kLaneKeys = [] {
  simulate::PerLane<std::uint64_t> keys{};
  for (int lane = 0; lane < kWarpSize; ++lane) keys[lane] = check::mix(lane);
  return keys;
}();

}  // namespace

void Demand::add(const Demand& other, double times) {
  for (double Demand::* const member :
       {&Demand::instructions, &Demand::conversions, &Demand::f32_products, &Demand::tensor_products,
        &Demand::tensor_cycles, &Demand::l1_cycles, &Demand::loaded_bytes, &Demand::stored_sectors,
        &Demand::remote_bytes, &Demand::boxes, &Demand::lines, &Demand::straddled_lines, &Demand::zero_lines,
        &Demand::tma_loaded_bytes, &Demand::tma_stored_bytes, &Demand::streamed_bytes,
        &Demand::received_bytes})
    this->*member += other.*member * times;
}

AccessCounter::AccessCounter(const simulate::Code& code, const CodeStructure& structure, int kernel,
                             std::vector<Access>& accesses)
    : code_(&code),
      structure_(&structure),
      kernel_(kernel),
      accesses_(&accesses),
      access_of_place_(code.places.size(), -1) {}

int AccessCounter::access_for(const simulate::Instruction& instruction, const ir::BufferNode& buffer,
                              bool writes, AccessMethod method, int bytes) {
  const ir::Origin& origin = instruction.stmt->origin;
  const auto found = std::ranges::find_if(*accesses_, [&](const Access& access) {
    return access.kernel == kernel_ && access.origin.operation == origin.operation &&
           access.writes == writes && access.method == method && access.worst.bytes == bytes &&
           access.buffer == buffer.name;
  });
  if (found != accesses_->end()) return static_cast<int>(found - accesses_->begin());
  accesses_->push_back({buffer.name, buffer.scope, writes, method, kernel_, origin, {.bytes = bytes}});
  return static_cast<int>(accesses_->size()) - 1;
}

int AccessCounter::pattern_of(const simulate::Integers::Values& offsets, simulate::Mask lanes) {
  const std::int64_t first = offsets[simulate::first_lane(lanes)];
  std::uint64_t hash = lanes;
  simulate::for_lanes(
      lanes, [&](int lane) { hash += kLaneKeys[lane] * static_cast<std::uint64_t>(offsets[lane] - first); });
  const auto [known, is_new] = pattern_of_hash_.try_emplace(hash, static_cast<int>(patterns_.size()));
  if (is_new) {
    Request& pattern = patterns_.emplace_back(Request{.lanes = lanes});
    simulate::for_lanes(lanes, [&](int lane) { pattern.addresses[lane] = offsets[lane] - first; });
  }
  return known->second;
}

void AccessCounter::request(const simulate::Instruction& instruction, int place_index, bool writes,
                            AccessMethod method, const simulate::Integers& integers, simulate::Mask lanes) {
  const simulate::Place& place = code_->places[place_index];
  if (lanes == 0) return;
  int& access = access_of_place_[place_index];
  if (access < 0) access = access_for(instruction, *place.buffer, writes, method, place.bytes);
  const simulate::Integers::Values offsets = integers.offsets(place);
  const bool is_shared = place.scope == ir::Scope::Shared;
  // Nothing tells the compiler how a global pointer is aligned.
  entries_.push_back({access, pattern_of(offsets, lanes),
                      offsets[simulate::first_lane(lanes)] + (is_shared ? place.base : 0),
                      is_shared && method == AccessMethod::Plain ? structure_->known_alignment(place) : 0,
                      instruction.opcode == simulate::Opcode::Load});
}

void AccessCounter::transfer(const simulate::Instruction& instruction, const ir::BufferNode& buffer,
                             bool writes, AccessMethod method, std::int64_t bytes, double times) {
  Access& access = (*accesses_)[access_for(instruction, buffer, writes, method, static_cast<int>(bytes))];
  const bool is_global = buffer.scope == ir::Scope::Global;
  const int unit = is_global ? kSectorBytes : kLineBytes;
  const auto transactions = static_cast<int>((bytes + unit - 1) / unit);
  access.sectors = access.least_sectors = is_global ? transactions : 0;
  access.bank_ways = is_global ? 0 : 1;
  access.requests += times;
  access.transactions += transactions * times;
  access.least_transactions += transactions * times;
  access.bytes += static_cast<double>(bytes) * times;
  if (is_global && !writes) access.fetched += static_cast<double>(bytes) * times;
}

Request AccessCounter::request_of(const Entry& entry, int bytes) const {
  Request request = patterns_[entry.pattern];
  request.bytes = bytes;
  simulate::for_lanes(request.lanes, [&](int lane) { request.addresses[lane] += entry.address; });
  return request;
}

const Cost& AccessCounter::cost_of(const Entry& entry, int bytes) {
  const Access& access = (*accesses_)[entry.access];
  const bool is_global = access.scope == ir::Scope::Global;
  const bool may_pair = !access.writes && access.method == AccessMethod::Plain;
  // Moving all lanes by whole words only renames the banks.
  const std::uint64_t phase = entry.address & ((is_global ? kLineBytes : kBankBytes) - 1);
  const std::uint64_t key = (static_cast<std::uint64_t>(entry.pattern) << 16) | (phase << 8) | (bytes << 2) |
                            (is_global ? 2 : 0) | (may_pair ? 1 : 0);
  const auto [known, is_new] = costs_.try_emplace(key);
  if (is_new)
    known->second =
        is_global ? global_cost(request_of(entry, bytes)) : shared_cost(request_of(entry, bytes), may_pair);
  return known->second;
}

void AccessCounter::note_worst(const Entry& entry) {
  Access& access = (*accesses_)[entry.access];
  const Cost& cost = cost_of(entry, access.worst.bytes);
  if (access.scope == ir::Scope::Global) {
    if (cost.transactions <= access.sectors) return;
    access.sectors = cost.transactions;
    access.least_sectors = cost.least;
  } else {
    if (cost.ways <= access.bank_ways) return;
    access.bank_ways = cost.ways;
    access.lanes_at_once = cost.lanes_at_once;
  }
  access.worst = request_of(entry, access.worst.bytes);
}

/// How many of the sorted entries, from the first on, make one access.
std::size_t AccessCounter::joinable(std::span<const Entry> entries) const {
  const Entry& first = entries.front();
  const int bytes = (*accesses_)[first.access].worst.bytes;
  for (int width = kWidestAccess; width > bytes; width /= 2) {
    const std::size_t count = width / bytes;
    if (first.alignment < width || first.address % width != 0 || count > entries.size()) continue;
    const Entry& last = entries[count - 1];
    if (last.access == first.access && last.pattern == first.pattern &&
        last.address == first.address + width - bytes)
      return count;
  }
  return 1;
}

/// L1 is taken to keep what the block has read, and the rest of each sector until it is asked for.
int AccessCounter::unseen_bytes(const Entry& entry, int bytes) {
  const Request& pattern = patterns_[entry.pattern];
  int unseen = 0;
  simulate::for_lanes(pattern.lanes, [&](int lane) {
    const std::uint64_t address = entry.address + pattern.addresses[lane];
    std::uint32_t& seen = seen_[(address / kSectorBytes) ^ (static_cast<std::uint64_t>(entry.access) << 48)];
    const std::uint32_t wanted = simulate::first_lanes(bytes) << (address % kSectorBytes);
    unseen += std::popcount(wanted & ~seen);
    seen |= wanted;
  });
  return unseen;
}

void AccessCounter::record(const Entry& entry, int bytes, double times, BasicBlock& basic_block) {
  Access& access = (*accesses_)[entry.access];
  const Cost& cost = cost_of(entry, bytes);
  access.requests += times;
  access.transactions += cost.transactions * times;
  access.least_transactions += cost.least * times;
  access.bytes += bytes * std::popcount(patterns_[entry.pattern].lanes) * times;

  Demand& demand = basic_block.demand;
  // The data of a cp.async passes through once, and that is counted with its write.
  if (access.method != AccessMethod::AsyncCopy || access.writes) demand.l1_cycles += cost.l1_cycles;
  ++demand.instructions;
  if (entry.is_value) {
    basic_block.loaded_words += (bytes + 2) / 4;
    if (access.worst.bytes == 2) demand.instructions += bytes / 2.0;  // to widen each
  }
  if (access.scope != ir::Scope::Global) return;
  ++demand.instructions;  // for its 64-bit address
  if (access.writes) {
    demand.stored_sectors += cost.transactions;
  } else {
    const int fetched =
        access.method == AccessMethod::Plain ? unseen_bytes(entry, bytes) : cost.transactions * kSectorBytes;
    demand.loaded_bytes += fetched;
    ++basic_block.global_loads;
    access.fetched += fetched * times;
  }
}

AccessCounter::BasicBlock AccessCounter::end_basic_block(double times) {
  std::ranges::sort(entries_);
  const auto repeats = [&](const Entry& a, const Entry& b) {
    return a.access == b.access && a.pattern == b.pattern && a.address == b.address &&
           (*accesses_)[a.access].method == AccessMethod::Plain;
  };
  entries_.erase(std::ranges::unique(entries_, repeats).begin(), entries_.end());
  for (const Entry& entry : entries_) note_worst(entry);

  BasicBlock basic_block;
  for (std::span<const Entry> rest = entries_; !rest.empty();) {
    const std::size_t count = joinable(rest);
    record(rest.front(), (*accesses_)[rest.front().access].worst.bytes * static_cast<int>(count), times,
           basic_block);
    rest = rest.subspan(count);
  }
  entries_.clear();
  return basic_block;
}

}  // namespace tilewright::analyze
