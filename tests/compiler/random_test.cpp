#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <iostream>

#include "generator/campaign.h"
#include "generator/simulation.h"

namespace tilewright::generator {

/// How RapidCheck prints a counterexample.
void showValue(const RandomSchedule& schedule, std::ostream& out) { out << schedule.text; }

namespace {

std::string must_be_right(const RandomSchedule& schedule) {
  return simulation_failure(schedule.text, *schedule.target);
}

std::string may_be_refused(const RandomSchedule& schedule) {
  const std::string failure = must_be_right(schedule);
  return failure.starts_with(kRefused) ? "" : failure;
}

void expect_no_failure(Campaign campaign, const Judge& judge) {
  campaign.minimise = true;
  const Tally tally = run_campaign(campaign, judge);
  std::cout << tally.summary();
  EXPECT_EQ(tally.failures, 0) << "set TILEWRIGHT_RANDOM_FOLDER to keep the schedules";
}

TEST(RandomSchedules, LegalOnesAreRight) { expect_no_failure(campaign_from_environment(200), must_be_right); }

TEST(RandomSchedules, GroupedOnesAreRight) {
  Campaign campaign = campaign_from_environment(40);
  campaign.options.grouped = true;
  expect_no_failure(campaign, must_be_right);
}

TEST(RandomSchedules, MutatedOnesAreRightOrRefused) {
  Campaign campaign = campaign_from_environment(100);
  campaign.mutations = 4;
  expect_no_failure(campaign, may_be_refused);
}

TEST(RandomSchedules, ThoseThatRapidCheckDrawsAreRight) {
  const auto decision = rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint16_t>());
  const auto schedules =
      rc::gen::map(rc::gen::container<std::vector<std::uint16_t>>(kDecisions, decision),
                   [](std::vector<std::uint16_t> decisions) { return schedule_from(std::move(decisions)); });
  // RapidCheck takes its settings from the environment alone; a user's own come first.
  ::setenv("RC_PARAMS", "seed=1 max_success=100", 0);
  EXPECT_TRUE(rc::check([&] { RC_ASSERT(must_be_right(*schedules) == ""); }));
}

}  // namespace
}  // namespace tilewright::generator
