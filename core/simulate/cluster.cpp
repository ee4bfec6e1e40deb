#include "simulate/cluster.h"

#include <algorithm>

namespace tilewright::simulate {
namespace {

constexpr int kWarpsPerWarpgroup = kWarpgroupSize / kWarpSize;

/// What ptxas gives each thread of a kernel that uses setmaxnreg: all that its launch bounds allow.
int registers_at_launch(const ir::Kernel& kernel, int warps) {
  return std::min(kRegistersPerSm / (warps * kWarpSize * std::max(kernel.blocks_per_sm, 1)) / 8 * 8, 256);
}

}  // namespace

Cluster::Cluster(LaunchState state)
    : state_(std::move(state)),
      kernel_(&state_.program->kernels[state_.launch->kernel]),
      code_(state_.code),
      warps_per_block_((kernel_->threads() + kWarpSize - 1) / kWarpSize),
      agents_{warps_per_block_ * kernel_->cluster, code_->mbarriers * kernel_->cluster},
      message_(agents_.count()),
      hands_over_(code_->has(Opcode::AtomicIncrement)),
      memory_work_before_(state_.memory->work()) {
  for (const ir::BufferNode* node : code_->globals) globals_.push_back(&state_.memory->buffer(node));
  std::vector<Words> reals(state_.reals.size());
  for (std::size_t reg = 0; reg < reals.size(); ++reg)
    reals[reg].fill(std::bit_cast<std::uint32_t>(state_.reals[reg]));

  for (int rank = 0; rank < kernel_->cluster; ++rank) {
    blocks_.push_back({.shared = SharedMemory(*code_, kernel_->shared_bytes, agents_, warps_per_block_)});
    for (int warp = 0; warp < warps_per_block_; ++warp) {
      const auto number = static_cast<int>(warps_.size());
      const Mask lanes = lanes_of_warp(*kernel_, warp);
      warps_.push_back({number, rank, lanes, Integers(*code_, *kernel_, *state_.launch, warp), reals,
                        LocalMemory(code_->local_bytes), Knowledge(agents_, number, lanes)});
    }
  }
}

void Cluster::reset(const Index3& first_block) {
  const auto clear = [](Meeting& meeting) {
    meeting.arrivals.clear();
    meeting.previous.clear();
  };
  Index3 index = first_block;
  for (Block& block : blocks_) {
    block.index = index;
    ++index[0];
    block.shared.reset();
    block.mbarriers.assign(code_->mbarriers, {});
    std::ranges::for_each(block.barriers, clear);
    block.spare_registers = 0;
    block.awaited_predecessor = !kernel_->overlaps_predecessor;
    work_ += 200 + (kernel_->shared_bytes * warps_per_block_ / 16);
  }
  for (Warp& warp : warps_) {
    warp.integers.enter_block(blocks_[warp.rank].index);
    warp.local.reset();
    warp.knowledge.reset();
    warp.state = Warp::State::Ready;
    warp.next = code_->instructions.data();
    warp.active = warp.lanes;
    warp.registers = registers_at_launch(*kernel_, warps_per_block_);
    warp.wgmma_history = 0;
    warp.owes_cluster_wait = false;
    work_ += 100;
  }
  clear(cluster_barrier_);
  has_counted_ = false;
  ++serial_;
}

Cluster::Outcome Cluster::run(const Index3& first_block, std::int64_t work_limit) {
  reset(first_block);
  work_limit_ = work_limit;
  std::optional<check::Fault> fault = run_warps();
  const bool finished =
      std::ranges::all_of(warps_, [](const Warp& warp) { return warp.state == Warp::State::Ended; });
  for (int rank = 0; finished && !fault && rank < kernel_->cluster; ++rank) fault = check_exit(rank);
  const bool explains_early_read =
      fault && (fault->kind == FaultKind::Race || fault->kind == FaultKind::InFlight ||
                fault->kind == FaultKind::DivergentBarrier);
  return {early_read_ && !explains_early_read ? early_read_ : fault, finished};
}

std::optional<check::Fault> Cluster::run_warps() {
  for (int running = agents_.warps; running > 0;) {
    bool moved = false;
    for (int i = 0; i < agents_.warps; ++i) {
      Warp& warp = warps_[state_.backwards ? agents_.warps - 1 - i : i];
      if (warp.state != Warp::State::Ready) continue;
      try {
        moved |= advance(warp);
      } catch (const Trap& trap) {
        return describe(trap, warp);
      }
      if (warp.state == Warp::State::Ended) --running;
    }
    if (!moved) return describe_standstill();
    if (work() > work_limit_ || !state_.pace->proceed()) break;
  }
  return std::nullopt;
}

check::Fault Cluster::describe(const Trap& trap, const Warp& warp) const {
  const Index3& block = blocks_[warp.rank].index;
  const int number = in_block(warp.number);
  const std::string who = trap.lane == Trap::kWholeWarp
                              ? fmt::format("warp {}", number)
                              : fmt::format("thread {}", (number * kWarpSize) + trap.lane);
  const std::string kernel =
      state_.program->kernels.size() > 1 ? fmt::format("in {}, ", kernel_->suffix) : "";
  const bool at_statement = warp.state != Warp::State::Ended && warp.next->stmt != nullptr;
  return {trap.kind,
          fmt::format("{}{} of block ({}, {}, {}) {}", kernel, who, block[0], block[1], block[2], trap.text),
          at_statement ? warp.next->stmt->origin : ir::Origin{}};
}

check::Fault Cluster::describe_standstill() const {
  const auto in_state = [&](Warp::State state) { return std::ranges::find(warps_, state, &Warp::state); };
  const Warp& warp = in_state(Warp::State::Ready) != warps_.end() ? *in_state(Warp::State::Ready)
                                                                  : *in_state(Warp::State::Meeting);
  const Instruction& instruction = *warp.next;
  const int lane = first_lane(warp.active);
  const Block& block = blocks_[warp.rank];
  FaultKind kind = FaultKind::Deadlock;
  std::string text = "for registers that no warp gives up";
  if (instruction.opcode == Opcode::MbarrierWait) {
    const Place& place = code_->places[instruction.place];
    const std::int64_t index = warp.integers.at(place.index, lane) + place.offset;
    const Mbarrier& barrier = block.mbarriers[place.first_mbarrier + index];
    text = fmt::format("at {}[{}], whose phase {} lacks {} of {} arrivals and {} bytes", place.buffer->name,
                       index, barrier.phases - barrier.phases_at_init, barrier.pending, barrier.arrivals,
                       barrier.bytes);
  } else if (warp.state == Warp::State::Meeting || warp.owes_cluster_wait) {
    const bool is_named = instruction.opcode == Opcode::Barrier;
    const std::int64_t id = is_named ? warp.integers.at(instruction.a, lane) : 0;
    const Meeting& meeting = is_named ? block.barriers[id] : cluster_barrier_;
    text = fmt::format("at {}, which only {} of {} warps reach",
                       is_named ? fmt::format("barrier {}", id) : "the cluster's barrier",
                       meeting.arrivals.size(), meeting.expected);
    if (in_state(Warp::State::Ended) != warps_.end()) kind = FaultKind::DivergentBarrier;
  }
  return describe({kind, Trap::kWholeWarp, "waits for ever " + text}, warp);
}

std::optional<check::Fault> Cluster::check_exit(int rank) {
  const Block& block = blocks_[rank];
  const std::span<Warp> own(&warps_[static_cast<std::size_t>(rank) * warps_per_block_], warps_per_block_);
  const auto fault = [&](const Warp& warp, FaultKind kind, std::string text) {
    return describe({kind, Trap::kWholeWarp, std::move(text)}, warp);
  };
  for (const Warp& warp : own) {
    if (warp.knowledge.groups(Track::Bulk).lanes_in_flight() != 0) {
      return fault(warp, FaultKind::EarlyExit, "ends while its TMA store may still be reading shared memory");
    }
    if (warp.knowledge.groups(Track::Wgmma).lanes_in_flight() != 0) {
      return fault(warp, FaultKind::EarlyExit, "ends with a wgmma in flight");
    }
    const int leader = in_block(warp.number) / kWarpsPerWarpgroup * kWarpsPerWarpgroup;
    if (warp.wgmma_history != own[leader].wgmma_history) {
      return fault(warp, FaultKind::DivergentBarrier,
                   "does not issue the same wgmmas as the rest of its warpgroup");
    }
  }
  if (block.mbarriers.empty() && kernel_->cluster == 1) return std::nullopt;

  std::ranges::fill(message_, 0);
  for (Warp& warp : own) warp.knowledge.release(warp.lanes, message_);
  for (const Mbarrier& barrier : block.mbarriers) {
    if (barrier.last_load.time <= message_[barrier.last_load.agent]) continue;
    return fault(own[0], FaultKind::EarlyExit,
                 fmt::format("ends with its block, while a TMA load may still be writing {}",
                             code_->places[barrier.last_load.place].buffer->name));
  }
  const auto too_late = [&](const Warp& visitor, const Instruction& instruction, std::string text) {
    check::Fault early = fault(visitor, FaultKind::EarlyExit, std::move(text));
    early.origin = instruction.stmt->origin;
    return early;
  };
  for (const Mbarrier& barrier : block.mbarriers) {
    if (!barrier.under_way) continue;
    const Instruction& arrival = *barrier.under_way->instruction;
    return too_late(warps_[barrier.under_way->warp], arrival,
                    fmt::format("arrives at {} of rank {}, which may end first: it never waits for that "
                                "phase, and a relaxed cluster barrier can overtake the arrival",
                                code_->places[arrival.place].buffer->name, rank));
  }
  return std::nullopt;
}

}  // namespace tilewright::simulate
