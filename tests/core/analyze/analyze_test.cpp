#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "analyze/advice.h"
#include "analyze/compile_time.h"
#include "analyze/cost_model.h"
#include "analyze/rates.h"
#include "generator/random_schedule.h"
#include "lower/lower.h"
#include "simulate/simulate.h"
#include "support/file.h"
#include "support/interruption.h"

namespace tilewright::analyze {
namespace {

using testing::HasSubstr;

template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message());
  return *std::move(result);
}

std::string sample(const std::string& name) { return must(read_file("samples/" + name + ".tw", 1 << 20)); }

ir::Program program_of(const std::string& text, const Overrides& overrides = {}) {
  return must(lower(must(read_schedule(text, overrides)), default_target())).program;
}

Analysis analysis_of(const std::string& text, const Overrides& overrides = {}) {
  return must(analyze(program_of(text, overrides)));
}

const Access& reads_of(const Analysis& analysis, const std::string& buffer) {
  const auto found = std::ranges::find_if(
      analysis.accesses, [&](const Access& access) { return access.buffer == buffer && !access.writes; });
  if (found == analysis.accesses.end()) throw std::runtime_error("nothing reads " + buffer);
  return *found;
}

Result<AdviceList> advise_on(const std::string& text, const Overrides& overrides, const Options& options,
                             const AdviceLimits& limits) {
  const Schedule schedule = must(read_schedule(text, overrides));
  return advise({text, overrides, schedule, must(lower(schedule, default_target())).program}, options,
                limits);
}

std::vector<Advice> advice_for(const std::string& text, const Overrides& overrides,
                               const Options& options = {}) {
  return must(advise_on(text, overrides, options, {.seconds = 1e6})).advice;
}

Advice advice_on(const std::string& text, FindingKind kind, const Subject& subject = {}) {
  for (const Advice& advice : advice_for(text, {})) {
    if (advice.finding.kind == kind && advice.finding.subject == subject) return advice;
  }
  throw std::runtime_error("no such finding");
}

/// Each of a warp's lanes takes a row of a 32×32 tile, so that together they read a column.
const std::string kColumns = R"(
tensor A[m, k] f32
tensor B[k, n] f32
tensor C[m, n] f32
compute C = A @ B
size m = 1024
size n = 1024
size k = 1024
mo, mi = split(m, 32)
no, ni = split(n, 8)
ko, ki = split(k, 32)
reorder(mo, no, mi, ni, ko, ki)
bind(mo, blockIdx.x)
bind(no, blockIdx.y)
bind(mi, threadIdx.x)
bind(ni, threadIdx.y)
)";
const std::string kStagedColumns = kColumns + "As = cache_read(A, shared, at=ko)\n";

TEST(Analysis, AColumnOfASquareTileConflicts32WaysUnlessPadded) {
  const Analysis square = analysis_of(kStagedColumns);
  const Access& column = reads_of(square, "As");
  EXPECT_EQ(column.bank_ways, 32);
  EXPECT_EQ(column.worst.lanes, ~0U);
  EXPECT_EQ(column.worst.addresses[5] - column.worst.addresses[4], 128);
  EXPECT_EQ(reads_of(analysis_of(kStagedColumns + "storage_align(As, 32, 1)\n"), "As").bank_ways, 1);
}

TEST(Analysis, SectorsAndTheirTotalsAreKnown) {
  const Analysis direct = analysis_of(kColumns);
  constexpr double kWarpProducts = 1024.0 * 1024 * 1024 / 32;
  EXPECT_EQ(reads_of(direct, "A").sectors, 32);
  EXPECT_EQ(reads_of(direct, "A").least_sectors, 4);
  EXPECT_DOUBLE_EQ(reads_of(direct, "A").requests, kWarpProducts);
  EXPECT_DOUBLE_EQ(reads_of(direct, "A").transactions, 32 * kWarpProducts);
  EXPECT_EQ(reads_of(direct, "B").sectors, 1);
  EXPECT_EQ(reads_of(analysis_of(kStagedColumns), "A").sectors, 4);
  EXPECT_DOUBLE_EQ(direct.traffic.dram, 3 * 4 * 1024 * 1024);
  EXPECT_DOUBLE_EQ(direct.intensity(direct.traffic.dram), 2048.0 / 12);
  EXPECT_NEAR(direct.padding_waste, 0, 1e-9);
}

