#include "jobs/cover.h"

#include "gpu/gpu_test.h"
#include "jobs/export.h"

namespace tilewright {
namespace {

using CoverOnAGpu = GpuTest;

TEST_F(CoverOnAGpu, EachSizeGetsARightKernelAndSoDoesTheLastResort) {
  const auto pools = jobs::Pool::gather({&runner()}).value();
  const explore::Shape shape{.overrides = {{{1, std::nullopt, 512, 256}}, {}, DataType::BF16, "nt"}};
  const jobs::Cover found =
      jobs::cover(jobs::TuneMachine(*pools.front()), {}, shape, {{Axis::M, {1, 100}}, {.seconds = 3}})
          .value();
  EXPECT_EQ(found.evidence, jobs::Evidence::Confirmed);
  EXPECT_TRUE(found.faults.empty()) << found.faults.front().measurement.failure;
  ASSERT_TRUE(found.gaps.empty()) << found.why_gaps;

  const std::vector<ScheduledProgram> programs =
      jobs::programs_of(found, *find_target(card().arch)).and_then(jobs::with_last_resort).value();
  for (const Sizes& sizes : {Sizes{{1, 7, 512, 256}}, Sizes{{1, 77, 512, 256}}, Sizes{{1, 1000, 512, 256}},
                             Sizes{{1, 130, 200, 72}}, Sizes{{1, 17, 33, 255}}}) {
    const ScheduledProgram& entry = programs.at(Router(programs).choose(sizes).at(0));
    EXPECT_EQ(entry.fallback, sizes[Axis::N] != 512);
    EXPECT_TRUE(!entry.fallback || entry.program.atom != nullptr);
    Overrides at;
    for (const Axis axis : kAxes) at.sizes[axis] = sizes[axis];
    const CheckOutcome outcome = jobs::check(runner(), {entry.schedule, at}, {.on = CheckOn::Gpu}).value();
    EXPECT_TRUE(outcome.ok) << outcome.failure;
  }
}

}  // namespace
}  // namespace tilewright
