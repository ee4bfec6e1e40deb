// Two products and further results, on the card: our kernels, and cuBLAS on the stacked operands.

#include "generator/gated.h"

#include "gpu/gpu_test.h"

namespace tilewright {
namespace {

using GatedOnGpu = GpuTest;

TEST_F(GatedOnGpu, KernelsAndBaselinesAreRight) {
  if (card().arch != default_target().name) GTEST_SKIP() << "needs a Hopper GPU";
  const std::vector<generator::GatedCase> cases = generator::gated_cases();
  in_parallel(cases.size(), [&](std::size_t index) {
    const auto& [name, text, overrides] = cases[index];
    const Result<Measurement> measured = jobs::bench(runner(), {text, overrides}, {});
    ASSERT_TRUE(measured) << name << measured.error().message();
    ASSERT_TRUE(measured->ok) << name << measured->failure;
    EXPECT_EQ(measured->products, 2);
    const gpu::Baseline baseline = measured->times.cublas.value_or(gpu::Baseline{});
    EXPECT_THAT(baseline.kind, testing::HasSubstr("stacked")) << name;
    EXPECT_EQ(baseline.omits, "") << name;
  });
}

}  // namespace
}  // namespace tilewright