TEST(Analysis, HopperHasItsWavesTrafficAndBound) {
  Overrides overrides;
  overrides.knobs = {{"resident", "0"}, {"blocks", "1"}};
  const Analysis analysis = analysis_of(sample("hopper_persistent"), overrides);
  const KernelFigures& kernel = analysis.kernels[analysis.main];
  EXPECT_EQ(kernel.occupancy.blocks, 1);
  EXPECT_DOUBLE_EQ(kernel.waves, 512.0 / 132);
  EXPECT_DOUBLE_EQ(kernel.last_wave_idle, 4 - (512.0 / 132));
  EXPECT_EQ(kernel.bound, Bound::TensorCores);
  EXPECT_NEAR(reads_of(analysis, "B").bytes, 512.0 * 256 * 4096 * 2, 1);
  // Two blocks that share B fetch it half as often.
  overrides.knobs["blocks"] = "2";
  EXPECT_NEAR(reads_of(analysis_of(sample("hopper_persistent"), overrides), "B").bytes,
              256.0 * 256 * 4096 * 2, 1);
}

TEST(Analysis, APersistentGridHasTheWavesOfItsTiles) {
  Overrides overrides;
  overrides.sizes = {{1, 3072, 3072, 3072}};
  for (const char* resident : {"0", "1"}) {
    overrides.knobs["resident"] = resident;
    const KernelFigures kernel = analysis_of(sample("hopper_persistent"), overrides).kernels.at(0);
    EXPECT_NEAR(kernel.waves, 24 * 12 / 132.0, 1e-9);
    EXPECT_NEAR(kernel.last_wave_idle, 3 - kernel.waves, 1e-9);
    EXPECT_THAT(advice_for(sample("hopper_persistent"), overrides).at(0).finding.text,
                HasSubstr("288 tiles do not share out evenly"));
  }
}

TEST(Analysis, UnevenSharesOfAResidentGridAddUp) {
  Overrides overrides;
  overrides.sizes = {{1, 4352, 1024, 4096}};
  for (const bool quick : {false, true}) {
    const Analysis walked =
        must(analyze(program_of(sample("hopper_persistent"), overrides), {.quick = quick}));
    EXPECT_NEAR(2 * walked.kernels.at(0).products / walked.flops, 1, 1e-9);
  }
  overrides.sizes = {{1, 8192, 8192, 4096}};
  const Analysis streamed = analysis_of(sample("builtin/hopper_stream_k"), overrides);
  EXPECT_NEAR(2 * streamed.kernels.at(0).products / streamed.flops, 1, 0.02);
}

TEST(Analysis, PaddingIsCounted) {
  Overrides overrides;
  overrides.sizes[Axis::M] = 16;
  EXPECT_NEAR(analysis_of(sample("tma_matmul"), overrides).padding_waste, 1 - (16.0 / 128), 1e-9);
}

TEST(Analysis, SwizzledLdmatrixIsFreeOfConflicts) {
  std::string text = sample("ampere_mma");
  EXPECT_EQ(reads_of(analysis_of(text), "As").bank_ways, 1);
  text.erase(text.find("swizzle(As)"), 11);
  const Analysis plain = analysis_of(text);
  EXPECT_EQ(reads_of(plain, "As").method, AccessMethod::Matrix);
  EXPECT_EQ(reads_of(plain, "As").bank_ways, 4);  // eight rows, 64 bytes apart
}

TEST(Analysis, AnEmptyProblemHasNoFigures) {
  Overrides overrides;
  overrides.sizes[Axis::M] = 0;
  EXPECT_THAT(analysis_of(sample("dynamic_m"), overrides).kernels, testing::IsEmpty());
  EXPECT_THAT(advice_for(sample("dynamic_m"), overrides), testing::IsEmpty());
}

TEST(Analysis, TheQuickEstimateIsNearTheThoroughOne) {
  for (const char* name :
       {"dynamic_m", "two_level_reduction", "ampere_mma", "tma_matmul", "hopper_persistent"}) {
    const ir::Program program = program_of(sample(name));
    EXPECT_NEAR(must(analyze(program, {.quick = true})).estimated_us / must(analyze(program)).estimated_us, 1,
                0.15)
        << name;
  }
}

