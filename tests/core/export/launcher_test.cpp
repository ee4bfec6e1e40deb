// Which kernel an exported launcher picks, and which calls it takes.

#include <fmt/core.h>
#include <random>
#include <set>

#include "core/export/recorded_launcher.h"
#include "export/router.h"
#include "language/syntax.h"

namespace tilewright {
namespace {

using std::int64_t;

/// By sorting the starts of all rows.
bool elements_meet(const std::array<int64_t, 3>& extents, int64_t batch_stride, int64_t row_stride) {
  std::multiset<int64_t> starts;
  for (int64_t i = 0; i < extents[0]; ++i) {
    for (int64_t j = 0; j < extents[1]; ++j) starts.insert((i * batch_stride) + (j * row_stride));
  }
  return std::ranges::adjacent_find(starts, [&](int64_t x, int64_t y) { return y - x < extents[2]; }) !=
         starts.end();
}

TEST(LaunchRules, RowsOverlapExactlyWhenTwoElementsMeet) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  for (int turn = 0; turn < 20000; ++turn) {
    const launch_rules::OuterAxis batches{1 + below(7), below(60)};
    const launch_rules::OuterAxis rows{1 + below(7), below(60)};
    const int64_t length = 1 + below(8);
    ASSERT_EQ(rows_overlap(batches, rows, length),
              elements_meet({batches.extent, rows.extent, length}, batches.stride, rows.stride))
        << batches.extent << " by " << batches.stride << ", " << rows.extent << " by " << rows.stride << ", "
        << length;
  }
}

TEST_F(Launcher, PicksBySizeAndFallsBack) {
  const std::string hopper = text_at("samples/hopper_persistent.tw");
  const std::string any_m = with_dynamic(hopper, {"m", "k"});
  const std::map<std::string, std::string> small{{"tile_n", "64"}, {"blocks", "1"}, {"stages", "3"}};
  ASSERT_NO_FATAL_FAILURE(build(with_fallback(
      {scheduled(any_m, {.knobs = {{"tile_n", "64"}}}), scheduled(any_m, {{{std::nullopt, 64}}, small}),
       scheduled(hopper, {.knobs = {{"tile_n", "64"}, {"stages", "2"}}})})));
  EXPECT_EQ(call_at({{1, 4096, 4096, 4096}}).program, 2);
  EXPECT_EQ(call_at({{1, 600, 4096, 4096}}).program, 0);
  EXPECT_EQ(call_at({{1, 500, 4096, 4096}}).program, 1);
  EXPECT_EQ(call_at({{1, 500, 4096, 4095}}).program, 3);
  EXPECT_EQ(call_at({{1, 7, 5000000, 3}}).program, 3);
  EXPECT_EQ(call_at({{1, 0, 5, 3}}).error, 0);
  EXPECT_EQ(call_at({{2, 7, 5, 3}}).error, kInvalidValue);
  EXPECT_EQ(call_at({{1, -1, 5, 3}}).error, kInvalidValue);
}

TEST_F(Launcher, EachSizeRunsTheKernelThatWasTunedForIt) {
  const std::vector<std::vector<int64_t>> lists{{1, 8, 16}, {32, 64, 128}, {512, 4096}, {2, 2048}};
  std::vector<ScheduledProgram> programs;
  for (const std::vector<int64_t>& list : lists) {
    const std::string text = language::set_tuned_sizes(text_at("tests/core/export/large.tw"), "m", list);
    const std::string stages = "pipeline(ko, " + std::to_string(2 + programs.size()) + ")";
    programs.push_back(
        scheduled(text.substr(0, text.find("pipeline")) + stages, {{{std::nullopt, list.back()}}}));
  }
  ASSERT_NO_FATAL_FAILURE(build(programs));
  for (int index = 0; index < std::ssize(lists); ++index) {
    for (const int64_t m : lists[index]) EXPECT_EQ(call_at({{1, m, 512, 512}}).program, index) << m;
  }
  EXPECT_EQ(call_at({{1, 250, 512, 512}}).program, 1);
  EXPECT_EQ(call_at({{1, 260, 512, 512}}).program, 2);
}

/// Kernels that differ in their stages, and so in their shared memory.
std::vector<ScheduledProgram> serving(const std::vector<std::string>& clauses) {
  std::vector<ScheduledProgram> programs;
  for (const std::string& clause : clauses) {
    std::string text = language::set_dynamic(
        language::set_dynamic(text_at("tests/core/export/large.tw"), "n", false), "k", false);
    const Span size = language::parse(text).size_of("m")->span;
    text = language::replace_statement(text, size.line, fmt::format("size m = 8 {}", clause));
    text.resize(text.find("pipeline"));
    programs.push_back(scheduled(text + fmt::format("pipeline(ko, {})", 2 + programs.size())));
    programs.back().label = std::string(1, static_cast<char>('a' + programs.size() - 1));
  }
  return programs;
}

TEST_F(Launcher, FollowsTheRangesThatSchedulesServe) {
  ASSERT_NO_FATAL_FAILURE(build(
      with_fallback(serving({"dynamic max 64 serves 1..16, 33..48", "dynamic max 999 serves 17..32, 200..400",
                             "dynamic max 500 serves 300..310", ""}))));
  const Router router(programs_);
  const std::map<int64_t, int> expected{{1, 0},   {8, 3},   {16, 0},  {17, 1},  {32, 1},
                                        {33, 0},  {48, 0},  {60, 0},  {65, 1},  {299, 1},
                                        {300, 2}, {310, 2}, {311, 1}, {999, 1}, {1000, 4}};
  for (const auto& [m, program] : expected) {
    EXPECT_EQ(call_at({{1, m, 512, 512}}).program, program) << m;
    EXPECT_EQ(router.choose({{1, m, 512, 512}}).at(0), program) << m;
  }
}

TEST_F(Launcher, TheLastResortUsesTensorCoresWhereTheBuildHasThem) {
  std::vector<ScheduledProgram> programs = serving({"dynamic max 64 serves 1..64"});
  std::vector<std::string> texts = tensor_core_fallbacks(programs);
  texts.push_back(fallback_schedule(programs));
  for (const std::string& text : texts) programs.emplace_back(scheduled(text, {}, "sm_80")).fallback = true;
  ASSERT_NO_FATAL_FAILURE(build(programs));
  EXPECT_EQ(call_at({{1, 65, 512, 512}}).program, 1);
  EXPECT_EQ(call_at({{1, 65, 512, 511}}).program, 2);
  EXPECT_EQ(call_at({{1, 64, 512, 512}}, {{0x1000002, 0x2000000, 0x3000000}}).program, 2);
  gpu() = {.device = 1, .sm = 80, .stand_ins = 1};
  EXPECT_EQ(call_at({{1, 65, 512, 511}}).program, 3);
}

TEST(Routing, TellsOfOverlapsGapsAndWhatIsLeft) {
  using testing::HasSubstr;
  const Routing routing =
      describe_routing(serving({"dynamic max 64 serves 1..16, 33..48", "dynamic max 99 serves 9..20"}));
  EXPECT_THAT(routing.served,
              testing::ElementsAre("m = 1..16, 33..48 at n = 512, k = 512: a", HasSubstr("9..20")));
  EXPECT_THAT(routing.warnings, testing::ElementsAre(HasSubstr("a and b both serve m = 9..16"),
                                                     HasSubstr("no schedule serves m = 21..32")));
  EXPECT_EQ(routing.left_over.at(0), "m = 100 and up at n = 512, k = 512");
  EXPECT_EQ(routing.left_over.at(1), "any other n or k");
}

TEST_F(Launcher, ACallThatTheNearestKernelRefusesGoesToAnother) {
  const std::vector programs{scheduled(text_at("tests/core/export/small.tw")),
                             scheduled(text_at("tests/core/export/large.tw"))};
  EXPECT_EQ(fallback_schedule(programs), "");
  ASSERT_NO_FATAL_FAILURE(build(programs));
  const Sizes large{{1, 2048, 512, 512}};
  EXPECT_EQ(call_at(large).program, 1);
  EXPECT_EQ(call_at({{1, 2048, 512, 500}}).program, 0);
  EXPECT_EQ(call_at(large, {{0x1000002, 0x2000000, 0x3000000}}).program, 0);

  gpu() = {.device = 1, .sm = 80, .stand_ins = 1};
  EXPECT_EQ(call_at(large).program, 0);
  EXPECT_EQ(call_at(large).program, 0);
  gpu() = {.device = 2, .sm = 120, .shared_bytes = 49152};
  EXPECT_EQ(call_at(large).program, 0);
  gpu() = {.device = 3, .sm = 80, .shared_bytes = 16};
  EXPECT_EQ(call_at(large).error, kNoKernelImage);
  // The build has sm_90 and not sm_90a: the slow kernel must not hide that.
  gpu() = {.device = 4, .stand_ins = 1};
  EXPECT_EQ(call_at(large).error, kNoKernelImage);
  gpu() = {};
  EXPECT_EQ(call_at(large).program, 1);
}

TEST_F(Launcher, AGpuGetsTheKernelOfItsOwnArchitecture) {
  const std::string text = text_at("tests/core/export/small.tw");
  ASSERT_NO_FATAL_FAILURE(
      build({scheduled(text), scheduled(text + "storage_align(As, 2, 1)\n", {}, "sm_80")}));
  EXPECT_EQ(call_at({{1, 16, 16, 16}}).program, 0);
  gpu() = {.device = 1, .sm = 80};
  EXPECT_EQ(call_at({{1, 16, 16, 16}}).program, 1);
}

TEST_F(Launcher, SharesOutTheWorkspace) {
  const std::string text = text_at("tests/cases/split_k_with_epilogue.tw");
  ASSERT_NO_FATAL_FAILURE(build({scheduled(text), scheduled(text, {{{std::nullopt, 700}}})}));
  EXPECT_EQ(call_at({{1, 50, 40, 520}}).program, 0);
  EXPECT_EQ(call_at({{1, 700, 40, 520}}).program, 1);
  EXPECT_EQ(call_at({{1, 51, 40, 520}}).error, kInvalidValue);
  for (const int64_t workspace : {0, 0x9000004})
    EXPECT_EQ(call_at({{1, 50, 40, 520}}, {.workspace = workspace}).error, kInvalidValue);
}

TEST_F(Launcher, ChecksStridesAndPointers) {
  ASSERT_NO_FATAL_FAILURE(build({scheduled(text_at("tests/core/export/heads.tw"))}));
  const auto with = [](int64_t m, int64_t a_row, int64_t c_batch, int64_t c_row) {
    return ir::Arguments{{{16, m, 128, 512}}, {{512, a_row, 1}, {65536, 128, 1}, {c_batch, c_row, 1}}, {}};
  };
  const ir::Arguments by_token = with(48, 8192, 128, 2048);
  EXPECT_EQ(call(by_token).program, 0);
  EXPECT_EQ(call(with(1, -3, 128, 1)).program, 0);
  EXPECT_EQ(call(with(0, -3, 0, -1), {{0, 0, 0}}).error, 0);
  EXPECT_EQ(call(with(48, 8192, 128, 2040)).error, kInvalidValue);
  EXPECT_EQ(call(with(48, -8192, 128, 2048)).error, kInvalidValue);
  EXPECT_EQ(call(by_token, {{0x1000002, 0x2000000, 0x3000000}}).error, kInvalidValue);
  EXPECT_EQ(call(by_token, {{0x1000000, 0, 0x3000000}}).error, kInvalidValue);

  // B spans 2 MiB. A spans 128 KiB at m = 8, and C less.
  EXPECT_THAT(call(with(7, 8192, 128, 2048)).bit_85, testing::ElementsAre(true, true, true));
  gpu() = {.device = 1, .sm = 100};
  EXPECT_THAT(call(with(7, 8192, 128, 2048)).bit_85, testing::ElementsAre(false, true, false));
  EXPECT_THAT(call(with(8, 8192, 128, 2048)).bit_85, testing::ElementsAre(true, true, false));
}

TEST_F(Launcher, TakesEveryLegalCallAndNoOther) {
  ASSERT_NO_FATAL_FAILURE(build(strided_programs()));
  std::mt19937 random(7);
  const auto one_of = [&](std::initializer_list<int64_t> values) {
    return values.begin()[random() % values.size()];
  };
  std::map<int, int> calls_by_program;
  for (int turn = 0; turn < 3000 && !HasFailure(); ++turn) {
    const int64_t b = one_of({0, 1, 2, 3, 16, 16, 16});
    const int64_t m = one_of({0, 1, 2, 7, 48, 65, 300});
    const int64_t n = one_of({0, 1, 8, 100, 128, 128, 128});
    const int64_t k = one_of({0, 1, 64, 500, 512, 512, 512});
    const auto strides = [&](int64_t length) -> std::vector<int64_t> {
      const int64_t row = length + one_of({0, 0, 0, 8, 8, 1, -1});
      const int64_t order = one_of({0, 0, 1, 1, 2});
      if (order == 2) return {one_of({-1, 0, 3, 5}) * row, one_of({0, 2, 7, int64_t{1} << 50}) * row, 1};
      return order == 0 ? std::vector<int64_t>{m * row, row, 1} : std::vector<int64_t>{row, b * row, 1};
    };
    const ir::Arguments arguments{{{b, m, n, k}}, {strides(k), {k * n, n, 1}, strides(n)}, {}};
    Addresses addresses;
    for (int64_t& address : addresses.tensors) address += one_of({0, 0, 0, 0, 0, 0, 16, 16, 8, 2});

    const auto in_range = [&](const std::vector<int64_t>& of, int64_t length) {
      const auto is_fine = [](int64_t extent, int64_t stride) {
        return extent == 1 || (stride >= 0 && stride <= kLargestSize);
      };
      return b * m * length == 0 || (is_fine(b, of[0]) && is_fine(m, of[1]));
    };
    const std::vector<int64_t>& c = arguments.strides[kTensorC];
    const bool legal = in_range(arguments.strides[kTensorA], k) && in_range(c, n) &&
                       (b * m * n == 0 || !elements_meet({b, m, n}, c[0], c[1]));
    const RecordedCall made = call(arguments, addresses);
    EXPECT_EQ(made.error, legal ? 0 : kInvalidValue) << "turn " << turn;
    ++calls_by_program[made.program];
  }
  for (int program = -1; program < std::ssize(programs_); ++program)
    EXPECT_GE(calls_by_program[program], 10) << program;
}

}  // namespace
}  // namespace tilewright
