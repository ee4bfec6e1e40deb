// The hard passes, one at a time: the tile IR before each, and after it.

#include "lower/passes.h"

#include <gmock/gmock.h>

#include <sstream>

#include "lower/memory/budget.h"
#include "tile/print.h"

namespace tilewright::lowering {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

/// Takes a schedule as far as the pass under test.
class Passes : public ::testing::Test {
 protected:
  TileKernel mapped(const std::string& type, const std::string& steps, int k = 512) {
    schedule_ =
        read_schedule("tensor A[m, k] " + type + "\ntensor B[n, k] " + type +
                      "\ntensor C[m, n] f32\ncompute C = A @ B\nsize m = 512\nsize n = 64\nsize k = " +
                      std::to_string(k) + "\n" + steps)
            .value();
    plan_ = {};
    return map_to_threads(place_buffers(declare_arguments({schedule_, default_target()}, plan_)));
  }
  TileKernel scheduled(const std::string& type, const std::string& steps) {
    return schedule_tiles(mapped(type, steps), plan_).kernel;
  }
  TileKernel staged(const std::string& type, const std::string& steps) {
    return form_pipelines(infer_layouts(scheduled(type, steps), plan_, report_));
  }
  TileKernel with_owners(const std::string& steps) {
    return lay_out_output(plan_reductions(pipeline_copies(staged("f32", steps)), report_), plan_, report_);
  }

  /// Without the declarations of shared tiles, which these passes only move.
  static std::string text(const TileKernel& kernel) {
    std::string all = "\n";
    std::istringstream lines(print(kernel).text);
    for (std::string line; std::getline(lines, line);)
      all += line.find(" = shared ") == std::string::npos ? line + "\n" : "";
    return all;
  }

  static std::vector<std::pair<std::string, std::int64_t>> offsets(const TileKernel& kernel) {
    std::vector<std::pair<std::string, std::int64_t>> all;
    for (const ir::SharedPlacement& placed : lay_out_shared(kernel).placements)
      all.emplace_back(placed.buffer->name, placed.offset);
    return all;
  }

  Schedule schedule_;
  ir::Plan plan_;
  Report report_;
};

const std::string kByThreads = R"(mo, mi = split(m, 4)
ko, ki = split(k, 32)
reorder(mo, mi, n, ko, ki)
bind(mo, blockIdx.x)
bind(mi, threadIdx.y)
bind(n, threadIdx.x)
)";

std::string by_wgmma(int steps) {
  return "mo, mi = split(m, 64)\nko, ks, ki = split(k, " + std::to_string(steps) + R"(, 32 / bytes(A))
reorder(mo, ko, ks, mi, n, ki)
bind(mo, blockIdx.x)
As = cache_read(A, shared, at=ko, via=tma)
Bs = cache_read(B, shared, at=ko, via=tma)
tensorize(mi, n, ki, wgmma)
)";
}

const std::string kSumAcrossThreads = R"(mo, mi = split(m, 32)
ko, kt, ki = split(k, 4, 8)
reorder(mo, n, kt, ko, mi, ki)
bind(mo, blockIdx.x)
bind(n, threadIdx.x)
bind(kt, threadIdx.y)
)";

TEST_F(Passes, APersistentGridWalksTheBlockLoop) {
  const TileKernel before = mapped("f32", kByThreads + "persistent(mo)");
  EXPECT_EQ(text(before), R"(
for mo in 0..128 on blockIdx.x:  # persistent
  for mi in 0..4 on threadIdx.y:
    for n in 0..64 on threadIdx.x:
      acc = local f32[]
      acc = 0
      for ko in 0..16:
        for ki in 0..32:
          acc += A[mo * 4 + mi, ko * 32 + ki] * B[n, ko * 32 + ki]
      C[mo * 4 + mi, n] = acc
)");
  const Scheduled after = schedule_tiles(before, plan_);
  EXPECT_EQ(text(after.kernel), R"(
for mi in 0..4 on threadIdx.y:
  for n in 0..64 on threadIdx.x:
    first = blockIdx.x
    stride = gridDim.x
    for mo in first..128 step stride:  # persistent
      acc = local f32[]
      acc = 0
      for ko in 0..16:
        for ki in 0..32:
          acc += A[mo * 4 + mi, ko * 32 + ki] * B[n, ko * 32 + ki]
      C[mo * 4 + mi, n] = acc
)");
  EXPECT_EQ(to_string(after.launch.grid[0]), "min(resident, 128)");
}

