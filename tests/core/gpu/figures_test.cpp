#include <gmock/gmock.h>

#include "gpu/gemm.h"
#include "gpu/metrics.h"
#include "gpu/timing.h"
#include "schedule/schedule.h"

namespace tilewright::gpu {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Timing, InterpolatesPercentilesAndKeepsTheSamplesInOrder) {
  const Timing timing = summarise({60, 10, 40, 20, 50, 30});
  EXPECT_DOUBLE_EQ(timing.median, 35);
  EXPECT_DOUBLE_EQ(timing.p20, 20);
  EXPECT_DOUBLE_EQ(timing.p80, 50);
  EXPECT_EQ(timing.samples.front(), 60);
  EXPECT_EQ(summarise({7}).p80, 7);
}

TEST(Counters, AddCountsAndWeighRatesByDuration) {
  const auto kernel = [](double duration, double hit_rate, double sectors, double requests) {
    return MetricValues{{"gpu__time_duration.sum", duration},
                        {"lts__t_sector_hit_rate.pct", hit_rate},
                        {"dram__bytes_op_read.sum", 100},
                        {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", sectors},
                        {"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", requests},
                        {"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", 0},
                        {"l1tex__t_requests_pipe_lsu_mem_global_op_st.sum", 0}};
  };
  const CallProfile call{{}, counters_of({kernel(3, 80, 32, 1), kernel(1, 40, 8, 3)})};
  EXPECT_EQ(call.value_of("l2_hit_rate"), 70);
  EXPECT_EQ(call.value_of("dram_read_bytes"), 200);
  EXPECT_EQ(call.value_of("sectors_per_load"), 10);
  EXPECT_FALSE(call.value_of("sectors_per_store")) << "there were no requests";
  EXPECT_FALSE(call.value_of("stall_gmma")) << "the chip lacks it";
}

TEST(Counters, ADeniedPermissionComesWithItsRemedy) {
  EXPECT_THAT(explain_profiler_error(35, ""), HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
  EXPECT_THAT(explain_profiler_error(999, "a call returned 999"), HasSubstr("a call returned 999"));
}

Workload workload_of(const std::string& declarations) {
  return read_schedule(declarations + "size b = 2\nsize m = 3\nsize n = 5\nsize k = 7\n").value().workload;
}

std::vector<BaselineProblem> baselines_for(const std::string& declarations,
                                           std::int64_t promotion_depth = 0) {
  const Workload workload = workload_of(declarations);
  return baseline_problems(workload, ir::sample_arguments(workload, workload.sample_sizes()),
                           promotion_depth);
}

std::vector<Gemm> gemms_for(const std::string& tensors) {
  return gemms_of(baselines_for(tensors + "compute C = A @ B\n").at(0));
}

TEST(Baseline, ARowMajorProductIsItsTransposeInColumnMajor) {
  const std::vector<Gemm> gemms =
      gemms_for("tensor A[b, m, k] f16 strided 9\ntensor B[b, n, k] f16\ntensor C[b, m, n] f16\n");
  ASSERT_EQ(gemms.size(), 1U);
  const Gemm& gemm = gemms[0];
  EXPECT_EQ(std::tuple(gemm.batches, gemm.m, gemm.n, gemm.k), std::tuple(2, 5, 3, 7));
  EXPECT_EQ(std::tuple(gemm.left.tensor, gemm.left.transposed, gemm.left.leading),
            std::tuple(kTensorB, true, 7));
  EXPECT_EQ(std::tuple(gemm.right.transposed, gemm.right.leading, gemm.right.batch_stride),
            std::tuple(false, 9, 27));
}

TEST(Baseline, ABatchThatSharesBIsAlsoTriedAsOneProduct) {
  const std::vector<Gemm> gemms =
      gemms_for("tensor A[b, m, k] f32\ntensor B[k, n] f32\ntensor C[b, m, n] f32\n");
  ASSERT_EQ(gemms.size(), 2U);
  EXPECT_EQ(gemms[0].left.batch_stride, 0);
  EXPECT_EQ(std::tuple(gemms[1].batches, gemms[1].n), std::tuple(1, 6));
  EXPECT_EQ(gemms_for("tensor A[b, k, m] f32\ntensor B[k, n] f32\ntensor C[b, m, n] f32\n").size(), 1U);
}

TEST(Baseline, SaysWhatItLeavesOut) {
  const std::string inputs = "tensor A[b, m, k] f32\ntensor B[k, n] f32\n";
  EXPECT_EQ(baselines_for(inputs + "tensor C[b, m, n] f32\ncompute C = A @ B\n").at(0).differences, "");
  EXPECT_THAT(baselines_for(inputs + "tensor C[b, m, n] f16\ncompute C = relu(A @ B)\n").at(0).differences,
              AllOf(HasSubstr("leaves out the epilogue"),
                    HasSubstr("no f16 output for f32 inputs, so it writes f32")));
}

const std::string kRowScales =
    "tensor C[b, m, n] bf16\ntensor sb[n] f32\ntensor sa[m] f32\ncompute C = A @ B * sa * sb\n";

TEST(Baseline, Fp8IsAskedInOurModeFirstAndLabelledWhereItIsNot) {
  const std::vector<BaselineProblem> problems =
      baselines_for("tensor A[b, m, k] e4m3\ntensor B[n, k] e5m2\n" + kRowScales, 128);
  ASSERT_EQ(problems.size(), 5U);
  EXPECT_EQ(problems[0].differences, "");
  EXPECT_THAT(problems[0].ours, testing::ElementsAre(0, 1, 2, 4, 3));
  const Gemm gemm = gemms_of(problems[0]).at(0);
  EXPECT_TRUE(gemm.has_vector_scales && !gemm.fast_accumulation);
  EXPECT_EQ(std::tuple(gemm.left.type, gemm.left.scale, gemm.right.scale), std::tuple(DataType::E5M2, 4, 3));
  EXPECT_THAT(problems[1].differences, HasSubstr("a dense 3x16x16"));
  EXPECT_THAT(problems[1].ours, testing::Each(std::nullopt));
  EXPECT_THAT(problems[2].differences, HasSubstr("leaves out the epilogue"));
  EXPECT_THAT(problems[4].differences, HasSubstr("it multiplies bf16"));
}

TEST(Baseline, Fp8TakesWhatScalesItCan) {
  const std::string tensors =
      "tensor A[b, m, k] e4m3\ntensor B[n, k] e4m3\ntensor C[b, m, n] f16\ntensor s[] f32\ntensor v[n] f32\n";
  const BaselineProblem per_tensor = baselines_for(tensors + "compute C = relu(s * A @ B + v)\n", 4096).at(0);
  EXPECT_THAT(per_tensor.differences, HasSubstr("the rest of the epilogue"));
  const Gemm gemm = gemms_of(per_tensor).at(0);
  EXPECT_TRUE(gemm.left.scale && !gemm.has_vector_scales && gemm.fast_accumulation);
  EXPECT_THAT(baselines_for(tensors + "compute C = s * A @ B * v\n").at(0).differences,
              AllOf(HasSubstr("no mode for one vector"), testing::Not(HasSubstr("epilogue"))));
}

TEST(Baseline, Int8SumsIntoInt32) {
  const BaselineProblem problem =
      baselines_for("tensor A[b, m, k] i8\ntensor B[n, k] i8\n" + kRowScales).at(0);
  EXPECT_EQ(gemms_of(problem).at(0).result.type, DataType::I32);
  EXPECT_THAT(problem.differences, AllOf(HasSubstr("leaves out the epilogue"), HasSubstr("writes i32")));
  EXPECT_THAT(problem.ours, testing::ElementsAre(0, 1, std::nullopt));
}

}  // namespace
}  // namespace tilewright::gpu
