#include <gmock/gmock.h>

#include <string>

#include "schedule/schedule.h"

namespace tilewright {
namespace {

std::string asking(const std::string& parts) {
  return "tensor A[m, k] f32\ntensor B[k, n] f32\ntensor C[m, n] f32\ncompute C = A @ B\n"
         "size m = 4096\nsize n = 64\nsize k = 64\nmo, mi = split(m, parts=" +
         parts + ")  # sm_count()\n";
}

std::string first_step(const std::string& text, int sm_count) {
  return read_schedule(text, {.sm_count = sm_count}).value().steps.at(0).text;
}

TEST(SmCount, IsTheCardsOrElseAnH100s) {
  EXPECT_THAT(first_step(asking("2 * sm_count()"), 58), testing::HasSubstr("116"));
  EXPECT_THAT(first_step(asking("sm_count()"), 0), testing::HasSubstr("132"));
}

TEST(SmCount, IsWrittenInOnlyIfItIsKnown) {
  const std::string text = asking("choose(1, sm_count( ), sm_count())");
  EXPECT_EQ(write_overrides(text, {}).value(), text);
  const std::string saved = write_overrides(text, {.sm_count = 78}).value();
  EXPECT_EQ(saved, asking("choose(1, 78, 78)"));
  EXPECT_EQ(first_step(saved, 148), first_step(text, 78));
}

TEST(SmCount, IsNoReservedWordAndTakesNoArgument) {
  EXPECT_THAT(first_step("param sm_count = 7\n" + asking("sm_count"), 58), testing::HasSubstr("=7"));
  EXPECT_EQ(read_schedule(asking("sm_count(1)")).error().message(), "sm_count is written sm_count()");
  EXPECT_EQ(read_schedule(asking("min()")).error().message(), "min is written min(a, b, ...)");
}

}  // namespace
}  // namespace tilewright
