#include <gmock/gmock.h>

#include <set>

#include "generator/campaign.h"
#include "schedule/schedule.h"
#include "schedule/steps.h"

namespace tilewright::generator {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Generator, ReachesEveryStepAndWord) {
  std::string all;
  int on_tensor_cores = 0;
  for (int seed = 1; seed <= 600; ++seed) {
    const RandomSchedule schedule = random_schedule(seed, {.large = seed % 2 == 0});
    const Result<Schedule> read = read_schedule(schedule.text);
    ASSERT_TRUE(read) << read.error().message() << "\n" << schedule.text;
    all += schedule.text;
    on_tensor_cores += schedule.tensor_cores ? 1 : 0;
  }
  EXPECT_GT(on_tensor_cores, 200);
  const std::set<std::string_view> defaults{"load", "striped", "normal", "store", "default", "any"};
  const auto reached = [&](std::string_view word) {
    return defaults.contains(word) || all.find(word) != std::string::npos;
  };
  for (const StepInfo& step : all_steps()) {
    EXPECT_TRUE(reached(std::string(step.name) + "(")) << step.name;
    for (const Parameter& parameter : step.parameters) {
      EXPECT_TRUE(parameter.presence != Presence::Option || reached(std::string(parameter.name) + "="))
          << parameter.name;
      for (const std::string_view word : parameter.words) EXPECT_TRUE(reached(word)) << word;
    }
  }
}

TEST(Generator, ASeedNamesOneSchedule) {
  EXPECT_EQ(random_schedule(7).text, random_schedule(7).text);
  EXPECT_NE(random_schedule(7).text, random_schedule(8).text);
  EXPECT_TRUE(read_schedule(schedule_from({}).text));
}

TEST(Campaign, CountsAndMinimisesFailures) {
  const Judge judge = [](const RandomSchedule& schedule) -> std::string {
    if (!read_schedule(schedule.text)) return "refused";
    return schedule.text.find("swizzle") != std::string::npos ? "planted fault at 12" : "";
  };
  const Tally tally = run_campaign({.count = 60, .threads = 2}, judge);
  ASSERT_EQ(tally.kinds.size(), 1U);
  EXPECT_THAT(tally.summary(), HasSubstr("planted fault at 12"));
  const std::string small = minimised(random_schedule(tally.kinds.begin()->second.seeds[0]), judge).text;
  EXPECT_THAT(small, HasSubstr("swizzle"));
  EXPECT_THAT(small, Not(HasSubstr("bind")));
}

}  // namespace
}  // namespace tilewright::generator
