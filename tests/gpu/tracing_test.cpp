// What traces of real kernels must show. The bounds are shares of one call, and leave a wide margin.

#include <algorithm>
#include <iostream>

#include "generator/random_schedule.h"
#include "gpu/gpu_test.h"
#include "support/file.h"
#include "trace/account.h"

namespace tilewright {
namespace {

using trace::Activity;

class Tracing : public GpuTest {
 protected:
  static trace::Trace traced(const std::string& sample, const Overrides& overrides = {}) {
    const Request request{read_file("samples/" + sample + ".tw", 1 << 20).value(), overrides};
    Result<TraceReport> report = jobs::trace_schedule(runner(), request);
    if (!report) throw std::runtime_error(sample + ": " + report.error().message());
    std::cout << sample << ": " << trace::summary(report->trace) << '\n';
    return std::move(report->trace);
  }

  static double share_of(const trace::Trace& trace, Activity activity) {
    return trace::account_of(trace).share(trace, activity);
  }

  static void expect_span_near_the_time(const std::string& sample, const Overrides& overrides = {}) {
    const trace::Trace trace = traced(sample, overrides);
    EXPECT_NEAR(trace.span() / trace.provenance.untraced_us, 1, 0.1) << sample;
  }
};

class TracingOnHopper : public Tracing {
 protected:
  void SetUp() override {
    Tracing::SetUp();
    if (!IsSkipped() && card().arch != "sm_90a") GTEST_SKIP() << "these schedules need a Hopper GPU";
  }
};

TEST_F(TracingOnHopper, OneStageWaitsForEveryCopyAndFourHardlyAtAll) {
  const trace::Trace one = traced("hopper_persistent", {.knobs = {{"stages", "1"}}});
  EXPECT_GT(share_of(one, Activity::WaitFull), 0.3);
  const std::vector<trace::Interval>& stage = one.blocks.at(0).lanes.back().intervals;
  const auto count = [&](Activity activity) {
    return std::ranges::count(stage, activity,
                              [&](const trace::Interval& each) { return one.labels[each.label].activity; });
  };
  // Only a tile's first copy can land unawaited, during the epilogue before.
  EXPECT_GT(count(Activity::InFlight), count(Activity::InUse) * 95 / 100);
  EXPECT_LT(share_of(traced("hopper_persistent"), Activity::WaitFull), 0.05);
}

TEST_F(TracingOnHopper, OneTileMoreThanSmsMakesASecondWave) {
  const std::int64_t sms = card().multiprocessors;
  for (const char* resident : {"0", "1"}) {
    const trace::Trace trace =
        traced("hopper_persistent", {.sizes = {{std::nullopt, 128 * (sms + 1), 256, 4096}},
                                     .knobs = {{"blocks", "1"}, {"resident", resident}}});
    const trace::Account account = trace::account_of(trace);
    EXPECT_EQ(std::ssize(trace.bars), sms + 1);
    EXPECT_EQ(account.waves, 2);
    EXPECT_NEAR(account.idle_in_last_wave, 1 - (1.0 / static_cast<double>(sms)), 1e-9);
  }
}

TEST_F(TracingOnHopper, PingPongHidesItsEpilogueAndOneGroupDoesNot) {
  const trace::Trace trace =
      traced("builtin/hopper_ping_pong", {.sizes = {{std::nullopt, 4096, 4096, 4096}}});
  EXPECT_TRUE(trace::account_of(trace).epilogue_is_hidden);
  // The groups take turns: a tile starts as the products of the one before it end.
  for (std::size_t i = 1; i < trace.bars.size(); ++i) {
    const trace::Interval& before = trace.bars[i - 1].phases.front();
    if (trace.bars[i].sm != trace.bars[i - 1].sm) continue;
    ASSERT_NEAR(trace.bars[i].begin(), before.end, 0.1 * (before.end - before.begin));
  }
  EXPECT_FALSE(trace::account_of(traced("hopper_persistent")).epilogue_is_hidden);
}

TEST_F(TracingOnHopper, StreamKShowsItsFixUpAndLeavesNoIdleTail) {
  const trace::Trace trace = traced("builtin/hopper_stream_k");
  EXPECT_GT(share_of(trace, Activity::FixUp), 0);
  EXPECT_LT(trace::account_of(trace).idle_tail, 0.1);
}

TEST_F(TracingOnHopper, SpansTheCallOfWgmmaKernels) {
  expect_span_near_the_time("hopper_persistent");
  // Rows of an odd length are repacked by kernels of their own.
  expect_span_near_the_time("builtin/hopper_cooperative", {.sizes = {{std::nullopt, 4096, 4096, 4097}}});
}

TEST_F(Tracing, SpansTheCallOfPlainAndMmaKernels) {
  expect_span_near_the_time("lessons/05_vectors");
  expect_span_near_the_time("lessons/08_swizzling");
}

TEST_F(Tracing, LeavesRandomSchedulesRight) {
  in_parallel(24, [](std::size_t index) {
    const generator::RandomSchedule random =
        generator::random_schedule(index + 1, {.target = find_target(card().arch), .large = true});
    const Result<TraceReport> report = jobs::trace_schedule(runner(), {random.text});
    if (!report) {
      EXPECT_THAT(report.error().message(), testing::HasSubstr("no kernel to trace")) << random.text;
      return;
    }
    EXPECT_FALSE(report->trace.bars.empty()) << random.text;
    EXPECT_LT(report->trace.span(), (2 * report->trace.provenance.traced_us) + 20) << random.text;
  });
}

}  // namespace
}  // namespace tilewright
