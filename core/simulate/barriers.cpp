// Barriers at which warps meet, fences, and the waits for asynchronous groups.

#include <algorithm>
#include <utility>

#include "simulate/cluster.h"

namespace tilewright::simulate {

bool Cluster::execute_sync(Warp& warp, const Instruction& instruction) {
  using Kind = ir::Sync::Kind;
  const auto& sync = instruction.as<ir::Sync>();
  Knowledge& knowledge = warp.knowledge;
  switch (sync.kind) {
    case Kind::Warp: converge(warp, "__syncwarp", false); break;
    case Kind::ClusterRelaxed: meet_cluster(warp, true); break;
    case Kind::ClusterArrive: meet_cluster(warp, false); break;
    case Kind::ClusterWait: return await_cluster(warp);
    case Kind::DeviceFence: knowledge.fence(warp.active, Track::Plain, Track::DeviceWide); break;
    case Kind::ProxyFence:
      knowledge.fence(warp.active, Track::Plain, Track::FencedPlain);
      knowledge.fence(warp.active, Track::Copy, Track::FencedCopy);
      break;
    case Kind::MbarrierInitFence:
      for (Mbarrier& barrier : blocks_[warp.rank].mbarriers) {
        for_lanes(warp.active, [&](int lane) {
          barrier.init_fenced |= barrier.initialised && knowledge.knows(*barrier.initialised, lane);
        });
      }
      break;
    case Kind::AsyncCommit: knowledge.commit(Track::Copy, warp.active); break;
    case Kind::AsyncWait: knowledge.wait(Track::Copy, warp.active, sync.count); break;
    case Kind::BulkCommit: knowledge.commit(Track::Bulk, warp.active); break;
    case Kind::BulkWaitRead: knowledge.wait(Track::Bulk, warp.active, sync.count); break;
    case Kind::WgmmaFence:
      converge(warp, "wgmma.fence", true);
      warp.local.wgmma_fence();
      break;
    case Kind::WgmmaCommit:
      converge(warp, "wgmma.commit_group", true);
      knowledge.commit(Track::Wgmma, warp.active);
      break;
    case Kind::WgmmaWait:
      knowledge.wait(Track::Wgmma, warp.active, sync.count);
      converge(warp, "wgmma.wait_group", true);
      warp.local.wgmma_completed(knowledge.groups(Track::Wgmma).completed());
      break;
    case Kind::GrowRegisters:
    case Kind::ShrinkRegisters: return change_registers(warp, sync.count);
    case Kind::AwaitPredecessor: blocks_[warp.rank].awaited_predecessor = true; break;
    case Kind::ReleaseSuccessor: break;
  }
  return warp.state == Warp::State::Ready;
}

bool Cluster::change_registers(Warp& warp, int count) {
  converge(warp, "setmaxnreg", true);
  if (count < 24 || count > 256 || count % 8 != 0) {
    trap(FaultKind::Illegal, Trap::kWholeWarp, "asks for {} registers, not a multiple of 8 from 24 to 256",
         count);
  }
  int& spare = blocks_[warp.rank].spare_registers;
  if (count - warp.registers > spare) return false;
  spare -= count - warp.registers;
  warp.registers = count;
  return true;
}

/// True if the warp was the last that the meeting expected. Those who wait then learn the meeting's clock.
bool Cluster::arrive(Meeting& meeting, Warp& warp, bool wait) {
  meeting.arrivals.emplace_back(warp.number, warp.knowledge.now());
  if (meeting.arrivals.size() == 1) meeting.clock.assign(agents_.count(), 0);
  work_ += 50 + (agents_.count() / 2);
  if (wait) {
    meeting.waiting.push_back(warp.number);
    warp.state = Warp::State::Meeting;
  }
  return std::ssize(meeting.arrivals) == meeting.expected;
}

void Cluster::adjourn(Meeting& meeting, const Warp& last) {
  for (const int number : meeting.waiting) {
    Warp& warp = warps_[number];
    warp.knowledge.acquire(warp.lanes, meeting.clock);
    warp.state = Warp::State::Ready;
    if (&warp != &last) ++warp.next;
  }
  meeting.waiting.clear();
  meeting.previous.swap(meeting.arrivals);
  meeting.arrivals.clear();
}

void Cluster::execute_barrier(Warp& warp, const Instruction& instruction) {
  const auto& barrier = instruction.as<ir::Barrier>();
  converge(warp, "a barrier", false);
  Block& block = blocks_[warp.rank];
  const std::int64_t id = warp.integers.common(instruction.a, warp.active).value_or(-1);
  if (id < 0 || id >= std::ssize(block.barriers) || barrier.threads % kWarpSize != 0) {
    trap(FaultKind::Illegal, Trap::kWholeWarp,
         "names no one barrier from 0 to 15, or counts no whole warps at it");
  }
  Meeting& meeting = block.barriers[id];
  const int expected = barrier.threads == 0 ? warps_per_block_ : barrier.threads / kWarpSize;
  if (!meeting.arrivals.empty() && expected != meeting.expected) {
    trap(FaultKind::DivergentBarrier, Trap::kWholeWarp,
         "expects {} warps at barrier {}, where warp {} expects {}", expected, id,
         in_block(meeting.arrivals.front().first), meeting.expected);
  }
  // In another order of the warps, an arrival that does not follow the last meeting would have joined it.
  const auto unknown = [&](const std::pair<int, Time>& arrival) {
    return arrival.second > warp.knowledge.clock(0)[agents_.of(Track::Progress, arrival.first)];
  };
  const auto is_own = [&](const std::pair<int, Time>& arrival) { return arrival.first == warp.number; };
  if (std::ranges::any_of(meeting.previous, unknown) || std::ranges::any_of(meeting.arrivals, is_own)) {
    trap(FaultKind::DivergentBarrier, Trap::kWholeWarp,
         "may arrive at barrier {} before its previous use is over", id);
  }
  meeting.expected = expected;
  const bool is_last = arrive(meeting, warp, barrier.wait);
  warp.knowledge.release(warp.lanes, meeting.clock);
  if (is_last) adjourn(meeting, warp);
}

bool Cluster::await_cluster(Warp& warp) const {
  converge(warp, "the cluster's barrier", false);
  if (!warp.owes_cluster_wait)
    trap(FaultKind::DivergentBarrier, Trap::kWholeWarp,
         "waits at the cluster's barrier without having arrived");
  if (!cluster_barrier_.arrivals.empty()) return false;
  warp.knowledge.acquire(warp.lanes, cluster_barrier_.clock);
  warp.owes_cluster_wait = false;
  return true;
}

void Cluster::meet_cluster(Warp& warp, bool wait) {
  converge(warp, "the cluster's barrier", false);
  if (std::exchange(warp.owes_cluster_wait, !wait))
    trap(FaultKind::DivergentBarrier, Trap::kWholeWarp,
         "arrives at the cluster's barrier twice, with no wait between");
  Meeting& meeting = cluster_barrier_;
  meeting.expected = agents_.warps;
  const bool is_last = arrive(meeting, warp, wait);
  std::ranges::fill(message_, 0);
  warp.knowledge.release(warp.lanes, message_);
  // Progress and the mbarriers' phases come last in a clock, and are all that a relaxed barrier tells.
  std::fill_n(message_.begin(), agents_.of(Track::Progress, 0), 0);
  join(meeting.clock, message_);
  if (!is_last) return;
  adjourn(meeting, warp);
  for (Block& block : blocks_) {
    for (Mbarrier& barrier : block.mbarriers) barrier.known_to_cluster = barrier.init_fenced;
  }
}

}  // namespace tilewright::simulate
