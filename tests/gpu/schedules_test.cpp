// The samples and the cases, through the worker.

#include <fmt/core.h>

#include <atomic>
#include <filesystem>

#include "generator/formulas.h"
#include "gpu/gpu_test.h"
#include "jobs/sweep.h"
#include "support/file.h"
#include "target/target.h"

namespace tilewright {
namespace {

using testing::HasSubstr;

constexpr std::array kLayouts{"nn", "nt", "tn", "tt"};

std::string text_of(const std::string& path) { return read_file(path, 1 << 20).value(); }

std::vector<std::string> schedules_in(const char* folder) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".tw" && entry.path().parent_path().filename() != "problems")
      paths.push_back(entry.path());
  }
  return paths;
}

Overrides sized(std::int64_t b, std::int64_t m, std::int64_t n, std::int64_t k, const char* layout) {
  return {.sizes = {{b, m, n, k}}, .layout = layout};
}

struct Point {
  std::string path;
  Overrides overrides;
  std::string arch;

  [[nodiscard]] std::string name() const {
    std::string text = fmt::format("{} {} {}", path, arch, overrides.layout);
    for (const Axis axis : kAxes) {
      if (overrides.sizes[axis]) text += fmt::format(" {}={}", name_of(axis), *overrides.sizes[axis]);
    }
    for (const auto& [knob, value] : overrides.knobs) text += fmt::format(" {}={}", knob, value);
    return text;
  }
};

class Schedules : public GpuTest {
 protected:
  /// Passes over those that need a newer card.
  static void expect_right(const std::vector<Point>& points) {
    ASSERT_FALSE(points.empty()) << "run this from the repository's root";
    std::atomic<std::size_t> passed_over = 0;
    in_parallel(points.size(), [&](std::size_t index) {
      const Point& point = points[index];
      const Result<CheckOutcome> outcome =
          jobs::check(runner(), {text_of(point.path), point.overrides, point.arch}, {CheckOn::Gpu, 1, true});
      if (!outcome && outcome.error().kind == FailureKind::Missing && card().arch != default_target().name) {
        ++passed_over;
        return;
      }
      ASSERT_TRUE(outcome) << point.name() << ": " << outcome.error().message();
      EXPECT_TRUE(outcome->ok) << point.name() << ": " << outcome->failure;
    });
    if (passed_over == points.size()) GTEST_SKIP() << "needs a Hopper GPU";
  }
};

TEST_F(Schedules, EveryFunctionAndZeroFactorIsRight) {
  const std::vector<std::string> texts = generator::formula_schedules();
  in_parallel(texts.size(), [&](std::size_t index) {
    const Result<CheckOutcome> outcome =
        jobs::check(runner(), {texts[index], {.sizes = {{1, 300, 512, 40}}}}, {CheckOn::Gpu, 1, true});
    ASSERT_TRUE(outcome) << texts[index] << outcome.error().message();
    EXPECT_TRUE(outcome->ok) << texts[index] << outcome->failure;
  });
}

TEST_F(Schedules, SamplesAreRightAsWritten) {
  std::vector<Point> points;
  for (const std::string& path : schedules_in("samples")) points.push_back({path});
  expect_right(points);
}

TEST_F(Schedules, PlainAndMmaSamplesAreRightInEveryLayoutOnRaggedSizes) {
  std::vector<Point> points;
  for (const char* layout : kLayouts) {
    for (const Overrides& overrides : {sized(3, 203, 139, 77, layout), sized(1, 1, 1, 1, layout)}) {
      for (const char* name : {"bmm_rfactor", "dynamic_m", "ampere_mma", "two_level_reduction"}) {
        points.push_back({fmt::format("samples/{}.tw", name), overrides});
      }
      points.push_back(points.back());
      points.back().overrides.knobs["staged"] = "1";
    }
  }
  points.push_back({"samples/ampere_mma.tw", {}, "sm_80"});
  expect_right(points);
}

