#include "analyze/measured.h"

#include <gmock/gmock.h>

#include "support/file.h"

namespace tilewright::analyze {
namespace {

/// Tiles of 100 µs on four SMs, with that much waiting and epilogue.
trace::Trace made_up_trace(int tiles, double wait, double epilogue) {
  trace::Trace trace{.provenance = {.sm_count = 4},
                     .labels = {{trace::Activity::Products, "products"},
                                {trace::Activity::WaitFull, "wait for As", {{7}}},
                                {trace::Activity::Epilogue, "epilogue"}}};
  for (int tile = 0; tile < tiles; ++tile) {
    const double end = tile < 4 ? 100 : 200;
    trace.bars.push_back({.sm = tile % 4,
                          .block = tile,
                          .tile = trace::Bar::Tile{},
                          .phases = {{end - 100, end - epilogue, 0}, {end - epilogue, end, 2}}});
  }
  trace.blocks.push_back({.lanes = {{.intervals = {{0, wait, 1}, {wait, 100 - epilogue, 0}}}}});
  return trace;
}

TEST(MeasuredFindings, ReplaceTheEstimatesThatATraceCanSee) {
  const std::vector<Finding> estimated{{.kind = FindingKind::Stalls, .text = "estimated"},
                                       {.kind = FindingKind::UnevenWaves, .text = "estimated"},
                                       {.kind = FindingKind::BankConflicts, .text = "conflicts"}};
  const auto text_is = [](const auto& matcher) { return testing::Field(&Finding::text, matcher); };
  EXPECT_THAT(with_measurements(estimated, made_up_trace(8, 2, 3)),
              testing::ElementsAre(text_is("conflicts")));

  const std::vector<Finding> found = with_measurements(estimated, made_up_trace(6, 31, 12));
  ASSERT_THAT(found, testing::ElementsAre(text_is("conflicts"),
                                          text_is("measured: consumers wait for As 31% of the time"),
                                          text_is(testing::StartsWith("measured: the epilogue takes 12%")),
                                          text_is(testing::HasSubstr("wait 25% of the call"))));
  EXPECT_EQ(found[1].step, 7);
  EXPECT_NEAR(found[1].weight, 0.31, 1e-9);
}

TEST(MeasuredFindings, NeedATraceOfTheSameKernel) {
  const std::string text = read_file("samples/hopper_persistent.tw", 1 << 20).value();
  const trace::Trace trace{.provenance = {.schedule = "# A comment changes nothing.\n" + text}};
  const auto fits = [&](const Overrides& overrides) {
    return is_trace_of(trace, read_schedule(text, overrides).value());
  };
  EXPECT_TRUE(fits({}));
  EXPECT_FALSE(fits({.knobs = {{"stages", "2"}}}));
  EXPECT_FALSE(fits({.sizes = {{std::nullopt, 2048}}}));
  EXPECT_FALSE(fits({.type = DataType::BF16}));
}

}  // namespace
}  // namespace tilewright::analyze
