#include <algorithm>

#include "simulate/cluster.h"

namespace tilewright::simulate {
namespace {

constexpr std::int64_t kLargestCount = (1 << 20) - 1;

/// Calls `visit(lane, lanes)` for each set of lanes for which `key` is the same, with the first of them.
template <typename Key, typename Visit>
void for_alike_lanes(Mask lanes, const Key& key, const Visit& visit) {
  while (lanes != 0) {
    const int first = first_lane(lanes);
    Mask alike = 0;
    for_lanes(lanes, [&](int lane) { alike |= key(lane) == key(first) ? bit(lane) : 0; });
    visit(first, alike);
    lanes &= ~alike;
  }
}

std::int64_t number_of(const Place& place, std::int64_t address) {
  ensure(place.buffer->element == DataType::Mbarrier, "an mbarrier lies in a buffer of data");
  return place.first_mbarrier + ((address - place.base) / place.element_bytes);
}

}  // namespace

int Cluster::mbarrier_agent(int rank, const Mbarrier& barrier) const {
  return agents_.of(Track::Mbarrier,
                    (rank * code_->mbarriers) + static_cast<int>(&barrier - blocks_[rank].mbarriers.data()));
}

Cluster::Mbarrier& Cluster::mbarrier(const Warp& warp, int rank, const Place& place, std::int64_t address,
                                     int lane) {
  Block& block = blocks_[rank];
  Mbarrier& barrier = block.mbarriers[number_of(place, address)];
  const auto name = [&] {
    return place.name_at(address) + (rank == warp.rank ? "" : fmt::format(" of rank {}", rank));
  };
  if (!barrier.initialised || !((barrier.known_to_cluster && !warp.owes_cluster_wait) ||
                                warp.knowledge.knows(*barrier.initialised, lane))) {
    trap(FaultKind::Uninitialised, lane,
         "uses the mbarrier {}, with no barrier to say that it is initialised", name());
  }
  if (const int writer = block.shared.last_write(address).place; writer != barrier.initialised->place) {
    trap(FaultKind::Uninitialised, lane, "uses the mbarrier {} after {} has overwritten it", name(),
         code_->places[writer].buffer->name);
  }
  return barrier;
}

void Cluster::init_mbarrier(Warp& warp, const Instruction& instruction) {
  const Place& place = code_->places[instruction.place];
  const int arrivals = instruction.as<ir::MbarrierInit>().arrivals;
  const Integers::Values at = addresses(warp, place, warp.active);
  Block& block = blocks_[warp.rank];
  Stamp stamp = warp.knowledge.access(Track::Plain, warp.active, instruction.place);
  for_lanes(warp.active, [&](int lane) {
    if (arrivals < 1 || arrivals > kLargestCount)
      trap(FaultKind::Illegal, lane, "makes an mbarrier for {} arrivals", arrivals);
    stamp.lane = lane;
    block.shared.write(at[lane], place.bytes, {&warp.knowledge, stamp});
    Mbarrier& barrier = block.mbarriers[number_of(place, at[lane])];
    const Clock nothing(agents_.count());
    barrier = {.initialised = stamp,
               .arrivals = arrivals,
               .pending = arrivals,
               .phases = barrier.phases,
               .phases_at_init = barrier.phases,
               .arrived = nothing,
               .released = nothing};
  });
}

/// Adds `message_` to what the barrier's phase will release.
void Cluster::tell(Mbarrier& barrier) {
  join(barrier.arrived, message_);
  work_ += 50 + (agents_.count() / 2);
}

void Cluster::try_to_end_phase(int rank, Mbarrier& barrier, const Place& place, std::int64_t address,
                               int lane) {
  if (std::abs(barrier.bytes) > kLargestCount) {
    trap(FaultKind::Illegal, lane, "leaves {} counting {} bytes, more than an mbarrier can",
         place.name_at(address), barrier.bytes);
  }
  if (barrier.pending != 0 || barrier.bytes != 0) return;
  for (const auto& [waiter, time] : barrier.waited) {
    if (time <= barrier.arrived[agents_.of(Track::Progress, waiter)]) continue;
    trap(FaultKind::Deadlock, lane,
         "ends a phase of {} though warp {} may not yet have seen the one before end, and would miss it",
         place.name_at(address), in_block(waiter));
  }
  barrier.waited.clear();
  barrier.pending = barrier.arrivals;
  barrier.arrived[mbarrier_agent(rank, barrier)] = ++barrier.phases;
  barrier.released = barrier.arrived;
}

void Cluster::land(Warp& warp, int rank, const Place& signal, std::int64_t address, int lane,
                   std::int64_t bytes, const std::function<void(const Stamp&)>& write) {
  Mbarrier& barrier = mbarrier(warp, rank, signal, address, lane);
  barrier.last_load = {barrier.phases + 1, warp.next->place,
                       static_cast<std::uint16_t>(mbarrier_agent(rank, barrier)),
                       static_cast<std::uint8_t>(lane)};
  write(barrier.last_load);
  // Whoever sees the bytes come learns that the issuer came this far, but nothing of its own accesses.
  std::ranges::fill(message_, 0);
  warp.knowledge.release(bit(lane), message_);
  std::fill_n(message_.begin(), agents_.of(Track::Progress, 0), 0);
  tell(barrier);
  barrier.bytes -= bytes;
  try_to_end_phase(rank, barrier, signal, address, lane);
}

void Cluster::arrive_at_mbarrier(Warp& warp, const Instruction& instruction) {
  const auto& arrival = instruction.as<ir::MbarrierArrive>();
  const Place& place = code_->places[instruction.place];
  const Integers::Values at = addresses(warp, place, warp.active);
  const auto target = [&](int lane) {
    return std::pair(instruction.a == kAbsent ? warp.rank : warp.integers.at(instruction.a, lane), at[lane]);
  };
  for_alike_lanes(warp.active, target, [&](int first, Mask lanes) {
    const int rank = checked_rank(target(first).first, first);
    Mbarrier& barrier = mbarrier(warp, rank, place, at[first], first);
    std::ranges::fill(message_, 0);
    warp.knowledge.release(lanes, message_);
    if (arrival.after_async_copies) warp.knowledge.release_copies(lanes, message_);
    tell(barrier);
    for_lanes(lanes, [&](int lane) {
      if (barrier.pending == 0) {
        trap(FaultKind::Illegal, lane,
             "arrives at {}, whose phase has had all its {} arrivals and waits for {} bytes",
             place.name_at(at[lane]), barrier.arrivals, barrier.bytes);
      }
      if (rank != warp.rank) barrier.under_way = {barrier.phases + 1, warp.number, &instruction};
      barrier.bytes += arrival.expected_bytes;
      --barrier.pending;
      try_to_end_phase(rank, barrier, place, at[lane], lane);
    });
  });
}

bool Cluster::wait_for_mbarrier(Warp& warp, const Instruction& instruction) {
  const Place& place = code_->places[instruction.place];
  const Integers::Values at = addresses(warp, place, warp.active);
  const auto target = [&](int lane) { return std::pair(at[lane], warp.integers.at(instruction.a, lane)); };
  work_ += 150;
  bool over = true;
  for_alike_lanes(warp.active, target, [&](int lane, Mask /*lanes*/) {
    const Mbarrier& barrier = mbarrier(warp, warp.rank, place, at[lane], lane);
    const std::int64_t parity = target(lane).second;
    if (parity != 0 && parity != 1) trap(FaultKind::Illegal, lane, "waits for a parity of {}", parity);
    over &= (barrier.phases - barrier.phases_at_init) % 2 != parity;
  });
  if (!over) return false;

  for_alike_lanes(warp.active, target, [&](int lane, Mask lanes) {
    Mbarrier& barrier = mbarrier(warp, warp.rank, place, at[lane], lane);
    // A parity names every other phase: the waiter must already know that the phase before this one is over.
    const Time known =
        std::max(warp.knowledge.clock(lane)[mbarrier_agent(warp.rank, barrier)], barrier.phases_at_init);
    if (known + 1 < barrier.phases) {
      trap(FaultKind::Race, lane,
           "waits for phase {} of {}, but could come so early as to take phase {} for it",
           barrier.phases - barrier.phases_at_init - 1, place.name_at(at[lane]),
           static_cast<std::int64_t>(barrier.phases - barrier.phases_at_init) - 3);
    }
    if (barrier.under_way && barrier.under_way->phase <= barrier.phases) barrier.under_way.reset();
    barrier.waited.emplace_back(warp.number, warp.knowledge.now());
    warp.knowledge.acquire(lanes, barrier.released);
  });
  return true;
}

}  // namespace tilewright::simulate