TEST(Analysis, AccountsForEveryMultiplicationOfRandomSchedules) {
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    const generator::RandomSchedule random = generator::random_schedule(seed);
    const Result<Lowered> lowered = lower(must(read_schedule(random.text)), *random.target);
    if (!lowered) continue;  // The compiler's own tests judge that.
    const Analysis analysis = must(analyze(lowered->program));
    if (analysis.kernels.empty()) continue;
    // Samples may miss a little at the edges.
    EXPECT_GE(2 * analysis.kernels[analysis.main].products, 0.9 * analysis.flops) << random.text;
    EXPECT_GT(analysis.estimated_us, 0) << random.text;
  }
}

TEST(Advice, MendsAConflictAndBlamesItsCache) {
  const Advice advice = advice_on(kStagedColumns, FindingKind::BankConflicts, {"As"});
  EXPECT_EQ(advice.finding.text, "reads of As conflict 32 ways");
  EXPECT_EQ(must(read_schedule(kStagedColumns)).steps.at(advice.finding.step).name, "cache_read");
  ASSERT_TRUE(advice.remedy);
  EXPECT_EQ(reads_of(analysis_of(advice.remedy->text), "As").bank_ways, 1);
}

TEST(Advice, TurnsThreadsAlongTheRows) {
  std::string text = kColumns;
  text.replace(text.find("k = 1024"), 8, "k = 2");
  const Advice advice = advice_on(text, FindingKind::Uncoalesced, {"C", true});
  ASSERT_TRUE(advice.remedy);
  EXPECT_THAT(advice.remedy->title, HasSubstr("bind `ni` to `threadIdx.x`"));
}

TEST(Advice, ListsARewriteBesideALargerEdit) {
  const std::vector<Advice> advice = advice_for(sample("lessons/01_naive"), {});
  std::vector<std::string> titles;
  for (std::size_t index = 0; index < advice.size(); ++index) {
    if (!shares_remedy_with_next(advice, index))
      titles.push_back(advice[index].remedy.value_or(Remedy{}).title);
  }
  EXPECT_THAT(titles, testing::Contains(HasSubstr("stage both operands")).Times(1));
  EXPECT_THAT(titles, testing::Contains(HasSubstr("bind `ni` to `threadIdx.x`")));
}

TEST(Advice, SpreadsAPlainNestOverTheGpu) {
  const std::string plain =
      "tensor A[b, m, k] f32\ntensor B[k, n] f32\ntensor C[b, n, m] f32\ncompute C = A @ B\n"
      "size b = 3\nsize m = 256\nsize n = 256\nsize k = 64\n";
  const Advice advice = advice_on(plain, FindingKind::FewBlocks);
  ASSERT_TRUE(advice.remedy);
  EXPECT_THAT(advice.remedy->text, HasSubstr("bind(mi, threadIdx.x)"));
  EXPECT_EQ(analysis_of(advice.remedy->text).kernels.at(0).blocks, 3 * 8 * 32);
}

TEST(Advice, SplitsALongSumOverIdleMultiprocessors) {
  std::string text = kStagedColumns;
  text.replace(text.find("m = 1024"), 8, "m = 64").replace(text.find("n = 1024"), 8, "n = 64");
  const Advice advice = advice_on(text, FindingKind::FewBlocks);
  EXPECT_EQ(advice.finding.text, "16 blocks on 132 SMs");
  ASSERT_TRUE(advice.remedy);
  EXPECT_THAT(advice.remedy->title, HasSubstr("split k across blocks"));
}

TEST(Advice, LeavesAnOverriddenKnobAlone) {
  Overrides overrides;
  overrides.knobs = {{"k_threads", "2"}};
  for (const Advice& advice : advice_for(sample("two_level_reduction"), overrides)) {
    EXPECT_THAT(advice.remedy.value_or(Remedy{}).title, testing::Not(HasSubstr("k_threads")));
  }
}

class SlowSample : public testing::TestWithParam<const char*> {};

