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

const Quantised kDecoding{"builtin/hopper_converted", {{"warpgroups", "1"}}, {{1, 13, 133, 289}}};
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
                    HasSubstr("b_scale_lanes = local f32[ni: 12]"),
                    HasSubstr("acc[mi, ni] += part[mi, ni] * a_scale_lanes[mi] * b_scale_lanes[ni / 8]")));
  EXPECT_THAT(
      kDecoding.lowered("w4a16").nest.text,
      HasSubstr(
          "convert B_converted[ks, ri, ki] = (Bs[slot][ri, ks, ki] - 8) * scale_lanes[ri]  # u4 to bf16"));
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
