// Traced kernels in the simulator, whose stamps have a true order but no true times; and accounts of made-up
// times.

#include "trace/trace.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "generator/random_schedule.h"
#include "lower/lower.h"
#include "simulate/simulate.h"
#include "support/file.h"
#include "trace/account.h"
#include "trace/chrome.h"
#include "trace/clocks.h"

namespace tilewright::trace {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

ir::Arguments sample_of(const ir::Program& program) {
  return ir::sample_arguments(program.workload, program.workload.sample_sizes());
}

Trace traced(const std::string& name, const Overrides& overrides,
             const TraceOptions& options = {.sm_count = 3}) {
  const Schedule schedule =
      read_schedule(read_file("samples/" + name + ".tw", 1 << 20).value(), overrides).value();
  const ir::Program program = lower(schedule, default_target(), options).value().program;
  return decode(program.trace.value(), simulate::time_stamps(program, sample_of(program)).value());
}

std::vector<std::string> texts(const Trace& trace, const std::vector<Interval>& intervals) {
  std::vector<std::string> all;
  all.reserve(intervals.size());
  for (const Interval& interval : intervals) all.push_back(trace.labels.at(interval.label).text);
  return all;
}

std::vector<std::string> lane_names(const Block& block) {
  std::vector<std::string> all;
  all.reserve(block.lanes.size());
  for (const Lane& lane : block.lanes) all.push_back(lane.name);
  return all;
}

Overrides small(std::int64_t m, std::int64_t n, std::int64_t k,
                std::map<std::string, std::string> knobs = {}) {
  return {.sizes = {{std::nullopt, m, n, k}}, .knobs = std::move(knobs), .sm_count = 3};
}

Trace ping_pong() {
  return traced("builtin/hopper_ping_pong",
                small(256, 192, 192, {{"m_blocks", "1"}, {"m_each", "1"}, {"tile_n", "64"}}));
}

TEST(Tracing, LeavesRandomSchedulesRight) {
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    const generator::RandomSchedule random = generator::random_schedule(seed);
    const Result<Lowered> lowered =
        lower(read_schedule(random.text).value(), *random.target, TraceOptions{.sm_count = 3});
    ASSERT_TRUE(lowered) << seed << ": " << lowered.error().message();
    const ir::Program& program = lowered->program;
    const check::CheckReport report = simulate::check(program, sample_of(program)).value();
    ASSERT_FALSE(report.fault) << seed << ": " << report.fault->message;
    const Trace trace =
        decode(program.trace.value(), simulate::time_stamps(program, sample_of(program)).value());
    EXPECT_EQ(trace.bars.empty(), report.elements == 0) << seed;
    for (const Block& block : trace.blocks) {
      for (const Lane& lane : block.lanes) {
        double time = 0;
        for (const Interval& interval : lane.intervals) {
          ASSERT_TRUE(time <= interval.begin + 1e-9 && interval.begin <= interval.end)
              << seed << ", " << lane.name;
          time = interval.end;
        }
      }
    }
  }
}

TEST(Tracing, GivesEachTileOneBarAndEachRoleAndStageALane) {
  const Trace trace = ping_pong();
  std::set<std::pair<std::int64_t, std::int64_t>> corners;
  for (const Bar& bar : trace.bars) {
    corners.emplace(bar.tile.value().m, bar.tile.value().n);
    EXPECT_THAT(texts(trace, bar.phases), ElementsAre("products", "epilogue"));
  }
  EXPECT_EQ(trace.bars.size(), 12);
  EXPECT_EQ(corners.size(), 12);
  EXPECT_THAT(corners, Contains(std::pair(192, 128)));

  const Block& block = trace.blocks.at(0);
  const std::vector<std::string> lanes = lane_names(block);
  EXPECT_THAT(std::vector(lanes.begin(), lanes.begin() + 4),
              ElementsAre("producer", "consumer group 0", "consumer group 1", "As, Bs stage 0"));
  // Each group has two of the block's four tiles, of three steps each.
  EXPECT_EQ(std::ranges::count(texts(trace, block.lanes[0].intervals), "copy As, Bs"), 12);
  EXPECT_EQ(std::ranges::count(texts(trace, block.lanes[2].intervals), "epilogue"), 2);
  EXPECT_EQ(std::ranges::count(texts(trace, block.lanes[3].intervals), "As, Bs in use"), 2);
  EXPECT_THAT(trace.notes, ElementsAre());
}

TEST(Tracing, ShowsStreamKsFixUpAndSideKernels) {
  const Trace trace =
      traced("builtin/hopper_stream_k", small(128, 128, 1028, {{"warpgroups", "1"}, {"tile_n", "64"}}));
  std::set<std::string> seen;
  for (const Bar& bar : trace.bars)
    std::ranges::copy(texts(trace, bar.phases), std::inserter(seen, seen.end()));
  EXPECT_THAT(seen, ElementsAre("epilogue", "products", "repack", "stream-K fix-up"));
}

TEST(Tracing, SaysWhenItSampledOrRanOut) {
  const Trace trace =
      traced("lessons/03_shared_memory", small(128, 96, 256), {.most_blocks = 4, .most_stamps = 10});
  EXPECT_EQ(trace.bars.size(), 4);
  EXPECT_THAT(trace.notes, ElementsAre(HasSubstr("the card shows one block in"),
                                       "a block's lanes end after 10 stamps each"));
}