TEST_P(SlowSample, EndsFasterByTheModelAndStillRight) {
  std::string text = sample(GetParam());
  const double before = analysis_of(text).estimated_us;
  for (int round = 0;; ++round) {
    ASSERT_LT(round, 20);
    const std::vector<Advice> advice = advice_for(text, {}, {.quick = true});
    if (advice.empty() || !advice.front().remedy) break;
    text = advice.front().remedy->text;
  }
  EXPECT_LT(analysis_of(text).estimated_us, before / 2);

  Overrides ragged;
  ragged.sizes = {{1, 70, 45, 131}};
  const ir::Program program = program_of(text, ragged);
  const auto report =
      must(simulate::check(program, ir::sample_arguments(program.workload, program.workload.sample_sizes())));
  EXPECT_TRUE(report.ok()) << text;
}

INSTANTIATE_TEST_SUITE_P(Advice, SlowSample,
                         testing::Values("bmm_rfactor", "two_level_reduction", "dynamic_m"),
                         [](const auto& name) { return name.param; });

TEST(Advice, PointsAtAnEdgeThatTmaFillsWithZeros) {
  std::string text = sample("builtin/hopper_cooperative");
  const Overrides ragged{.sizes = {{1, 520, 3072, 3072}}, .knobs = {{"m_blocks", "1"}, {"tile_n", "128"}}};
  const auto zero_fills = [&] {
    std::vector<std::string> texts;
    for (const Finding& finding : diagnose(must(read_schedule(text, ragged)), analysis_of(text, ragged))) {
      if (finding.kind == FindingKind::ZeroFill) texts.push_back(finding.text);
    }
    return texts;
  };
  EXPECT_THAT(zero_fills(), testing::IsEmpty());
  text.replace(text.find("tail=shift"), 10, "tail=guard");
  EXPECT_THAT(zero_fills(),
              testing::ElementsAre(testing::AllOf(HasSubstr("the last tile of m runs 120 past the edge"),
                                                  HasSubstr("such as split(m, 128, tail=shift)"))));
}

TEST(Advice, TellsOfItsProgressAndCanBeCancelled) {
  std::stop_source source;
  int most_tried = 0;
  const auto stop_at_once = [&](int tried, int proposed) {
    EXPECT_LE(tried, proposed);
    most_tried = tried;
    source.request_stop();
  };
  EXPECT_EQ(advise_on(sample("dynamic_m"), {}, {}, {1e6, source.get_token(), stop_at_once}).error().kind,
            FailureKind::Cancelled);
  EXPECT_GT(most_tried, 0);
}

TEST(Advice, AnEditThatLowersSlowlyCanBeInterrupted) {
  const Schedule schedule = must(read_schedule(must(read_file("tests/slow/analysis.tw", 1 << 20))));
  std::stop_source source;
  EXPECT_FALSE(run_until(source.get_token(), [&] {
    source.request_stop();
    std::ignore = lower(schedule, default_target());
  }));
}

std::vector<std::string> samples_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator("samples/" + folder))
    names.push_back(folder + "/" + entry.path().stem().string());
  return names;
}

TEST(Analysis, BlamesL2OnlyUnderTheRooflinesL2Roof) {
  EXPECT_EQ(analysis_of(sample("lessons/11_persistence")).kernels.at(0).bound, Bound::TensorCores);
  int blamed = 0;
  for (const std::string& name : samples_in("lessons")) {
    const ir::Program program = program_of(sample(name));
    CardSpec card = typical_card(default_target());
    for (const double l2_rate : {64, 48, 16}) {
      card.l2_bytes_per_cycle = l2_rate;
      const Analysis analysis = must(analyze(program, {.card = card, .quick = true}));
      if (analysis.kernels.at(0).bound != Bound::L2) continue;
      ++blamed;
      EXPECT_LT(analysis.intensity(analysis.traffic.l2) * card.per_second(l2_rate), analysis.peak_flops)
          << name;
    }
  }
  EXPECT_GT(blamed, 0);
}

TEST(Rates, FollowTheCardTheTypeAndTheInstruction) {
  const auto rate = [](const char* card, const char* instruction, DataType type) {
    return instruction_rate(find_card(card).value(), *find_atom(instruction, type, type));
  };
  EXPECT_EQ(rate("H100", "wgmma", DataType::E4M3), 4096);
  EXPECT_EQ(rate("H100", "wgmma", DataType::TF32), 1024);
  EXPECT_DOUBLE_EQ(rate("H100", "mma", DataType::BF16), 0.62 * 2048);
  EXPECT_EQ(rate("B200", "mma", DataType::BF16), rate("H100", "mma", DataType::BF16));
  EXPECT_EQ(rate("H20", "mma", DataType::F16), 512);
  EXPECT_EQ(rate("A100", "mma", DataType::I8), 2048);
  EXPECT_EQ(rate("4090", "mma", DataType::I8), 2 * rate("4090", "mma", DataType::E5M2));
}

