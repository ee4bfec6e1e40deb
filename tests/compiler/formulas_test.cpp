// Epilogues, from the text through the simulator.

#include <gmock/gmock.h>

#include "generator/formulas.h"
#include "generator/simulation.h"

namespace tilewright {
namespace {

TEST(Formulas, EveryFunctionAndZeroFactorIsRight) {
  for (const std::string& text : generator::formula_schedules())
    EXPECT_EQ(generator::simulation_failure(text), "") << text;
}

// Partial sums that a sample leaves unwritten are no NaNs in an integer type.
TEST(Formulas, ASampleOfASplitIntegerSumComparesOnlyWholeTiles) {
  const std::string text =
      "tensor A[m, k] i8\ntensor B[k, n] i8\ntensor C[m, n] i32\ncompute C = A @ B\n"
      "size m = 1001\nsize n = 1001\nsize k = 64\nmo, no, mi, ni = tile(m, n, 4, 32)\nkp, ki = split(k, "
      "parts=4)\n"
      "bind(no, blockIdx.x)\nbind(mo, blockIdx.y)\nbind(kp, blockIdx.z)\nbind(ni, threadIdx.x)\nbind(mi, "
      "threadIdx.y)\n";
  EXPECT_EQ(generator::simulation_failure(text, default_target(), {}, 5'000'000), "");
}

TEST(Formulas, TheOraclePassesNoKernelWithoutAResult) {
  const std::string text =
      "tensor A[m, k] f32\ntensor B[k, n] f32\ntensor C[m, n] f32\ncompute C = A @ B\n"
      "size m = 32\nsize n = 32\nsize k = 4194304\n"
      "kp, ki = split(k, 1024)\nbind(kp, blockIdx.x)\nbind(m, threadIdx.y)\nbind(n, threadIdx.x)\n";
  EXPECT_THAT(generator::simulation_failure(text, default_target(), {}, 10'000'000),
              testing::StartsWith("inconclusive"));
}

}  // namespace
}  // namespace tilewright
