// Groups of rows, through schedules that were written for one matrix.

#include "generator/grouped.h"

#include <gmock/gmock.h>

#include "generator/simulation.h"
#include "lower/lower.h"
#include "schedule/groups.h"
#include "schedule/problem.h"
#include "simulate/simulate.h"

namespace tilewright {
namespace {

using ::testing::HasSubstr;

const std::string kExperts = R"(tensor A[m, k] f16
tensor B[b, n, k] f16
tensor C[m, n] f16
tensor ends[b] i32
group m by ends
compute C = A @ B
size b = 5
size m = 40
size n = 16
size k = 32
)";

const std::string kRowTiles = R"(mo, mi = split(m, 8)
ko, ki = split(k, 16)
reorder(mo, ko, mi, n, ki)
bind(mo, blockIdx.x)
bind(mi, threadIdx.y)
bind(n, threadIdx.x)
)";

std::string with(std::string text, std::string_view old, std::string_view replacement) {
  return text.replace(text.find(old), old.size(), replacement);
}

ir::Program program_of_groups(const std::string& text) {
  return lower(read_schedule(text).value(), default_target()).value().program;
}

TEST(GroupedKernels, AreRightInTheBuiltInSchedules) {
  for (const generator::GroupedCase& each : generator::grouped_cases())
    EXPECT_EQ(generator::simulation_failure(each.text, default_target(), each.overrides), "") << each.name;
}

TEST(GroupedKernels, NeedNoStepAtAll) { EXPECT_EQ(generator::simulation_failure(kExperts), ""); }

TEST(GroupedKernels, TakeAnyNumberOfGroupsAndRowsAtRunTime) {
  const std::string text =
      with(with(kExperts, "b = 5", "b = 5 dynamic"), "m = 40", "m = 40 dynamic") + kRowTiles;
  for (const auto& [b, m] : {std::pair(1, 1), {33, 7}, {1024, 50}, {4, 0}}) {
    const ir::Program program = program_of_groups(text);
    const ir::Arguments arguments = ir::sample_arguments(program.workload, {{b, m, 16, 32}});
    EXPECT_EQ(simulate::check(program, arguments, {}).value().fault.value_or(check::Fault{}).message, "")
        << b;
  }
}

TEST(GroupedKernels, AddUpTheirPartsOfKInASecondKernel) {
  EXPECT_EQ(generator::simulation_failure(kExperts + kRowTiles + "bind(ko, blockIdx.y)\n"), "");
}

TEST(GroupedKernels, FailTheCheckIfTheyWriteBeyondTheirGroups) {
  // Its one batch takes every row, and the check is told of groups.
  const std::string dense = with(with(kExperts, "group m by ends\n", ""), "B[b, n, k]", "B[n, k]");
  ir::Program program =
      program_of_groups(with(with(dense, "ends[b]", "ends[n]"), "size b = 5\n", "") + kRowTiles);
  program.workload =
      read_schedule(with(with(kExperts, "B[b, n, k]", "B[n, k]"), "b = 5", "b = 1")).value().workload;
  const ir::Arguments arguments = ir::sample_arguments(program.workload, program.workload.sample_sizes());
  EXPECT_THAT(simulate::check(program, arguments, {}).value().fault.value_or(check::Fault{}).message,
              HasSubstr("was written, although its row is in no group"));
}

TEST(GroupedKernels, AreRefusedWithAWayOut) {
  const std::string sound = kExperts + kRowTiles;
  const std::vector<std::array<const char*, 3>> cases{
      {"group m", "group n", "only the rows can be grouped; write: group m by ends"},
      {"by ends", "by end", "there is no tensor 'end'"},
      {"ends[b] i32", "ends[b] f32", "one i32 for each, as in: tensor ends[b] i32"},
      {"A[m, k]", "A[b, m, k]", "in A, so it has no axis b; remove it"},
      {"A @ B", "A @ B + ends", "a formula cannot use it too"},
      {"b = 5", "b = 1025", "there may be 1,024 at most; use a call for each 1,024"},
      {"by ends", "by ends counts 1, 2", "counts for 2 groups, but b is 5; make b 2"},
      {"by ends", "by ends counts 0, 0, 0, 0, 0", "give some group a row"},
      {"by ends", "by ends skew 17", "a skew is from 0 to 16"},
      {"by ends", "by ends\ngroup m by ends", "already grouped on line 5"},
  };
  for (const auto& [old, replacement, message] : cases)
    EXPECT_THAT(generator::simulation_failure(with(sound, old, replacement)), HasSubstr(message));
}

TEST(GroupedKernels, CountEachRowOnceAndOnlyTheGroupsThatHaveRows) {
  const Schedule schedule = read_schedule(write_routing(kExperts, {.counts = {30, 0, 0, 10, 0}})).value();
  EXPECT_EQ(schedule.workload.multiplications(schedule.workload.sample_sizes()), 40 * 16 * 32);
  EXPECT_EQ(busy_batches(schedule.workload), 2);
  EXPECT_EQ(rows_of_batch(schedule.workload), 20);
}

TEST(Routings, DealEveryRowAndFollowTheirSeed) {
  for (const GroupRouting& routing : {GroupRouting{}, {.skew = 1.5}, {.counts = {1, 0, 2, 4}}}) {
    for (const std::int64_t rows : {0, 1, 1000, 2'000'000'000}) {
      const Ends ends = deal_rows(routing, 4, rows);
      EXPECT_TRUE(std::ranges::is_sorted(ends));
      EXPECT_EQ(ends.back(), rows);
    }
  }
  EXPECT_EQ(deal_rows({.counts = {1, 0, 3}}, 3, 8), (Ends{2, 2, 8}));
  EXPECT_NE(deal_rows({}, 16, 1000), deal_rows({.seed = 2}, 16, 1000));
  EXPECT_GT(std::ranges::max(rows_of_groups(deal_rows({.skew = 2}, 16, 1000), 1000)), 500);
}

TEST(Routings, GiveBrokenEndsAMeaning) {
  EXPECT_THAT(rows_of_groups(Ends{-3, 4, 2, 6, 99, 7}, 10), testing::ElementsAre(0, 4, 0, 2, 4, 0));
  EXPECT_EQ(count_row_tiles(Ends{5, 5, 6}, 10, 4), 3);
}

}  // namespace
}  // namespace tilewright