TEST(Clocks, PutSmsWithCountersOfTheirOwnOnOneAxis) {
  // Two cycles a nanosecond. The second SM starts 1 µs later, and both of its counters wrap.
  const Clocks clocks({{0, 500, 0xfffff000},
                       {0, 20500, 0xfffff000 + 10000},
                       {7, 0xffffff00, 0xfffff000 + 1000},
                       {7, 0xffffff00 + 8000, 0xfffff000 + 5000}});
  EXPECT_NEAR(clocks.at(0, 2500), 1, 1e-9);
  EXPECT_NEAR(clocks.at(7, 0xffffff00 + 4000), 3, 1e-9);
}

TEST(Clocks, FollowAnSmThatSlowsDown) {
  // Two cycles a nanosecond, then one, on a timer that ticks every 32 ns.
  const Clocks clocks({{0, 0, 0}, {0, 64, 32}, {0, 12800, 6400}, {0, 19200, 12800}});
  EXPECT_NEAR(clocks.at(0, 6400), 3.2, 1e-9);
  EXPECT_NEAR(clocks.at(0, 16000), 9.6, 1e-9);
}

TEST(Decoding, CountsAWaitOnlyOnceTheWgmmasBeforeItHaveEnded) {
  using Event = ir::Marker::Event;
  const ir::TraceLayout layout{.records = 21,
                               .markers = {{Activity::SetUp, "set-up"},
                                           {Activity::Products, "products", {}, Event::TileStart},
                                           {Activity::WaitFull, "wait", {}, Event::Wait, 0},
                                           {Activity::Products, "products"},
                                           {Activity::Products, "products", {}, Event::Release, 0},
                                           {.event = Event::End}},
                               .pipelines = {{.stages = 4, .has_releases = true, .cycles_in_flight = 1000}},
                               .tiles = {{.blocks = 1, .header = 1, .lanes = 1, .capacity = 4}},
                               .details = {.first = 5, .blocks = 1, .lanes = 1, .capacity = 16}};
  // A cycle is a nanosecond. The first wait has nothing before it, the second is short, and the third long.
  std::vector<std::uint32_t> words{1, 0, 0, 0, 2, 0, 0, 0, 6, 6000, 6000, 0, 0, 0, 0, 0, 0, 0, 0, 0};
  const std::vector<std::pair<std::uint32_t, std::uint32_t>> stamps{
      {3, 100}, {4, 600}, {3, 700}, {4, 1200}, {5, 1600}, {3, 1700}, {4, 4000}, {5, 4100}};
  for (const auto& [marker, cycles] : stamps) words.insert(words.end(), {marker, cycles, 0, 0});
  words.resize(layout.records * ir::TraceLayout::kWordsPerRecord);
  const Trace trace = decode(layout, words);
  std::vector<long> waits;
  for (const Interval& interval : trace.blocks.at(0).lanes.at(0).intervals) {
    if (trace.labels[interval.label].text == "wait")
      waits.insert(waits.end(), {std::lround(1000 * interval.begin), std::lround(1000 * interval.end)});
  }
  EXPECT_THAT(waits, ElementsAre(100, 600, 2600, 4000));
}

TEST(Accounts, NameTheWaitsTheEpilogueAndTheLastWave) {
  Trace trace{.provenance = {.sm_count = 5},
              .labels = {{Activity::Products, "products"},
                         {Activity::WaitFull, "wait for As"},
                         {Activity::Epilogue, "epilogue"}}};
  for (int tile = 0; tile < 8; ++tile) {
    const double start = tile < 5 ? 0 : 100;
    trace.bars.push_back({.sm = tile % 5,
                          .block = tile,
                          .tile = Bar::Tile{},
                          .phases = {{start, start + 88, 0}, {start + 88, start + 100, 2}}});
  }
  trace.blocks.push_back({.lanes = {{.intervals = {{0, 31, 1}, {31, 88, 0}, {88, 100, 2}}}}});
  EXPECT_EQ(
      summary(trace),
      "Products take 57%; consumers wait for As 31% of the time; the epilogue takes 12%; the last of 2 waves "
      "leaves 40% of the SMs idle.");
  EXPECT_NEAR(account_of(trace).idle_tail, 0.2, 1e-9);
}

TEST(ChromeFiles, ComeBackWhole) {
  Trace trace = ping_pong();
  trace.provenance = {
      .schedule = "# \"µs\"\n", .device = "a card", .sm_count = 3, .untraced_us = 2, .traced_us = 2.5};
  const std::string text = to_chrome_json(trace);
  const Trace read = from_chrome_json(text).value();
  EXPECT_EQ(to_chrome_json(read), text);
  EXPECT_EQ(read.bars.size(), trace.bars.size());
  EXPECT_EQ(read.provenance.schedule, trace.provenance.schedule);
  EXPECT_EQ(read.slowdown(), 0.25);
}

TEST(ChromeFiles, OfOtherKindsAreRefusedWithTheReason) {
  std::string text = to_chrome_json(ping_pong());
  EXPECT_THAT(from_chrome_json(R"({"traceEvents": []})").error().message(),
              HasSubstr("no key \"tilewright\""));
  EXPECT_THAT(from_chrome_json(text.substr(0, text.size() / 2)).error().message(), HasSubstr("parse error"));
  EXPECT_THAT(
      from_chrome_json(text.replace(text.find("\"version\":1"), 11, "\"version\":2")).error().message(),
      HasSubstr("it is of version 2"));
}

}  // namespace
}  // namespace tilewright::trace