TEST_F(Passes, StreamKCutsTheMainLoopAndFixesTilesUp) {
  const Scheduled after = schedule_tiles(mapped("f32", kByThreads + "stream_k(mo, ko)"), plan_);
  EXPECT_EQ(text(after.kernel), R"(
for mi in 0..4 on threadIdx.y:
  for n in 0..64 on threadIdx.x:
    stride = gridDim.x
    whole_waves = max(128 / stride - 1, 0)
    streamed_tiles = 128 - whole_waves * stride
    first = blockIdx.x
    end = (first + 1) * streamed_tiles * 16 / stride
    start = first * streamed_tiles * 16 / stride
    pieces = (end + 15) / 16 - start / 16
    for segment in 0..whole_waves + pieces:  # stream-K
      acc = local f32[]
      acc = 0
      piece = segment + 1 == pieces ? 0 : segment + 1
      k_begin = piece == 0 ? start % 16 : 0
      k_end = piece + 1 == pieces ? (end + 15) % 16 + 1 : 16
      for ko in k_begin..k_end:
        for ki in 0..32:
          tile = segment < pieces ? piece + start / 16 : (segment - pieces) * stride + first + streamed_tiles
          acc += A[tile * 4 + mi, ko * 32 + ki] * B[n, ko * 32 + ki]
      acc = sum(acc over the tile's segments)  # the last block to arrive goes on
      tile = segment < pieces ? piece + start / 16 : (segment - pieces) * stride + first + streamed_tiles
      C[tile * 4 + mi, n] = acc
)");
  EXPECT_EQ(plan_.scratch.front().buffer->name, "arrivals");
  EXPECT_EQ(plan_.zeroed_bytes, 16384);
}

TEST_F(Passes, ThreadsCopyTwoIterationsAheadOfThreeStages) {
  const TileKernel before =
      staged("f32", kByThreads + "As = cache_read(A, shared, at=ko, via=async)\npipeline(ko, 3)");
  EXPECT_EQ(text(before), R"(
for mo in 0..128 on blockIdx.x:
  for mi in 0..4 on threadIdx.y:
    for n in 0..64 on threadIdx.x:
      acc = local f32[]
      acc = 0
      for ko in 0..16:  # 3 stages
        copy As[0][mi, ki] = A[mo * 4 + mi, ko * 32 + ki]  # async
        for ki in 0..32:
          acc += As[slot][mi, ki] * B[n, ko * 32 + ki]
      C[mo * 4 + mi, n] = acc
)");
  EXPECT_EQ(text(pipeline_copies(before)), R"(
for mo in 0..128 on blockIdx.x:
  for mi in 0..4 on threadIdx.y:
    for n in 0..64 on threadIdx.x:
      acc = local f32[]
      acc = 0
      # start filling As, 2 ahead
      for early in 0..2:
        ko_ahead = early
        copy As[fill_slot][mi, ki] = A[mo * 4 + mi, ko_ahead * 32 + ki]  # async
        next fill_slot
      for ko in 0..16:  # 3 stages
        wait for As
        if ko + 2 < 16:
          ko_ahead = ko + 2
          copy As[fill_slot][mi, ki] = A[mo * 4 + mi, ko_ahead * 32 + ki]  # async
          next fill_slot
        for ki in 0..32:
          acc += As[slot][mi, ki] * B[n, ko * 32 + ki]
        next slot
      C[mo * 4 + mi, n] = acc
)");
}

TEST_F(Passes, AProducerTakesTheCopiesAndOneBatchStaysInFlight) {
  const TileKernel before = staged("f16", by_wgmma(4) + "pipeline(ko, 4)\nspecialize(ko)");
  EXPECT_EQ(text(before), R"(
for mo in 0..8 on blockIdx.x:
  acc = local f32[mi: 64, n: 64]  # spread over the lanes
  acc = 0
  for ko in 0..8:  # 4 stages
    copy As[0][mi, ks, ki] = A[mo * 64 + mi, ko * 64 + ks * 16 + ki]  # TMA
    copy Bs[0][n, ks, ki] = B[n, ko * 64 + ks * 16 + ki]  # TMA
    for ks in 0..4:
      acc[mi, n] += As[slot][mi, ks, ki] * Bs[slot][n, ks, ki]  # one wgmma: mi 64 × n 64 × ki 16
  store C[mo * 64 + mi, n] = acc[mi, n]
)");
  const TileKernel after = pipeline_copies(before);
  EXPECT_EQ("\n" + print(after, assemble(after.producer_chain)).text, R"(
for ko in 0..8:  # 4 stages
  wait until fill_slot is free
  copy As[fill_slot][mi, ks, ki] = A[mo * 64 + mi, ko * 64 + ks * 16 + ki]  # TMA
  copy Bs[fill_slot][n, ks, ki] = B[n, ko * 64 + ks * 16 + ki]  # TMA
  next fill_slot
)");
  EXPECT_EQ(text(after), R"(
for mo in 0..8 on blockIdx.x:
  acc = local f32[mi: 64, n: 64]  # spread over the lanes
  acc = 0
  for ko in 0..8:  # 4 stages
    wait for As, Bs
    wgmma_fence()
    for ks in 0..4:
      acc[mi, n] += As[slot][mi, ks, ki] * Bs[slot][n, ks, ki]  # one wgmma: mi 64 × n 64 × ki 16
    wgmma_commit()
    wgmma_wait(1)
    if 0 < ko:
      release As, Bs of the iteration before
    next slot
  wgmma_wait(0)
  release As, Bs of the iteration before
  store C[mo * 64 + mi, n] = acc[mi, n]
)");
}

TEST_F(Passes, Fp8SumsArePromotedEvery128OfK) {
  const TileKernel before = scheduled("e4m3", by_wgmma(4));
  EXPECT_EQ(promotion_depth(before), 512);
  const TileKernel after = promote_accumulators(before);
  EXPECT_EQ(text(after), R"(
for mo in 0..8 on blockIdx.x:
  acc = local f32[mi: 64, n: 64]  # spread over the lanes
  acc = 0
  for ko in 0..4:
    copy As[mi, ks, ki] = A[mo * 64 + mi, ko * 128 + ks * 32 + ki]  # TMA
    copy Bs[n, ks, ki] = B[n, ko * 128 + ks * 32 + ki]  # TMA
    part = local f32[mi: 64, n: 64]  # spread over the lanes
    for ks in 0..4:
      part[mi, n] += As[mi, ks, ki] * Bs[n, ks, ki]  # one wgmma: mi 64 × n 64 × ki 32; the first overwrites
    acc[mi, n] += part[mi, n]  # promoted to true f32
  store C[mo * 64 + mi, n] = acc[mi, n]
)");
  EXPECT_EQ(promotion_depth(after), 128);
}

TEST_F(Passes, PromotionGoesInsideALoopThatIsTooDeepAndLeavesOtherTypesAlone) {
  EXPECT_EQ(promotion_depth(promote_accumulators(scheduled("e5m2", by_wgmma(8)))), 32);
  EXPECT_EQ(promotion_depth(promote_accumulators(scheduled("e4m3", by_wgmma(4) + "fast_accumulation()"))),
            512);
  const TileKernel exact = scheduled("i8", by_wgmma(4));
  EXPECT_EQ(text(promote_accumulators(exact)), text(exact));
  EXPECT_EQ(promotion_depth(exact), 0);
}

TEST_F(Passes, ScratchAndOutputTileReuseTheCachesOfAKernelOfOneTile) {
  const TileKernel before =
      with_owners(kSumAcrossThreads + "As = cache_read(A, shared, at=ko)\ncache_write(C, shared)");
  EXPECT_THAT(offsets(before), ElementsAre(Pair("As", 0)));
  EXPECT_THAT(offsets(allocate_shared(before)),
              ElementsAre(Pair("As", 0), Pair("partial_sums", 0), Pair("C_shared", 0)));
}

TEST_F(Passes, InAPersistentLoopNothingIsReusedAndTheScratchGivesWay) {
  const std::string steps =
      kSumAcrossThreads + "As = cache_read(A, shared, at=ko)\ncache_write(C, shared)\npersistent(mo)\n";
  EXPECT_THAT(offsets(allocate_shared(with_owners(steps))),
              ElementsAre(Pair("As", 0), Pair("partial_sums", 4096), Pair("C_shared", 36864)));
  const TileKernel crowded = allocate_shared(with_owners(steps + "occupancy(8)"));
  EXPECT_LT(find_op<op::ReduceThreads>(crowded.chain)->scratch.span, 32);
  EXPECT_LE(lay_out_shared(crowded).bytes, shared_limit(crowded));
}

TEST_F(Passes, ABarrierStandsOnlyWhereSharedMemoryMayStillBeInUse) {
  const TileKernel before = allocate_shared(with_owners(kSumAcrossThreads + "cache_write(C, shared)"));
  EXPECT_EQ(text(before), R"(
for mo in 0..16 on blockIdx.x:
  for n in 0..64 on threadIdx.x:
    for kt in 0..4 on threadIdx.y:
      acc = local f32[mi: 32]
      acc = 0
      for ko in 0..16:
        for mi in 0..32:
          for ki in 0..8:
            acc[mi] += A[mo * 32 + mi, ko * 32 + kt * 8 + ki] * B[n, ko * 32 + kt * 8 + ki]
      acc = sum(acc over kt)  # across threads, 32 at a time through shared memory
      store C[mo * 32 + mi, n] = acc[mi]  # through shared memory
)");
  EXPECT_EQ(text(place_barriers(before)), R"(
for mo in 0..16 on blockIdx.x:
  for n in 0..64 on threadIdx.x:
    for kt in 0..4 on threadIdx.y:
      acc = local f32[mi: 32]
      acc = 0
      for ko in 0..16:
        for mi in 0..32:
          for ki in 0..8:
            acc[mi] += A[mo * 32 + mi, ko * 32 + kt * 8 + ki] * B[n, ko * 32 + kt * 8 + ki]
      acc = sum(acc over kt)  # across threads, 32 at a time through shared memory
      store C[mo * 32 + mi, n] = acc[mi]  # through shared memory, after a barrier
)");
  for (const char* user : {"As = cache_read(A, shared, at=ko)", "persistent(mo)"}) {
    const TileKernel after = place_barriers(allocate_shared(with_owners(kSumAcrossThreads + user)));
    EXPECT_TRUE(find_op<op::ReduceThreads>(after.chain)->barrier_first) << user;
  }
}

}  // namespace
}  // namespace tilewright::lowering
