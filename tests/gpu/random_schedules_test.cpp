// TILEWRIGHT_RANDOM_COUNT, _SEED and _FOLDER choose the schedules and keep those that fail.

#include <atomic>
#include <deque>
#include <iostream>

#include "generator/campaign.h"
#include "generator/simulation.h"
#include "gpu/gpu_test.h"
#include "jobs/jobs.h"

namespace tilewright {
namespace {

using generator::RandomSchedule;

void expect_no_failure(const generator::Campaign& campaign, const generator::Judge& judge) {
  const generator::Tally tally = generator::run_campaign(campaign, judge);
  std::cout << tally.summary();
  EXPECT_EQ(tally.failures, 0) << "set TILEWRIGHT_RANDOM_FOLDER to keep the schedules";
}

Request request_for(const RandomSchedule& schedule) {
  return {.text = schedule.text, .arch = std::string(schedule.target->name)};
}

TEST(RandomSchedules, CompileWithNvrtc) {
  Runner runner(this_program_as_runner());
  const gpu::Inventory inventory = jobs::devices(runner).value();
  for (const gpu::Library& library : inventory.libraries) {
    if (library.name == "NVRTC" && !library.found) GTEST_SKIP() << library.problem;
  }
  generator::Campaign campaign = generator::campaign_from_environment(12);
  campaign.threads = inventory.cores;
  expect_no_failure(campaign, [&](const RandomSchedule& schedule) {
    const Result<CompileReport> report = jobs::compile(runner, request_for(schedule));
    // An NVRTC from before Blackwell lacks two of the targets.
    return report || report.error().kind == FailureKind::Missing ? "" : generator::describe(report.error());
  });
}

void expect_right_on_gpu(const gpu::Inventory& inventory, bool grouped) {
  // A fault or a hang stalls its worker, so there are several.
  constexpr std::size_t kWorkers = 4;
  std::deque<Runner> runners;
  while (runners.size() < kWorkers) runners.emplace_back(this_program_as_runner());
  generator::Campaign campaign = generator::campaign_from_environment(100);
  campaign.threads = inventory.cores + static_cast<int>(kWorkers);
  campaign.options = {.target = find_target(inventory.cards.front().arch), .large = true, .grouped = grouped};
  std::atomic<std::size_t> threads = 0;
  expect_no_failure(campaign, [&](const RandomSchedule& schedule) {
    thread_local const std::size_t worker = threads++ % kWorkers;
    const Result<CheckOutcome> outcome = jobs::check(runners[worker], request_for(schedule),
                                                     {.on = CheckOn::Gpu, .seed = 1, .infinities = true});
    if (!outcome) return generator::describe(outcome.error());
    return outcome->ok ? "" : "failed: " + outcome->failure;
  });
}

using RandomSchedulesOnGpu = GpuTest;
using RandomGroupsOnGpu = GpuTest;

TEST_F(RandomSchedulesOnGpu, AreRight) { expect_right_on_gpu(inventory(), false); }

TEST_F(RandomGroupsOnGpu, AreRight) { expect_right_on_gpu(inventory(), true); }

}  // namespace
}  // namespace tilewright
