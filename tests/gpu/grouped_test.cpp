// Groups of rows, on the card: our kernels, and a cuBLAS that is told the routing.

#include "generator/grouped.h"

#include "gpu/gpu_test.h"

namespace tilewright {
namespace {

using GroupedOnGpu = GpuTest;

TEST_F(GroupedOnGpu, KernelsAndBaselinesAreRight) {
  if (card().arch != default_target().name) GTEST_SKIP() << "needs a Hopper GPU";
  const std::vector<generator::GroupedCase> cases = generator::grouped_cases();
  in_parallel(cases.size(), [&](std::size_t index) {
    const auto& [name, text, overrides] = cases[index];
    const Result<Measurement> measured = jobs::bench(runner(), {text, overrides}, {});
    ASSERT_TRUE(measured) << name << measured.error().message();
    ASSERT_TRUE(measured->ok) << name << measured->failure;
    EXPECT_NE(measured->routing, "");
    const gpu::Baseline baseline = measured->times.cublas.value_or(gpu::Baseline{});
    EXPECT_THAT(baseline.kind, testing::HasSubstr("the routing known beforehand")) << name;
    EXPECT_EQ(baseline.omits, "") << name;
  });
}

}  // namespace
}  // namespace tilewright