TEST(CompileTime, OnlyGreatUnrollsAreWarnedOf) {
  const auto warnings = [](const std::string& text) {
    return slow_compile_warnings(must(read_schedule(text)), program_of(text));
  };
  EXPECT_THAT(warnings(must(read_file("tests/slow/compile.tw", 1 << 20))).at(0).message,
              HasSubstr("will compile slowly"));
  for (const char* folder : {"lessons", "builtin"}) {
    for (const std::string& name : samples_in(folder)) EXPECT_TRUE(warnings(sample(name)).empty()) << name;
  }
}

TEST(Estimate, RowsThatStraddleCacheLinesCostTmaMore) {
  const auto us = [](std::int64_t k) {
    return analysis_of(sample("builtin/hopper_one_wave"), {.sizes = {{1, 600, 3072, k}}}).estimated_us;
  };
  EXPECT_GT(us(3064), 1.1 * us(3072));
}

TEST(Estimate, TheEdgeTileOfOneWaveSetsItsTime) {
  const auto us = [](std::int64_t m, const char* tail) {
    std::string text = sample("builtin/hopper_cooperative");
    for (std::size_t at = 0; (at = text.find("tail=shift", at)) != std::string::npos; ++at)
      text.replace(at + 5, 5, tail);
    return analysis_of(text, {.sizes = {{1, m, 3072, 3072}},
                              .knobs = {{"tile_n", "128"}, {"m_blocks", "1"}},
                              .layout = "nt"})
        .estimated_us;
  };
  EXPECT_GT(us(520, "guard"), 1.1 * us(520, "shift")) << "TMA fills 120 rows with zeros";
  EXPECT_NEAR(us(640, "guard") / us(640, "shift"), 1, 0.01);
}

TEST(Estimate, DramDoesNotHideTheSumOverACluster) {
  std::vector<KernelWork> work;
  const ir::Program program = program_of(
      sample("builtin/hopper_split_k"),
      {.sizes = {{1, 128, 2816, 16384}},
       .knobs = {{"fill", "0"}, {"k_blocks", "4"}, {"tile_n", "128"}, {"warpgroups", "2"}, {"per_sm", "1"}}});
  Analysis analysis = must(analyze(program, {.work = &work}));
  ASSERT_EQ(analysis.kernels.at(0).bound, Bound::Dram);
  EXPECT_GT(work.at(0).sampled.busiest_block.outside.remote_bytes, 0);

  Costs slower;
  slower.cluster_sum += analysis.card.ghz * 1000;
  estimate_time(analysis.card, work[0], analysis.kernels[0], slower);
  EXPECT_NEAR(analysis.kernels[0].estimated_us - analysis.estimated_us, 1, 0.2);
}

TEST(Occupancy, ClustersOfThreeFillFewerSmsThanClustersOfFour) {
  const CardSpec card = find_card("H100").value();
  EXPECT_EQ(fillable_sms(card, 2), 132);
  EXPECT_EQ(fillable_sms(card, 3), 117);
  EXPECT_EQ(fillable_sms(card, 4), 120);
}

KernelFigures lesson_11(std::int64_t m, std::int64_t n, std::int64_t k, const char* band = "8",
                        const char* stages = "4") {
  const Overrides overrides{.sizes = {{1, m, n, k}}, .knobs = {{"band", band}, {"stages", stages}}};
  return must(analyze(program_of(sample("lessons/11_persistence"), overrides), {.quick = true}))
      .kernels.at(0);
}

