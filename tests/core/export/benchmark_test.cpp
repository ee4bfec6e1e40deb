// The exported benchmark is built everywhere, and run where there is a GPU.

#include "core/export/nvcc_test.h"

namespace tilewright {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

ScheduledProgram labelled(const std::string& label, ScheduledProgram entry) {
  entry.label = label;
  return entry;
}

/// 48 x 64 x 96 on plain threads.
ScheduledProgram plain(const std::string& label, const std::string& declarations) {
  return labelled(label, scheduled(declarations + "\nsize m = 48\nsize n = 64\nsize k = 96\n"
                                                  "bind(m, blockIdx.x)\nbind(n, threadIdx.x)\n"));
}

/// Kernels that do not do what their workloads say.
std::vector<ScheduledProgram> wrong_programs() {
  const std::string product = "tensor A[k, m] bf16\ntensor B[k, n] bf16\ntensor C[m, n] bf16\ncompute C = ";
  ScheduledProgram short_sum = plain("short_sum", product + "A @ B");
  ++short_sum.program.workload.sizes[Axis::K].value;
  ScheduledProgram other_formula = plain("other_formula", product + "relu(A @ B)");
  other_formula.program.workload.formula = {};
  ScheduledProgram stray_row =
      plain("stray_row", "tensor A[m, k] f32\ntensor B[k, n] f32\ntensor C[m, n] f32\ncompute C = A @ B");
  --stray_row.program.workload.sizes[Axis::M].value;
  return {short_sum, other_formula, stray_row};
}

using Benchmark = NvccTest;

TEST_F(Benchmark, PassesRightKernelsOfEveryTypeAndFailsWrongOnes) {
  std::vector programs{
      labelled("\"); int x; /* %s \\", scheduled(text_at("tests/cases/split_k_with_epilogue.tw"))),
      labelled("strided", scheduled(text_at("tests/cases/padded_row_stride.tw"))),
      plain("beta",
            "tensor A[m, k] f32\ntensor B[k, n] f32\ntensor C[m, n] f32\nscalar beta = 0\n"
            "compute C = tanh(A @ B) + beta * C"),
      plain("fp8_row", text_at("samples/problems/fp8_row.tw")),
      plain("int8_row", text_at("samples/problems/int8_row.tw")),
      plain("fp8_tensor",
            "tensor A[m, k] e5m2\ntensor B[n, k] e4m3 constant\ntensor C[m, n] f16\n"
            "tensor alpha[] f32\ncompute C = alpha * A @ B")};
  const std::size_t right = programs.size();
  for (ScheduledProgram& entry : wrong_programs()) programs.push_back(std::move(entry));
  ASSERT_NO_FATAL_FAILURE(run_nvcc(export_benchmark(programs, "gate").value(), {kHopperOnly}));

  const Finished ran = run_process({folder_ / "gemm"}).value();
  if (ran.status == 3) GTEST_SKIP() << "it was built, but not run: " << ran.errors;
  EXPECT_EQ(ran.status, 1) << ran.errors;
  for (std::size_t i = 1; i < programs.size(); ++i) {
    // A right kernel has seven figures, cuBLAS's time among them.
    EXPECT_THAT(ran.output, ContainsRegex("\n" + programs[i].label + " +[0-9x]+ +" +
                                          (i < right ? "ok( +[0-9.]+){7}\n" : "WRONG\n")));
  }
  EXPECT_THAT(ran.output, HasSubstr("by the method after-kernel"));
  EXPECT_THAT(ran.output, ContainsRegex("# fp8_row: baseline: [^\n]*with promotion"));
  EXPECT_THAT(ran.output,
              ContainsRegex("# int8_row: baseline: element-wise kernel [^\n]*; plain [0-9.]+ us"));
  EXPECT_THAT(ran.output, testing::Not(HasSubstr("A @ B alone")));
  EXPECT_THAT(ran.errors, ContainsRegex("short_sum: [0-9]+ elements of C are wrong"));
  EXPECT_THAT(ran.errors, HasSubstr("stray_row: it wrote outside C"));
}

}  // namespace
}  // namespace tilewright
