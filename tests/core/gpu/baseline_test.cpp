#include "gpu/baseline.h"

#include <gmock/gmock.h>

#include "gpu/compiler.h"
#include "gpu/elementwise.h"
#include "schedule/groups.h"
#include "schedule/problem.h"
#include "schedule/schedule.h"

namespace tilewright::gpu {
namespace {

using baseline::Gemm;
using baseline::Plan;
using testing::ElementsAre;

constexpr const char* kAlignedSizes = "size m = 48\nsize n = 64\nsize k = 128\n";
constexpr const char* kRaggedSizes = "size m = 3\nsize n = 5\nsize k = 71\n";

Baselines baselines_for(const std::string& declarations, std::int64_t promotion_depth = 0) {
  const Workload workload = read_schedule(declarations).value().workload;
  return plan_baselines(workload, ir::sample_arguments(workload, workload.sample_sizes()), promotion_depth);
}

/// Of the plans that may be the baseline.
std::vector<std::string> kinds_of(const Baselines& baselines) {
  std::vector<std::string> kinds;
  for (const Plan& plan : baselines.plans) {
    if (plan.is_whole) kinds.push_back(plan.kind);
  }
  return kinds;
}

std::vector<Gemm> batched_gemms(const std::string& tensors) {
  return baselines_for(tensors + "compute C = A @ B\nsize b = 2\n" + kRaggedSizes).plans.at(0).gemms;
}

std::string linear_layer(const std::string& formula, const char* sizes = kAlignedSizes) {
  return "tensor A[m, k] f16\ntensor B[n, k] f16\ntensor C[m, n] f16\ntensor bias[n] f16\ntensor R[m, n] "
         "f16\n"
         "tensor row[m] f32\nscalar beta = 0\nscalar two = 2\ncompute C = " +
         formula + "\n" + sizes;
}

std::string row_scaled(const std::string& operands, const char* sizes) {
  return operands + "tensor C[m, n] bf16\ntensor sb[n] f32\ntensor sa[m] f32\ncompute C = A @ B * sa * sb\n" +
         sizes;
}

TEST(Baseline, ARowMajorProductIsItsTransposeInColumnMajor) {
  const std::vector<Gemm> gemms =
      batched_gemms("tensor A[b, m, k] f16 strided 73\ntensor B[b, n, k] f16\ntensor C[b, m, n] f16\n");
  ASSERT_EQ(gemms.size(), 1U);
  const Gemm& gemm = gemms[0];
  EXPECT_EQ(std::tuple(gemm.batches, gemm.m, gemm.n, gemm.k), std::tuple(2, 5, 3, 71));
  EXPECT_EQ(std::tuple(gemm.left.buffer, gemm.left.transposed, gemm.left.leading),
            std::tuple(kTensorB, true, 71));
  EXPECT_EQ(std::tuple(gemm.right.transposed, gemm.right.leading, gemm.right.batch_stride),
            std::tuple(false, 73, 219));
}

TEST(Baseline, ABatchThatSharesBIsAlsoTriedAsOneProduct) {
  const std::vector<Gemm> gemms =
      batched_gemms("tensor A[b, m, k] f32\ntensor B[k, n] f32\ntensor C[b, m, n] f32\n");
  ASSERT_EQ(gemms.size(), 2U);
  EXPECT_EQ(gemms[0].left.batch_stride, 0);
  EXPECT_EQ(std::tuple(gemms[1].batches, gemms[1].n), std::tuple(1, 6));
  EXPECT_EQ(batched_gemms("tensor A[b, k, m] f32\ntensor B[k, n] f32\ntensor C[b, m, n] f32\n").size(), 1U);
}

TEST(Baseline, AnAlignedProductHasOnePlanAndTheWholeCheck) {
  const Baselines baselines = baselines_for(linear_layer("A @ B"));
  ASSERT_EQ(baselines.plans.size(), 1U);
  EXPECT_THAT(kinds_of(baselines), ElementsAre("plain"));
  EXPECT_EQ(baselines.plans[0].label, "plain");
  EXPECT_EQ(baselines.source, "");
  EXPECT_EQ(baselines.slack, 0);
  EXPECT_GT(baselines.trials.size(), 1U);
}

TEST(Baseline, CopiesOnlyWhatIsMisalignedAndConstantsBeforehand) {
  const auto plans = [](const std::string& b, const std::string& sizes) {
    return baselines_for("tensor A[m, k] f16\ntensor B" + b + "\ntensor C[m, n] f16\ncompute C = A @ B\n" +
                         sizes)
        .plans;
  };
  const std::vector<Plan> odd_k = plans("[n, k] f16 constant", "size m = 3\nsize n = 64\nsize k = 71\n");
  ASSERT_EQ(odd_k.size(), 2U);
  EXPECT_EQ(odd_k[1].kind, "prepared constants, padded copies");
  EXPECT_TRUE(odd_k[1].prepare.blocks > 0 && odd_k[1].before.blocks > 0 && odd_k[1].after.blocks == 0);
  const Gemm& padded = odd_k[1].gemms.at(0);
  EXPECT_EQ(std::tuple(padded.k, padded.left.leading, padded.result.buffer), std::tuple(72, 128, kTensorC));

  // Longer rows for C spare the copy of B that a larger n needs.
  const std::vector<Plan> odd_n = plans("[n, k] f16", "size m = 3\nsize n = 5\nsize k = 64\n");
  ASSERT_EQ(odd_n.size(), 3U);
  EXPECT_EQ(std::tuple(odd_n[1].temporaries.size(), odd_n[1].gemms.at(0).m), std::tuple(2U, 8));
  EXPECT_EQ(std::tuple(odd_n[2].temporaries.size(), odd_n[2].gemms.at(0).m), std::tuple(1U, 5));
}

TEST(Baseline, FusesWhatCublasLtHasAnEpilogueFor) {
  const Baselines baselines = baselines_for(linear_layer("gelu(bias + two * (A @ B - R / 4) + beta * row)"));
  EXPECT_THAT(kinds_of(baselines), ElementsAre("fused epilogue", "element-wise kernel"));
  EXPECT_EQ(baselines.plans[0].label, "plain");
  const Gemm& gemm = baselines.plans.at(1).gemms.at(0);
  EXPECT_EQ(std::tuple(gemm.alpha, gemm.beta, gemm.bias, gemm.addend.buffer), std::tuple(2, -0.5, 3, 4));
  EXPECT_EQ(gemm.activation, baseline::Activation::Gelu);
  EXPECT_EQ(baselines.slack, 0x1p-10);
}

TEST(Baseline, FollowsWithAKernelForAnyOtherFormula) {
  for (const char* formula : {"silu(A @ B)", "relu(A @ B) + R", "A @ B * row", "A @ B + row", "A @ B + 1",
                              "A @ B + 2 * bias", "A @ B + R + C"}) {
    const Baselines baselines = baselines_for(linear_layer(formula));
    EXPECT_THAT(kinds_of(baselines), ElementsAre("element-wise kernel")) << formula;
    // The product may overwrite C unless the formula reads it.
    EXPECT_EQ(baselines.plans.back().temporaries.size(), std::string_view(formula).ends_with('C') ? 1U : 0U)
        << formula;
  }
}

TEST(Baseline, ATermWithAZeroFactorCostsNothing) {
  EXPECT_THAT(kinds_of(baselines_for(linear_layer("A @ B + beta * tanh(C)"))), ElementsAre("plain"));
}

TEST(Baseline, Fp8IsAskedInOurModeAndWidenedOnlyAsALastResort) {
  const std::string text = row_scaled("tensor A[m, k] e4m3\ntensor B[n, k] e5m2\n", kAlignedSizes);
  const Baselines baselines = baselines_for(text, 128);
  EXPECT_THAT(kinds_of(baselines),
              ElementsAre("fused epilogue", "element-wise kernel", "converted copies, element-wise kernel"));
  const Gemm& gemm = baselines.plans.at(1).gemms.at(0);
  EXPECT_EQ(gemm.remark, ", with promotion and outer-vector scales");
  EXPECT_EQ(std::tuple(gemm.left.buffer, gemm.left_scale, gemm.right_scale), std::tuple(kTensorB, 3, 4));
  EXPECT_EQ(std::ranges::count(baselines.plans, true, &Plan::is_last_resort), 1);
  EXPECT_TRUE(baselines.plans.back().is_last_resort);
  EXPECT_TRUE(baselines_for(text, 4096).plans.at(1).gemms.at(0).fast_accumulation);
}

TEST(Baseline, Int8SumsIntoInt32AndIsTransposedWhereKIsNotContiguous) {
  const Baselines baselines =
      baselines_for(row_scaled("tensor A[m, k] i8\ntensor B[k, n] i8\n", kAlignedSizes));
  EXPECT_THAT(kinds_of(baselines),
              ElementsAre("element-wise kernel", "transposed copies, element-wise kernel"));
  const Gemm& gemm = baselines.plans.back().gemms.at(0);
  EXPECT_EQ(gemm.result.type, info(DataType::I32).blas.value);
  EXPECT_TRUE(gemm.left.transposed);
}

std::string shipped(const char* problem, const char* sizes) {
  return find_problem(problem).value().text + sizes;
}

TEST(Baseline, QuantisedWeightsAreConvertedBeforehandAndTheKindSaysSo) {
  const Baselines baselines = baselines_for(shipped("w4a16", kAlignedSizes));
  EXPECT_THAT(kinds_of(baselines), ElementsAre("bf16 operands, prepared constants"));
  EXPECT_EQ(baselines.plans.at(0).before.blocks, 0);
  EXPECT_GT(baselines.plans.at(0).prepare.blocks, 0);
}

TEST(Baseline, BlockScalesUseCublasLtsModeWhereItTakesThem) {
  const auto kinds = [](const char* sizes) {
    return kinds_of(baselines_for(shipped("fp8_block", sizes), 128));
  };
  EXPECT_EQ(kinds("size m = 48\nsize n = 64\nsize k = 512\n").at(0), "block scales");
  EXPECT_EQ(kinds("size m = 48\nsize n = 64\nsize k = 640\n").at(0), "prepared constants, block scales");
  EXPECT_THAT(kinds(kRaggedSizes), testing::Each(testing::StartsWith("bf16 operands")));
}

TEST(Baseline, TwoProductsAreOneCallOnWeightsThatAreStackedBeforehand) {
  const Baselines baselines = baselines_for(shipped("gated", "size m = 48\nsize n = 60\nsize k = 128\n"));
  EXPECT_THAT(kinds_of(baselines), ElementsAre("stacked weights, element-wise kernel"));
  const Plan& plan = baselines.plans.back();
  EXPECT_EQ(plan.before.blocks, 0);
  ASSERT_EQ(plan.temporaries.size(), 2U);
  EXPECT_EQ(std::tuple(plan.temporaries[0].bytes, plan.temporaries[0].is_prepared),
            std::tuple(128 * 128 * 2, true));
  const Gemm& gemm = plan.gemms.at(0);
  EXPECT_EQ(std::tuple(gemm.m, gemm.n, gemm.left.buffer, gemm.result.buffer), std::tuple(128, 48, 4, 5));
}

constexpr const char* kThreeGroups = "size b = 3\nsize m = 48\nsize n = 128\nsize k = 512\n";

TEST(Baseline, GroupsGetACallEachOrAPaddedBatch) {
  const Baselines baselines =
      baselines_for(write_routing(shipped("moe", kThreeGroups), {.counts = {10, 0, 38}}));
  EXPECT_THAT(kinds_of(baselines),
              ElementsAre("the routing known beforehand, a call for each group",
                          "the routing known beforehand, rows moved into a padded batch"));
  const std::vector<baseline::Part>& parts = baselines.plans[0].gemms.at(0).parts;
  ASSERT_EQ(parts.size(), 2U);
  EXPECT_EQ(parts[1].n, 38);
  EXPECT_THAT(parts[1].offsets, ElementsAre(10 * 512 * 2, 2 * 128 * 512 * 2, 10 * 128 * 2, 8));
  const Gemm& batch = baselines.plans[1].gemms.at(0);
  EXPECT_EQ(std::tuple(batch.batches, batch.n), std::tuple(3, 38));
}

TEST(Baseline, GroupsWithBlockScalesGetTheirScalesPaddedToo) {
  EXPECT_THAT(
      kinds_of(baselines_for(shipped("moe_fp8_block", kThreeGroups))),
      testing::Contains("the routing known beforehand, rows moved into a padded batch, block scales"));
}

TEST(Baseline, ItsKernelsCompileAndKeepToRegisters) {
  for (const std::string& text :
       {linear_layer("clamp(A @ B / row + bias, 0, R)", kRaggedSizes), shipped("mxfp4", kRaggedSizes),
        shipped("gated", kRaggedSizes), shipped("moe_fp8_block", kThreeGroups),
        row_scaled("tensor A[k, m] e4m3\ntensor B[n, k] e5m2\n", kRaggedSizes)}) {
    const Result<Binary> binary =
        compile({std::string(elementwise_library()) + baselines_for(text).source, "sm_90"});
    if (!binary && binary.error().kind == FailureKind::Missing) GTEST_SKIP() << binary.error().message();
    ASSERT_TRUE(binary) << binary.error().message();
    EXPECT_THAT(binary->ptx, testing::HasSubstr("st.global.v4"));
    EXPECT_THAT(binary->ptx, testing::Not(testing::HasSubstr(".local")));
  }
}

}  // namespace
}  // namespace tilewright::gpu
