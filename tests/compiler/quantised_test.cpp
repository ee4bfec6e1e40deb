// Quantised problems, through schedules that were not written for them and through the one that was.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "compiler/files.h"
#include "cuda/emit.h"
#include "generator/simulation.h"
#include "lower/lower.h"
#include "schedule/problem.h"
#include "simulate/simulate.h"

namespace tilewright {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

/// With sizes that neither a tile nor a block divides, and an odd k.
struct Quantised {
  std::string schedule;
  std::map<std::string, std::string> knobs;
  Sizes sizes{{1, 68, 133, 289}};

  [[nodiscard]] std::string text(const std::string& problem) const {
    const bool is_name = problem.find(' ') == std::string::npos;
    return write_problem(sample(schedule), is_name ? find_problem(problem).value().text : problem).value();
  }
  [[nodiscard]] Overrides overrides() const {
    return {.sizes = {{std::nullopt, sizes[Axis::M], sizes[Axis::N], sizes[Axis::K]}}, .knobs = knobs};
  }
  [[nodiscard]] std::string failure(const std::string& problem,
                                    const Target& target = default_target()) const {
    return generator::simulation_failure(text(problem), target, overrides());
  }
  [[nodiscard]] Lowered lowered(const std::string& problem) const {
    return lower(read_schedule(text(problem), overrides()).value(), default_target()).value();
  }
};

const Quantised kDecoding{
    "builtin/hopper_converted", {{"warpgroups", "1"}, {"k_slices", "8"}}, {{1, 13, 133, 289}}};
const Quantised kCooperative{"builtin/hopper_cooperative", {{"m_blocks", "1"}, {"tile_n", "96"}}};

std::string weights(std::string_view a, std::string_view b, std::string_view further,
                    std::string_view formula) {
  return fmt::format("tensor A[m, k] {}\ntensor B[n, k] {}\ntensor C[m, n] f32\n{}\ncompute C = {}\n", a, b,
                     further, formula);
}

using ShippedProblem = ::testing::TestWithParam<const char*>;

TEST_P(ShippedProblem, IsRightOnPlainThreads) {
  EXPECT_EQ((Quantised{"dynamic_m", {}, {{1, 19, 35, 161}}}.failure(GetParam())), "");
}

TEST_P(ShippedProblem, IsRightOnMma) {
  const Quantised warps{"builtin/warp_mma", {{"m_each", "1"}, {"n_each", "4"}}, {{1, 21, 133, 289}}};
  EXPECT_EQ(warps.failure(GetParam(), *find_target("sm_89")), "");
}

TEST_P(ShippedProblem, IsRightOnWgmma) {
  Quantised hopper = std::string_view(GetParam()) == "fp8_block" ? kCooperative : kDecoding;
  hopper.knobs["k_slices"] = "4";
  EXPECT_EQ(hopper.failure(GetParam()), "");
}

INSTANTIATE_TEST_SUITE_P(Quantised, ShippedProblem,
                         ::testing::Values("fp8_block", "w4a16", "mxfp4", "tf32x3"),
                         [](const auto& test) { return std::string(test.param); });

TEST(QuantisedKernels, TheNestShowsWhereScalingAndConvertingHappen) {
  EXPECT_THAT(kCooperative.lowered("fp8_block").nest.text,
              AllOf(HasSubstr("copy a_scale_tile[fill_slot][mw, mi] = a_scale[ko, "),
                    HasSubstr("b_scale_lanes = local f32[2 slots][ni: 12]"),
                    HasSubstr("acc[mi, ni] += part[mi, ni] * a_scale_lanes[mi] * b_scale_lanes[0][ni / 8]")));
  EXPECT_THAT(
      kDecoding.lowered("w4a16").nest.text,
      HasSubstr(
          "convert B_local[ks, ri, ki] = (Bs[slot][ri, kq, ks, ki] - 8) * scale_lanes[ri]  # u4 to bf16"));
}

TEST(QuantisedKernels, WeightsAreDecodedInPairsWhereThatRoundsOnlyOnce) {
  const auto is_in_pairs = [](const std::string& problem) {
    EXPECT_EQ(kDecoding.failure(problem), "") << problem;
    return emit_cuda(kDecoding.lowered(problem).program).listing.text.find("widen_") != std::string::npos;
  };
  EXPECT_TRUE(
      is_in_pairs(weights("f16", "u4", "tensor s[k/64, n] f16\ntensor z[k/64, n] u4", "A @ ((B - z) * s)")));
  EXPECT_TRUE(is_in_pairs(
      weights("bf16", "i4", "tensor s[n, k/32] bf16\ntensor z[n, k/32] bf16", "A @ (B * s + z)")));
  EXPECT_TRUE(is_in_pairs(weights("bf16", "i8", "tensor s[n] f32", "A @ (B * s)")));
  EXPECT_FALSE(is_in_pairs(weights("bf16", "u4", "tensor s[n, k/32] f32", "A @ (B * s)")));
  EXPECT_FALSE(is_in_pairs(weights("bf16", "u4", "tensor s[n, k/5] bf16", "A @ (B * s)")));
  EXPECT_FALSE(is_in_pairs(weights("bf16", "u4", "", "A @ (B - 7.5)")));
}

TEST(QuantisedKernels, InterleavedWeightsAreRightHoweverTheyAreRead) {
  const Quantised warps{"builtin/warp_converted", {{"fill", "0"}, {"k_runs", "2"}}, {{1, 9, 70, 161}}};
  const Quantised single_instructions{
      "builtin/warp_mma", {{"m_each", "1"}, {"n_each", "2"}}, {{1, 21, 35, 161}}};
  const Quantised threads{"builtin/matrix_vector", {}, {{1, 1, 35, 161}}};
  for (const char* narrow : {"i4 constant", "i8 constant", "e4m3 constant"}) {
    const std::string problem = weights("f16", narrow, "tensor s[n, k/32] f16", "A @ (B * s)");
    for (const Quantised& each : {kDecoding, warps, single_instructions, threads}) {
      EXPECT_THAT(each.lowered(problem).nest.text, HasSubstr("interleaved"));
      EXPECT_EQ(each.failure(problem), "") << each.schedule << narrow;
    }
  }
}

TEST(QuantisedKernels, BatchesTakeTurnsOnlyInStraightCode) {
  const auto kernel_for = [](std::int64_t k) {
    Quantised decoding = kDecoding;
    decoding.sizes[Axis::K] = k;
    EXPECT_EQ(decoding.failure("mxfp4"), "") << k;
    return emit_cuda(decoding.lowered("mxfp4").program).listing.text;
  };
  EXPECT_THAT(kernel_for(288), AllOf(HasSubstr("ldmatrix_x4"), HasSubstr("wgmma_wait<1>")));
  EXPECT_THAT(kernel_for(289), testing::Not(HasSubstr("wgmma_wait<1>")));
}

TEST(QuantisedKernels, SlabsShareTheSecondAccumulatorsAndScalesComeAhead) {
  const Quantised slabs{"builtin/hopper_cooperative",
                        {{"m_blocks", "1"}, {"warpgroups", "1"}, {"m_each", "2"}, {"tile_n", "32"}},
                        {{1, 101, 35, 289}}};
  EXPECT_THAT(slabs.lowered("fp8_block").nest.text,
              AllOf(HasSubstr("part = local f32[mi: 64, ni: 32]"),
                    HasSubstr("start filling a_scale_lanes, b_scale_lanes")));
  EXPECT_EQ(slabs.failure("fp8_block"), "");
}

TEST(QuantisedKernels, ScalesWhoseBlocksAStageCutsTakeNoSharedMemory) {
  const auto problem = [](int block) {
    return weights("bf16", "u4", fmt::format("tensor s[n, k/{}] bf16 constant", block), "A @ (B * s)");
  };
  EXPECT_THAT(kDecoding.lowered(problem(64)).nest.text, HasSubstr("s_tile"));
  EXPECT_THAT(kDecoding.lowered(problem(80)).nest.text, testing::Not(HasSubstr("s_tile")));
  EXPECT_EQ(kDecoding.failure(problem(80)), "");
}

TEST(QuantisedKernels, WideTilesHaveRoomForTheirScalesAndTheirFragments) {
  const std::string problem =
      weights("bf16", "u4 constant", "tensor s[n, k/32] bf16 constant", "A @ (B * s)");
  const Quantised deep{"builtin/hopper_converted_large", {}, {{1, 2048, 4096, 4096}}};
  EXPECT_THAT(deep.lowered(problem).nest.text, HasSubstr("s_tile = shared bf16[10 slots]"));
  const Quantised wide{deep.schedule, {{"k_slices", "8"}, {"width", "224"}}, deep.sizes};
  EXPECT_THAT(emit_cuda(wide.lowered("w4a16").program).listing.text, HasSubstr("grow_registers<232>"));
}

TEST(QuantisedKernels, NothingPastTheEndOfKCountsWhereBothOperandsMoveZero) {
  EXPECT_EQ(kDecoding.failure(weights("i8", "u4", "tensor s[n, k/48] bf16", "(A - 3) @ ((B - 8) / s)")), "");
}

TEST(QuantisedKernels, ABlockThatAnInstructionWouldCutIsRefusedWithAWayOut) {
  const std::string text =
      weights("i8", "i8", "tensor s[n, k/32] f32", "A @ (B * s)") +
      "size m = 16\nsize n = 8\nsize k = 64\nki, ks = split(k, 2)\nreorder(ks, m, n, ki)\n"
      "tensorize(m, n, ki, mma)\n";
  EXPECT_THAT(
      generator::simulation_failure(text),
      HasSubstr(
          "s changes every 32 of k, and would do so within one instruction along ki; split 32 off k first"));
}

TEST(QuantisedKernels, RowsOfNibblesMustStartOnBytes) {
  const Schedule schedule =
      read_schedule(weights("f32", "u4 strided", "", "A @ B") + "size m = 2\nsize n = 2\nsize k = 3\n")
          .value();
  const ir::Program program = lower(schedule, default_target()).value().program;
  ir::Arguments arguments = ir::sample_arguments(program.workload, program.workload.sample_sizes());
  arguments.strides[kTensorB][0] = 3;
  EXPECT_THAT(ir::plan_call(program, arguments, [](int) { return 1; }).error().message(),
              HasSubstr("its strides must be even"));
}

TEST(QuantisedKernels, SplitFloatsAreAsAccurateAsF32) {
  Quantised split = kDecoding;
  split.knobs["k_slices"] = "4";
  const ir::Program program = split.lowered("tf32x3").program;
  const ir::Arguments arguments = ir::sample_arguments(program.workload, program.workload.sample_sizes());
  EXPECT_LT(simulate::check(program, arguments, {}).value().relative_error, 2e-7);
}

}  // namespace
}  // namespace tilewright
