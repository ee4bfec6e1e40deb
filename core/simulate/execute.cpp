// A warp's instruction loop: control flow and arithmetic. The lanes of a warp take both sides of a branch in
// turn, and meet again after it.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "numeric/functions.h"
#include "simulate/cluster.h"

namespace tilewright::simulate {
namespace {

constexpr int kInstructionsATurn = 1 << 16;
constexpr int kWorkOfAnInstruction = 10;

template <typename Function>
void map_reals(std::vector<Words>& reals, const Instruction& instruction, const Function& function) {
  const auto operand = [&](Reg reg) { return std::bit_cast<PerLane<float>>(reals[std::max(reg, 0)]); };
  const PerLane<float> a = operand(instruction.a);
  const PerLane<float> b = operand(instruction.b);
  const PerLane<float> c = operand(instruction.c);
  Words& out = reals[instruction.to];
  for (int lane = 0; lane < kWarpSize; ++lane)
    out[lane] = std::bit_cast<std::uint32_t>(function(a[lane], b[lane], c[lane]));
}

/// The product is exact in a double. std::fma would be a library call on most CPUs' baseline.
float fused_multiply_add(float a, float b, float c) {
  return static_cast<float>((static_cast<double>(a) * b) + c);
}

/// Wraps round, as the GPU does.
template <typename Function>
void map_words(std::vector<Words>& reals, const Instruction& instruction, const Function& function) {
  std::ranges::transform(reals[instruction.a], reals[instruction.b], reals[instruction.to].begin(), function);
}

void compute_real(std::vector<Words>& reals, const Instruction& i) {
  switch (i.opcode) {
    case Opcode::Fma:
      map_reals(reals, i, [](float a, float b, float c) { return fused_multiply_add(a, b, c); });
      break;
    case Opcode::WordAdd: map_words(reals, i, std::plus()); break;
    case Opcode::WordMul: map_words(reals, i, std::multiplies()); break;
    case Opcode::ToReal:
      std::ranges::transform(reals[i.a], reals[i.to].begin(), [](std::uint32_t word) {
        return std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(word)));
      });
      break;
    case Opcode::ToTf32:
      map_reals(reals, i, [](float a, float, float) {
        constexpr float kLargest = 0x1.ffcp127F;
        const float finite = std::fmin(std::fmax(a, -kLargest), kLargest);
        return std::bit_cast<float>((std::bit_cast<std::uint32_t>(finite) + 0x1000U) & ~0x1fffU);
      });
      break;
    case Opcode::RealAdd: map_reals(reals, i, [](float a, float b, float) { return a + b; }); break;
    case Opcode::RealSub: map_reals(reals, i, [](float a, float b, float) { return a - b; }); break;
    case Opcode::RealMul: map_reals(reals, i, [](float a, float b, float) { return a * b; }); break;
    case Opcode::Function:
      map_reals(reals, i, [reference = element_functions()[i.number].reference](float a, float b, float c) {
        return static_cast<float>(reference(std::array<double, 3>{a, b, c}.data()));
      });
      break;
    default: internal_error("the instruction is no operation of reals");
  }
}

}  // namespace

void Cluster::converge(Warp& warp, const char* what, bool needs_32_lanes) {
  if (warp.active != (needs_32_lanes ? kAllLanes : warp.lanes)) {
    trap(FaultKind::DivergentBarrier, Trap::kWholeWarp, "reaches {} with only {} of {} lanes", what,
         std::popcount(warp.active), needs_32_lanes ? kWarpSize : std::popcount(warp.lanes));
  }
  warp.knowledge.synchronise_warp();
}

void Cluster::check_promise(const Warp& warp, const Instruction& instruction) const {
  const ir::ExprNode& var = *code_->promised[instruction.number].get();
  const bool varies = warp.integers.varies(instruction.a);
  for_lanes(varies ? warp.active : bit(first_lane(warp.active)), [&](int lane) {
    const std::int64_t value = warp.integers.at(instruction.a, lane);
    if (var.type == ir::Type::Int && (value < var.range.min || value > var.range.max)) {
      trap(FaultKind::OutOfRange, lane, "has {} = {}, outside its declared {} to {}", var.name, value,
           var.range.min, var.range.max);
    }
    if (var.multiple > 1 && value % var.multiple != 0) {
      trap(FaultKind::OutOfRange, lane, "has {} = {}, which was declared a multiple of {}", var.name, value,
           var.multiple);
    }
  });
  const ir::Let* let = instruction.stmt != nullptr ? instruction.stmt->as<ir::Let>() : nullptr;
  if (let == nullptr || !let->warp_uniform || let->var.get() != &var) return;
  if (warp.active != warp.lanes) {
    trap(FaultKind::DivergentBarrier, Trap::kWholeWarp, "broadcasts {} without all its lanes", var.name);
  }
  if (!warp.integers.common(instruction.a, warp.active)) {
    trap(FaultKind::OutOfRange, Trap::kWholeWarp,
         "has lanes that differ on {}, which was declared the same in all", var.name);
  }
}