TEST(L2Reuse, AgreesWithTheRecordedCounters) {
  // A plain grid, cp.async, TMA with and without a producer, bands, multicast, two products and groups.
  for (const std::string name : {"02_coalescing", "07_baseline", "08_swizzling", "09_wgmma_and_tma",
                                 "11_persistence", "13_clusters", "19_gating", "20_experts"}) {
    const auto recorded =
        nlohmann::json::parse(must(read_file("samples/counters/" + name + ".json", 1 << 20)));
    const double counted = recorded["ours"]["counters"]["dram_read_bytes"];
    const ir::Program program = program_of(sample("lessons/" + name));
    const double written = static_cast<double>(recorded["m"]) * static_cast<double>(recorded["n"]) *
                           bytes_of(std::ranges::find(program.workload.tensors, "C", &Tensor::name)->type);
    for (const bool quick : {false, true}) {
      const Analysis analysis = must(analyze(program, {.quick = quick}));
      EXPECT_NEAR((analysis.traffic.dram - written + analysis.kernels.at(0).refetched) / counted, 1, 0.05)
          << name;
    }
  }
}

TEST(L2Reuse, EachWaveFetchesAgainWhatL2CannotHold) {
  // Row by row, each of the 16 waves reads all of B, and the last but half of its tiles.
  constexpr double kB = 2.0 * 8192 * 8192;
  EXPECT_NEAR(lesson_11(8192, 8192, 8192, "1").refetched / kB, 15, 0.5);
  EXPECT_LT(lesson_11(8192, 8192, 8192, "16").refetched / kB, 9);
  // However many rows pass, a small B stays.
  EXPECT_EQ(lesson_11(65536, 1024, 1024, "1").refetched, 0);
}

TEST(L2Reuse, FollowsTheCardsL2) {
  CardSpec card = typical_card(default_target());
  card.l2_size *= 8;
  EXPECT_EQ(must(analyze(program_of(sample("lessons/11_persistence")), {card})).kernels.at(0).refetched, 0);
}

TEST(Estimates, FollowTheOrderOfTilesTheStagesAndTheLastWave) {
  const double us = lesson_11(8192, 16384, 8192).estimated_us;
  EXPECT_GT(lesson_11(8192, 16384, 8192, "1").estimated_us, 1.05 * us);
  EXPECT_GT(lesson_11(8192, 16384, 8192, "8", "2").estimated_us, 1.2 * us);
  EXPECT_GT(lesson_11(8192, 16384, 8192, "8", "3").estimated_us, us);
  // 132 tiles, and 143.
  EXPECT_GT(lesson_11(1664, 2816, 8192).estimated_us, 1.8 * lesson_11(1536, 2816, 8192).estimated_us);
}

TEST(Analysis, AQuickSampleSeesTheLoadsOfAPipelineWithNoProducer) {
  const Analysis quick = must(analyze(program_of(sample("lessons/09_wgmma_and_tma")), {.quick = true}));
  EXPECT_NEAR(reads_of(quick, "B").bytes / (512.0 * 256 * 4096 * 2), 1, 0.06);
}

TEST(Analysis, ScalesThatAreLoadedAStageAheadStallNothing) {
  for (const bool quick : {false, true}) {
    const Analysis analysis = must(analyze(program_of(sample("lessons/17_baseline")), {.quick = quick}));
    EXPECT_LT(analysis.kernels.at(0).stalled_share, 0.02);
  }
}

TEST(Estimates, StreamKTakesAsLongAsItsBusiestBlock) {
  std::string text = sample("lessons/11_persistence");
  text.replace(text.find("persistent(t)"), std::string_view("persistent(t)").size(),
               "stream_k(t, ko, least=1000)");
  EXPECT_GT(analysis_of(text, {.sizes = {{1, 1664, 2816, 8192}}}).estimated_us,
            0.95 * lesson_11(1664, 2816, 8192).estimated_us);
}

TEST(Estimates, StreamKWithFewerWholeTilesThanBlocksStillReadsItsOperands) {
  std::string text = sample("lessons/11_persistence");
  text.replace(text.find("persistent(t)"), std::string_view("persistent(t)").size(),
               "stream_k(t, ko, least=1000)");
  const ir::Program program = program_of(text, {.sizes = {{1, 128, 8192, 8192}}});
  const Analysis quick = must(analyze(program, {.quick = true}));
  EXPECT_GT(quick.traffic.dram, 2.0 * 8192 * 8192);
  EXPECT_GT(quick.estimated_us, quick.traffic.dram / quick.card.dram_bytes_per_second * 1e6);
}

}  // namespace
}  // namespace tilewright::analyze
