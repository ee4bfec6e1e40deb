#include "analyze/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

#include "analyze/rates.h"
#include "analyze/sampling.h"
#include "analyze/tma_box.h"
#include "numeric/functions.h"
#include "support/interruption.h"

namespace tilewright::analyze {
namespace {

using simulate::Instruction;
using simulate::Integers;
using simulate::kAbsent;
using simulate::Mask;
using simulate::Opcode;
using simulate::Place;

/// How many instructions sampling aims to walk, and the most samples that it takes of one loop.
struct SampleBudget {
  double instructions;
  std::int64_t iterations;
  std::int64_t blocks;
};
constexpr SampleBudget kQuick{30'000, 2, 1};
constexpr SampleBudget kThorough{1'500'000, 16, 9};
constexpr int kMostUncountedIterations = 256;
/// A block of stream-K begins with this many parts of tiles at most.
constexpr int kMostPieces = 3;

/// One warp's way through the code.
class WarpSampler {
 public:
  WarpSampler(const ir::Program& program, const CardSpec& card, const ir::Bindings& sizes,
              const simulate::Code& code, const CodeStructure& structure, AccessCounter& counter,
              Integers& integers, const SampleBudget& limits, double copies, bool is_stream_k,
              const GroupContents& groups)
      : program_(&program),
        card_(&card),
        sizes_(&sizes),
        code_(&code),
        structure_(&structure),
        counter_(&counter),
        integers_(&integers),
        groups_(&groups),
        limits_(limits),
        copies_(copies),
        irregular_iterations_(is_stream_k ? kMostPieces : 0) {}

  BlockWork run(Mask lanes, double budget) {
    in_main_loop_ = structure_->whole().is_main_loop && !structure_->whole().has_rolled;
    walk(0, code_->instructions.size(), lanes, budget);
    end_basic_block();
    work_.main_instructions = work_.main_loop.instructions;
    work_.conversions = work_.main_loop.conversions;
    work_.outside_instructions = work_.outside.instructions;
    return work_;
  }

 private:
  void walk(std::size_t first, std::size_t end, Mask lanes, double budget) {
    for (std::size_t index = first; index < end; ++index) {
      const Instruction& i = code_->instructions[index];
      if (is_arithmetic(i.opcode)) {
        integers_->compute(i);
        // In unrolled code, most index arithmetic folds into constants.
        if (unrolled_depth_ == 0 && i.opcode != Opcode::Copy)
          pending_.instructions += i.opcode == Opcode::Div || i.opcode == Opcode::Mod ? 3 : 1;
      } else if (i.opcode == Opcode::If) {
        const Mask taken = lanes & integers_->truth(i.a);
        const std::size_t otherwise = index + i.number;
        const std::size_t after = otherwise + code_->instructions[otherwise].number;
        if (integers_->varies(i.a)) ++pending_.instructions;
        if (taken != 0) walk(index + 1, otherwise, taken, budget);
        if (taken != lanes) walk(otherwise + 1, after, lanes & ~taken, budget);
        index = after;
      } else if (i.opcode == Opcode::Loop) {
        loop(index, lanes, budget);
        index += i.number;
      } else {
        count(i, lanes);
      }
    }
  }

  /// Runs iterations from the loop variable's present value on.
  void iterate(std::size_t head, Mask lanes, std::int64_t most, double budget) {
    const std::size_t next = head + code_->instructions[head].number;
    const std::size_t test = test_of(*code_, head);
    const simulate::Reg var = code_->instructions[head].to;
    for (std::int64_t done = 0; done < most; ++done) {
      interruption_point();
      walk(head + 1, test, lanes, budget);
      lanes &= integers_->less(var, code_->instructions[test].a);
      if (lanes == 0) return;
      walk(test + 1, next, lanes, budget);
      integers_->multiply_add(var, var, code_->instructions[next].a, 1);
      if (!structure_->loop(head).is_counted) end_basic_block();
    }
  }

  void loop(std::size_t head, Mask lanes, double budget) {
    const Instruction& i = code_->instructions[head];
    const LoopInfo& loop_info = structure_->loop(head);
    integers_->copy(i.to, i.a);
    if (loop_info.is_unrolled) {
      ++unrolled_depth_;
      iterate(head, lanes, std::numeric_limits<std::int64_t>::max(),
              loop_info.has_rolled ? budget / kThorough.iterations : budget);
      --unrolled_depth_;
      return;
    }
    end_basic_block();
    const bool was_in_main_loop =
        std::exchange(in_main_loop_, loop_info.is_main_loop || (in_main_loop_ && !loop_info.has_rolled));
    const int outer_depth = std::exchange(unrolled_depth_, 0);
    work_.is_lockstep |= loop_info.has_barrier;
    if (loop_info.is_counted) {
      sample_iterations(head, lanes, budget);
    } else {
      iterate(head, lanes, kMostUncountedIterations, budget / 4);
    }
    in_main_loop_ = was_in_main_loop;
    unrolled_depth_ = outer_depth;
  }

  void sample_iterations(std::size_t head, Mask lanes, double budget) {
    const Instruction& i = code_->instructions[head];
    const LoopInfo& loop_info = structure_->loop(head);
    const simulate::Reg end = code_->instructions[head + 1].a;
    const simulate::Reg step = code_->instructions[head + i.number].a;
    std::int64_t trips = 0;
    simulate::for_lanes(lanes, [&](int lane) {
      const std::int64_t stride = std::max<std::int64_t>(integers_->at(step, lane), 1);
      trips = std::max(trips, (integers_->at(end, lane) - integers_->at(i.a, lane) + stride - 1) / stride);
    });
    const double affordable = budget / (loop_info.size * loop_info.factor);
    const auto samples =
        static_cast<std::int64_t>(std::clamp(loop_info.has_rolled ? std::sqrt(affordable) : affordable, 1.0,
                                             static_cast<double>(limits_.iterations)));
    const double outer_weight = weight_;
    const std::int64_t irregular = loop_info.has_rolled ? std::exchange(irregular_iterations_, 0) : 0;
    for (const Sample& sample :
         stratified_sample_after(irregular, (trips + loop_info.factor - 1) / loop_info.factor, samples)) {
      weight_ = outer_weight * sample.weight;
      // A pipeline's first step is unlike the others that it would stand for.
      const bool takes_middle = sample.index == 0 && loop_info.has_barrier && !loop_info.has_rolled;
      const auto index = takes_middle ? static_cast<std::int64_t>(sample.weight / 2) : sample.index;
      integers_->multiply_add(i.to, i.a, step, index * loop_info.factor);
      iterate(head, lanes, loop_info.factor, budget / static_cast<double>(samples));
      pending_.instructions += 3;
      end_basic_block();
    }
    weight_ = outer_weight;
  }

  /// Ends a basic block.
  void end_basic_block() {
    const AccessCounter::BasicBlock basic_block = counter_->end_basic_block(weight_ * copies_);
    pending_.add(basic_block.demand, 1);
    (in_main_loop_ ? work_.main_loop : work_.outside).add(pending_, weight_);
    work_.loaded_words = std::max(work_.loaded_words, basic_block.loaded_words);
    work_.global_loads += basic_block.global_loads * weight_;
    if (in_main_loop_ && basic_block.demand.l1_cycles > 0) work_.basic_blocks += weight_;
    if (std::exchange(is_stalled_, false)) stall();
    pending_ = {};
  }

  void stall() { (in_main_loop_ ? work_.main_stalls : work_.outside_stalls) += weight_; }

  /// Data that was asked for is now needed.
  void await_fetch(int in_flight) {
    if (in_flight > 1 || multiplied_since_fetch_) {
      work_.prefetches += weight_ / in_flight;
    } else {
      is_stalled_ = true;
    }
  }

  void access(const Instruction& i, int place_index, bool writes, Mask lanes,
              AccessMethod method = AccessMethod::Plain) {
    const Place& place = code_->places[place_index];
    if (place.scope != ir::Scope::Local) {
      counter_->request(i, place_index, writes, method, *integers_, lanes);
    } else if (!writes && !shifted_.contains(place.buffer) && ends_fetch(place.buffer)) {
      await_fetch(1);
    }
  }

  bool ends_fetch(const ir::BufferNode* buffer) {
    return fetched_into_.erase(buffer) > 0 && fetched_into_.empty();
  }

  /// Registers that are filled ahead are awaited where their slots are shifted, and not where they are read.
  void shift(const ir::BufferNode* buffer) {
    shifted_.insert(buffer);
    if (ends_fetch(buffer)) work_.prefetches += weight_;
  }

  void copy(const Instruction& i, Mask lanes) {
    const Place& to = code_->places[i.place];
    const Place& from = code_->places[i.place + 1];
    if (to.scope == ir::Scope::Local && to.buffer == from.buffer) return shift(to.buffer);
    const AccessMethod method = i.opcode == Opcode::AsyncCopy ? AccessMethod::AsyncCopy : AccessMethod::Plain;
    const Mask valid = i.a == kAbsent ? lanes : lanes & integers_->truth(i.a);
    access(i, i.place + 1, false, valid, method);
    access(i, i.place, true, lanes, method);
    if (from.scope != ir::Scope::Global) return;
    multiplied_since_fetch_ = false;
    if (to.scope != ir::Scope::Local) {
      is_stalled_ |= method == AccessMethod::Plain;
    } else {
      fetched_into_.insert(to.buffer);
    }
  }

  [[nodiscard]] BoxLines box_of(const Instruction& i, const ir::TensorMap& map, Mask lanes) const {
    std::array<std::int64_t, 4> corner{};
    for (std::size_t d = 0; d < map.box.size(); ++d)
      corner[d] = integers_->at(code_->lists[i.list + d], simulate::first_lane(lanes));
    return lines_of(map, corner, *sizes_);
  }

  void prefetch(const Instruction& i, Mask lanes) {
    const BoxLines box = box_of(i, program_->plan.tensor_maps[i.as<ir::TmaPrefetch>().map], lanes);
    work_.prefetched_lines += box.inside * weight_;
    work_.prefetched_zero_lines += box.outside * weight_;
  }

  void bulk_copy(const Instruction& i, int map_index, Mask lanes) {
    const ir::TensorMap& map = program_->plan.tensor_maps[map_index];
    const std::int64_t bytes = std::accumulate(
        map.box.begin(), map.box.end(), std::int64_t{bytes_of(map.buffer->element)}, std::multiplies());
    const bool loads = i.opcode == Opcode::TmaLoad;
    const int receivers =
        loads && i.a != kAbsent
            ? std::popcount(static_cast<Mask>(integers_->at(i.a, simulate::first_lane(lanes))))
            : 1;
    const double times = weight_ * copies_ * std::popcount(lanes);
    counter_->transfer(i, *map.buffer, !loads, AccessMethod::Tma, bytes, times);
    counter_->transfer(i, *code_->places[i.place].buffer, loads, AccessMethod::Tma, bytes, times * receivers);

    const BoxLines box = box_of(i, map, lanes);
    Demand each{.boxes = 1, .lines = box.inside};
    if (loads) {
      each.straddled_lines = box.straddled;
      each.zero_lines = box.outside;
      each.tma_loaded_bytes = box.bytes;
      each.streamed_bytes = map.is_streamed ? box.bytes : 0;
      each.received_bytes = static_cast<double>(bytes * receivers);
    } else {
      each.tma_stored_bytes = box.bytes;
    }
    pending_.add(each, std::popcount(lanes));
    work_.multicasts |= receivers > 1;
    pending_.instructions += 4;
  }

  void wgmma(const Instruction& i) {
    const auto& statement = i.as<ir::Wgmma>();
    const MmaAtom& atom = *statement.atom;
    constexpr int kRowBytes = MmaAtom::kDepthBytes;
    // A warp has its own 16 rows of A, and a quarter of B, which the four share.
    for (const auto& [place, rows] :
         {std::pair(i.place + 1, atom.rows_per_warp()), std::pair(i.place + 2, statement.n / atom.warps())}) {
      if (code_->places[place].scope != ir::Scope::Shared) continue;
      counter_->transfer(i, *code_->places[place].buffer, false, AccessMethod::Wgmma,
                         std::int64_t{4} * rows * kRowBytes, weight_ * copies_ / 4);
      pending_.l1_cycles += rows * kRowBytes / 128.0;
    }
    multiply_with(atom, statement.n);
    pending_.instructions += 3;
  }

  void multiply(double& products, double count) {
    products += count;
    ++pending_.instructions;
    multiplied_since_fetch_ = true;
  }

  /// This warp's share of one instruction.
  void multiply_with(const MmaAtom& atom, int columns) {
    const double products = 1.0 * atom.rows_per_warp() * columns * atom.depth();
    if (std::exchange(atom_, &atom) != &atom) atom_rate_ = instruction_rate(*card_, atom);
    pending_.tensor_cycles += products / atom_rate_;
    multiply(pending_.tensor_products, products);
  }

  void synchronise(const Instruction& i) {
    using Kind = ir::Sync::Kind;
    ++pending_.instructions;
    if (const auto* sync = i.stmt->as<ir::Sync>()) {
      if (sync->kind == Kind::AsyncWait) await_fetch(sync->count + 1);
      if (sync->kind == Kind::ClusterRelaxed || sync->kind == Kind::ClusterWait)
        work_.cluster_barriers += weight_;
      work_.holds_stage |= sync->kind == Kind::WgmmaWait && sync->count > 0;
      is_stalled_ |= sync->kind == Kind::DeviceFence;
      work_.hands_over |= sync->kind == Kind::DeviceFence;
    } else if (const auto* barrier = i.stmt->as<ir::Barrier>()) {
      work_.barriers += weight_;
      work_.is_ping_pong |= !barrier->wait;
    } else if (i.opcode == Opcode::MbarrierWait) {
      // A warp that both fills and empties a pipeline waits twice for each stage.
      const ir::BufferNode* const slots = code_->places[i.place].buffer;
      if (pipeline_barriers_ == nullptr) pipeline_barriers_ = slots;
      if (pipeline_barriers_ == slots) {
        if (slots->count > 1) {
          work_.tma_steps += weight_;
        } else {
          stall();
        }
        work_.tma_stages = static_cast<int>(slots->count);
      }
    }
    end_basic_block();
  }

  void load_index(const Instruction& i) {
    const Place& place = code_->places[i.place];
    Integers::Values values;
    for (int lane = 0; lane < kWarpSize; ++lane)
      values[lane] = groups_->at(place.buffer, integers_->at(place.index, lane) + place.offset);
    integers_->set(i.to, values);
  }

  void count(const Instruction& i, Mask lanes) {
    switch (i.opcode) {
      case Opcode::Assign: integers_->assign(i.to, i.a, lanes); break;
      case Opcode::Elect: integers_->set(i.to, Integers::Values{1}); break;
      case Opcode::Fma:
      case Opcode::WordMul: multiply(pending_.f32_products, kWarpSize); break;
      case Opcode::IsZero: integers_->set(i.to, 0); break;
      case Opcode::ToReal:
      case Opcode::RealAdd:
      case Opcode::RealSub:
      case Opcode::RealMul: ++pending_.instructions; break;
      case Opcode::Unpack: pending_.instructions += 3; break;
      case Opcode::ConvertPair: ++pending_.conversions; [[fallthrough]];
      case Opcode::ToTf32: pending_.instructions += 4; break;
      case Opcode::Function: pending_.instructions += element_functions()[i.number].cost; break;
      case Opcode::LoadIndex:
      case Opcode::Load:
        access(i, i.place, false, lanes);
        is_stalled_ |= code_->places[i.place].scope == ir::Scope::Global;
        if (i.opcode == Opcode::LoadIndex) load_index(i);
        break;
      case Opcode::AsyncStore:
        pending_.remote_bytes += code_->places[i.place].bytes * std::popcount(lanes);
        [[fallthrough]];
      case Opcode::Store: access(i, i.place, true, lanes); break;
      case Opcode::Move:
      case Opcode::AsyncCopy: copy(i, lanes); break;
      case Opcode::AtomicIncrement:
        integers_->set(i.to, 0);
        is_stalled_ = true;
        break;
      case Opcode::ShuffleAdd:
        pending_.instructions += 2;
        ++pending_.l1_cycles;
        break;
      case Opcode::Sync:
      case Opcode::Barrier:
      case Opcode::MbarrierArrive:
      case Opcode::MbarrierWait: synchronise(i); break;
      case Opcode::TmaLoad: bulk_copy(i, i.as<ir::TmaLoad>().map, lanes); break;
      case Opcode::TmaStore: bulk_copy(i, i.as<ir::TmaStore>().map, lanes); break;
      case Opcode::TmaPrefetch: prefetch(i, lanes); break;
      case Opcode::LoadMatrix:
        access(i, i.place + 1, false, simulate::first_lanes(8 * i.as<ir::LoadMatrix>().matrices),
               AccessMethod::Matrix);
        break;
      case Opcode::StoreMatrix:
        access(i, i.place, true,
               simulate::first_lanes(4 * static_cast<int>(i.as<ir::StoreMatrix>().values.size())),
               AccessMethod::Matrix);
        break;
      case Opcode::Mma:
        access(i, i.place + 1, false, lanes);
        access(i, i.place + 2, false, lanes);
        multiply_with(*i.as<ir::Mma>().atom, MmaAtom::kColumnStep);
        break;
      case Opcode::Wgmma: wgmma(i); break;
      default: break;
    }
  }

  const ir::Program* program_;
  const CardSpec* card_;
  const ir::Bindings* sizes_;
  const simulate::Code* code_;
  const CodeStructure* structure_;
  AccessCounter* counter_;
  Integers* integers_;
  const GroupContents* groups_;
  SampleBudget limits_;
  double copies_;             ///< The warps of the call that this one stands for.
  int irregular_iterations_;  ///< The first ones of the outermost loop, which stand for no others.
  double weight_ = 1;         ///< The iterations that the present one stands for.
  int unrolled_depth_ = 0;
  bool in_main_loop_ = false;
  BlockWork work_;
  Demand pending_;  ///< Of the present basic_block.
  bool is_stalled_ = false;
  bool multiplied_since_fetch_ = false;
  std::set<const ir::BufferNode*> fetched_into_;
  std::set<const ir::BufferNode*> shifted_;
  const MmaAtom* atom_ = nullptr;  ///< The last that was met, and its rate.
  double atom_rate_ = 1;
  const ir::BufferNode* pipeline_barriers_ = nullptr;
};

void add_warp(BlockWork& block, const BlockWork& warp, double times) {
  block.main_loop.add(warp.main_loop, times);
  block.outside.add(warp.outside, times);
  for (double BlockWork::* const member :
       {&BlockWork::main_instructions, &BlockWork::outside_instructions, &BlockWork::conversions,
        &BlockWork::global_loads, &BlockWork::basic_blocks, &BlockWork::barriers,
        &BlockWork::cluster_barriers, &BlockWork::prefetched_lines, &BlockWork::prefetched_zero_lines,
        &BlockWork::main_stalls, &BlockWork::outside_stalls, &BlockWork::prefetches, &BlockWork::tma_steps})
    block.*member = std::max(block.*member, warp.*member);
  block.tma_stages = std::max(block.tma_stages, warp.tma_stages);
  block.holds_stage |= warp.holds_stage;
  block.multicasts |= warp.multicasts;
  block.hands_over |= warp.hands_over;
  block.loaded_words = std::max(block.loaded_words, warp.loaded_words);
  block.is_lockstep |= warp.is_lockstep;
  block.is_ping_pong |= warp.is_ping_pong;
}

}  // namespace

SampledWork sample_kernel(const ir::Program& program, const CardSpec& card, const ir::Call& call,
                          const ir::Launch& launch, const simulate::Code& code, bool quick, double times,
                          std::int64_t tiles, const GroupContents& groups, std::vector<Access>& accesses) {
  const ir::Kernel& kernel = program.kernels[launch.kernel];
  const SampleBudget& limits = quick ? kQuick : kThorough;
  const CodeStructure structure(code);

  const double walks = limits.instructions / std::max(structure.whole().size, 1.0);
  const std::vector<Sample> warps = sample_warps((kernel.threads() + kWarpSize - 1) / kWarpSize, code, walks);
  auto blocks = sample_blocks(launch.grid, std::min(walks / static_cast<double>(2 * warps.size()),
                                                    static_cast<double>(limits.blocks)));
  if (kernel.walked_tiles.defined()) weigh_by_tiles(blocks, launch.grid[0], tiles);
  const double budget = limits.instructions / static_cast<double>(warps.size() * blocks.size());

  SampledWork found{.code_size = structure.whole().operations,
                    .is_stream_k = kernel.scheduler == ir::TileScheduler::StreamK};
  const auto sample_block = [&](AccessCounter& counter, const simulate::Index3& block, double weight) {
    BlockWork work;
    counter.start_block();
    for (const Sample& warp : warps) {
      const auto number = static_cast<int>(warp.index);
      Integers integers(code, kernel, launch, number);
      integers.enter_block(block);
      WarpSampler sampler(program, card, call.bindings, code, structure, counter, integers, limits,
                          times * weight * warp.weight, found.is_stream_k, groups);
      add_warp(work, sampler.run(simulate::lanes_of_warp(kernel, number), budget), warp.weight);
    }
    return work;
  };
  AccessCounter counter(code, structure, launch.kernel, accesses);
  for (const auto& [block, block_weight] : blocks) {
    // Stream-K rounds its shares so that the first block's is the least, perhaps none, and the last's the
    // most.
    const simulate::Index3 mirrored{launch.grid[0] - 1 - block[0], block[1], block[2]};
    const BlockWork work = sample_block(counter, found.is_stream_k ? mirrored : block, block_weight);
    if (block == simulate::Index3{}) found.busiest_block = work;
    found.total.add(work.main_loop, times * block_weight);
    found.total.add(work.outside, times * block_weight);
  }
  if (kernel.scheduler == ir::TileScheduler::Grid && launch.kernel == program.main_kernel) {
    std::vector<Access> uncounted;
    AccessCounter apart(code, structure, launch.kernel, uncounted);
    found.edge_block = sample_block(apart, {launch.grid[0] - 1, launch.grid[1] - 1, launch.grid[2] - 1}, 1);
  }
  return found;
}

}  // namespace tilewright::analyze