bool Cluster::advance(Warp& warp) {
  const Instruction* const end = code_->instructions.data() + code_->instructions.size();
  Integers& integers = warp.integers;
  int count = 0;
  for (; count < kInstructionsATurn; ++count, ++warp.next) {
    if (warp.next == end) {
      warp.state = Warp::State::Ended;
      ++count;
      break;
    }
    const Instruction& i = *warp.next;
    switch (i.opcode) {
      case Opcode::MulAdd: integers.multiply_add(i.to, i.a, i.b, i.number); continue;
      case Opcode::Promise: check_promise(warp, i); continue;
      case Opcode::If: {
        const Mask taken = warp.active & integers.truth(i.a);
        warp.outer.emplace_back(warp.active, warp.active & ~taken);
        warp.active = taken;
        if (taken == 0) warp.next += i.number - 1;
        continue;
      }
      case Opcode::Else:
        warp.active = warp.outer.back().second;
        if (warp.active == 0) warp.next += i.number - 1;
        continue;
      case Opcode::Loop:
        warp.outer.emplace_back(warp.active, 0);
        integers.copy(i.to, i.a);
        continue;
      case Opcode::Test:
        warp.active &= integers.less(i.to, i.a);
        if (warp.active != 0) continue;
        warp.next += i.number;
        [[fallthrough]];
      case Opcode::EndIf:
        warp.active = warp.outer.back().first;
        warp.outer.pop_back();
        continue;
      case Opcode::Next:
        integers.multiply_add(i.to, i.to, i.a, 1);
        warp.next += i.number;
        continue;
      default: break;
    }
    if (is_arithmetic(i.opcode)) {
      integers.compute(i);
    } else if (!execute(warp, i)) {
      if (warp.state == Warp::State::Meeting) ++count;
      break;
    }
  }
  work_ += std::int64_t{count + 1} * kWorkOfAnInstruction;
  return count > 0;
}

bool Cluster::execute(Warp& warp, const Instruction& i) {
  switch (i.opcode) {
    case Opcode::Assign:
      warp.integers.assign(i.to, i.a, warp.active == warp.lanes ? kAllLanes : warp.active);
      break;
    case Opcode::Elect: {
      converge(warp, "an election", true);
      warp.integers.set(i.to, Integers::Values{1});
      break;
    }
    case Opcode::RealAssign: blend(warp.reals[i.to], warp.reals[i.a], warp.active); break;
    case Opcode::IsZero: {
      Integers::Values truths;
      std::ranges::transform(warp.reals[i.a], truths.begin(),
                             [](std::uint32_t word) { return word << 1U == 0 ? 1 : 0; });
      warp.integers.set(i.to, truths);
      break;
    }
    case Opcode::Unpack:
      for_lanes(warp.active, [&](int lane) {
        const unsigned nibble = (warp.reals[i.a][lane] >> (4 * warp.integers.at(i.b, lane))) & 15U;
        warp.reals[i.to][lane] =
            std::bit_cast<std::uint32_t>(decode(format_of(static_cast<DataType>(i.number)), nibble));
      });
      break;
    case Opcode::ConvertPair: execute_convert_pair(warp, i); break;
    case Opcode::LoadIndex:
    case Opcode::Load: execute_load(warp, i); break;
    case Opcode::Alloc: warp.local.allocate(code_->places[i.place]); break;
    case Opcode::Store: {
      const Place& place = code_->places[i.place];
      if (place.bytes == 4 && place.buffer->element == DataType::F32) {
        store(warp, i.place, warp.active, &warp.reals[code_->lists[i.list]]);
        break;
      }
      Packet packet;
      pack(warp, i, i.as<ir::Store>().values, packet);
      store(warp, i.place, warp.active, packet.data());
      break;
    }
    case Opcode::Move:
    case Opcode::AsyncCopy: execute_copy(warp, i); break;
    case Opcode::AsyncStore: execute_async_store(warp, i); break;
    case Opcode::AtomicIncrement: execute_atomic(warp, i); break;
    case Opcode::ShuffleAdd: execute_shuffle(warp, i); break;
    case Opcode::Sync: return execute_sync(warp, i);
    case Opcode::Barrier: execute_barrier(warp, i); return warp.state == Warp::State::Ready;
    case Opcode::MbarrierInit: init_mbarrier(warp, i); break;
    case Opcode::MbarrierArrive: arrive_at_mbarrier(warp, i); break;
    case Opcode::MbarrierWait: return wait_for_mbarrier(warp, i);
    case Opcode::TmaLoad: execute_tma_load(warp, i); break;
    case Opcode::TmaStore: execute_tma_store(warp, i); break;
    case Opcode::TmaPrefetch: break;
    case Opcode::LoadMatrix: execute_load_matrix(warp, i); break;
    case Opcode::StoreMatrix: execute_store_matrix(warp, i); break;
    case Opcode::TimeStamp: execute_time_stamp(warp, i); break;
    case Opcode::Mma: execute_mma(warp, i); break;
    case Opcode::Wgmma: execute_wgmma(warp, i); break;
    default: compute_real(warp.reals, i);
  }
  return true;
}

}  // namespace tilewright::simulate