TEST_F(Schedules, TmaMatmulIsRightInEveryLayoutAndCluster) {
  std::vector<Point> points;
  for (const char* layout : kLayouts) {
    for (Overrides overrides : {sized(1, 1000, 1032, 520, layout), sized(1, 8, 8, 8, layout)}) {
      for (const char* blocks : {"1", "2", "4"}) {
        overrides.knobs["blocks"] = blocks;
        points.push_back({"samples/tma_matmul.tw", overrides});
      }
    }
  }
  expect_right(points);
}

TEST_F(Schedules, HopperPersistentIsRightWithEverySwitchInEveryLayout) {
  std::vector<Point> points;
  for (const char* layout : kLayouts) {
    points.push_back({"samples/hopper_persistent.tw", sized(1, 8, 8, 8, layout)});
    for (int switches = 0; switches < 32; ++switches) {
      // More tiles than the card holds at once, and a short last band.
      Overrides overrides = sized(1, 3208, 3080, 520, layout);
      const auto bit = [&](int place, int least) {
        return std::to_string(least + ((switches >> place) & 1));
      };
      overrides.knobs = {{"blocks", bit(0, 1)},
                         {"warpgroups", bit(1, 1)},
                         {"warp_roles", bit(2, 0)},
                         {"resident", bit(3, 0)},
                         {"bulk_store", bit(4, 0)}};
      points.push_back({"samples/hopper_persistent.tw", overrides});
    }
  }
  expect_right(points);
}

TEST_F(Schedules, CasesThatAreNotRefusedAreRight) {
  std::vector<Point> points;
  for (const std::string& path : schedules_in("tests/cases")) {
    if (text_of(path).find("# expect: right") != std::string::npos) points.push_back({path});
  }
  expect_right(points);
}

TEST_F(Schedules, ASweepTimesEachPointAndSurvivesARefusedOne) {
  const std::string text = text_of("samples/dynamic_m.tw");
  Overrides refused = sized(1, 64, 256, 256, "nn");
  refused.knobs["no_such_knob"] = "1";
  const jobs::Sweep sweep = jobs::sweep(
      runner(),
      {{{text, sized(1, 64, 256, 256, "nn")}}, {{text, refused}}, {{text, sized(2, 100, 256, 99, "tt")}}});
  ASSERT_FALSE(sweep.stopped) << sweep.stopped->message();
  ASSERT_EQ(sweep.results.rows.size(), 3U);
  EXPECT_THAT(sweep.results.rows[1].measurement.failure, HasSubstr("no_such_knob"));
  for (const int index : {0, 2}) {
    const Measurement& measured = sweep.results.rows[index].measurement;
    EXPECT_TRUE(measured.ok) << measured.failure;
    EXPECT_GT(measured.speedup(), 0) << measured.times.why_no_cublas;
  }
  EXPECT_EQ(sweep.results.card.name, card().name);
}

TEST_F(Schedules, AreTimedThoughTheEnvironmentAsksForBlockingLaunches) {
  RunnerSpec spec = this_program_as_runner();
  spec.prefix = {"env", "CUDA_LAUNCH_BLOCKING=1"};
  Runner blocking(spec);
  const Result<Measurement> measured = jobs::bench(blocking, {text_of("samples/dynamic_m.tw")});
  ASSERT_TRUE(measured) << measured.error().message();
  EXPECT_TRUE(measured->ok) << measured->failure;
  EXPECT_GT(measured->speedup(), 0) << measured->times.why_no_cublas;
}

// Were the variable obeyed, the baseline would be tf32, fail its check and be absent.
TEST_F(Schedules, TheF32BaselineIsTrueF32WhateverTheEnvironmentSays) {
  RunnerSpec spec = this_program_as_runner();
  spec.prefix = {"env", "NVIDIA_TF32_OVERRIDE=1"};
  Runner overridden(spec);
  const Result<Measurement> measured =
      jobs::bench(overridden, {text_of("samples/dynamic_m.tw"), sized(1, 1024, 1024, 64, "nn")});
  ASSERT_TRUE(measured) << measured.error().message();
  EXPECT_TRUE(measured->ok) << measured->failure;
  EXPECT_GT(measured->cublas_us(), 0) << measured->times.why_no_cublas;
}

}  // namespace
}  // namespace tilewright
