#include "jobs/tune.h"

#include <gmock/gmock.h>

#include <atomic>
#include <set>

#include "jobs/model_report.h"
#include "jobs/tune_list.h"
#include "language/edit.h"
#include "lower/lower.h"
#include "support/file.h"
#include "testing/scratch_folder.h"

namespace tilewright::jobs {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kSchedule = R"(param rows = 4 in 1, 2, 4, 8, 16, 64
param columns = 32 in 8, 32
param unused = 0 in 0, 1
require rows != 2
tensor A[m, k] f32
tensor B[k, n] f32
tensor C[m, n] f32
compute C = A @ B
size m = 64
size n = 64
size k = 64
mo, no, mi, ni = tile(m, n, rows, columns)
bind(mo, blockIdx.x)
bind(no, blockIdx.y)
bind(mi, threadIdx.y)
bind(ni, threadIdx.x)
)";

/// A card on which a kernel is fastest with 32 columns, and as many rows as the problem has.
class Tune : public testing::Test {
 protected:
  Tune() {
    machine_.card.name = "made-up card";
    machine_.threads = 3;
    machine_.bench = [this](const Request& request, const BenchOptions& how,
                            const Control&) -> Result<Measurement> {
      if (how.quick) ++quick_calls_;
      const Workload workload = read_schedule(request.text, request.overrides).value().workload;
      const int rows = std::stoi(request.overrides.knobs.at("rows"));
      if (rows == uncompilable_rows_) return fail(FailureKind::Internal, "ptxas failed");
      Measurement measured{workload.sample_sizes(), "f32",
                           workload.layout(),       request.overrides.knobs,
                           machine_.card.name,      rows != wrong_rows_};
      if (!measured.ok) measured.failure = "C[0, 0] is wrong";
      measured.times.ours.median = 10.0 + static_cast<double>(std::abs(rows - measured.sizes[Axis::M])) +
                                   (request.overrides.knobs.at("columns") == "32" ? 0 : 0.5);
      return measured;
    };
  }

  static explore::Shape shape(std::int64_t m, std::int64_t count = 1) {
    return {"", count, {{{std::nullopt, m}}}};
  }

  Tuned run(const std::vector<explore::Shape>& shapes) {
    return tune(machine_, {{"a.tw", kSchedule}}, shapes, options_).value();
  }

  TuneMachine machine_;
  TuneOptions options_{.seconds = 1000};
  std::atomic<int> quick_calls_ = 0;
  int wrong_rows_ = 0;
  int uncompilable_rows_ = 0;
};

TEST_F(Tune, WritesTheWinnerIntoItsSchedule) {
  explore::Shape problem = shape(16);
  problem.overrides.layout = "tt";
  const Tuned tuned = run({problem});
  EXPECT_EQ(tuned.evidence, Evidence::Confirmed);
  EXPECT_EQ(tuned.rows.at(0).measurement.us(), 10);
  EXPECT_THAT(tuned.ranking.at(0).text, testing::AllOf(HasSubstr("param rows = 16 in"),
                                                       HasSubstr("size m = 16"), HasSubstr("A[k, m]")));
  // Of 24 points, `require` takes 4, 64 x 32 threads takes 2, and the unused knob halves the rest.
  EXPECT_EQ(quick_calls_, 9);
}

TEST_F(Tune, ReportsWhatIsWrongAndGoesOn) {
  wrong_rows_ = 16;
  uncompilable_rows_ = 8;
  const Tuned tuned = run({shape(16)});
  EXPECT_EQ(tuned.ranking.at(0).knobs.at("rows"), "4");
  std::multiset<std::string> reasons;
  for (const ResultRow& fault : tuned.faults) reasons.insert(fault.measurement.failure);
  EXPECT_THAT(reasons, testing::UnorderedElementsAre("C[0, 0] is wrong", "C[0, 0] is wrong", "ptxas failed",
                                                     "ptxas failed"));
}

TEST_F(Tune, EndsWhenTheWorkerIsLost) {
  uncompilable_rows_ = 4;
  machine_.is_lost = [] { return true; };
  const Tuned tuned = run({shape(16)});
  EXPECT_EQ(tuned.stopped.value().message(), "ptxas failed");
  EXPECT_TRUE(tuned.faults.empty());
}

TEST_F(Tune, ResumesFromTheStoreOnTheSameCardOnly) {
  const ScratchFolder folder;
  Recorder recorder(folder / "store");
  options_.recorder = &recorder;
  run({shape(8)});
  const Tuned again = run({shape(8)});
  EXPECT_EQ(quick_calls_, 9);
  EXPECT_EQ(again.counts.recalled, 9);
  EXPECT_EQ(again.evidence, Evidence::Confirmed);
  machine_.card.name = "another card";
  EXPECT_EQ(run({shape(8)}).counts.recalled, 0);
}

TEST_F(Tune, KeepsToOneMethodAndResumesOnlyFromThat) {
  const ScratchFolder folder;
  Recorder recorder(folder / "store");
  options_.recorder = &recorder;
  run({shape(8)});
  options_.method = gpu::Method::BackToBack;
  machine_.bench = [bench = machine_.bench](const Request& request, const BenchOptions& how,
                                            const Control& control) {
    EXPECT_EQ(how.method, gpu::Method::BackToBack);
    return bench(request, how, control);
  };
  EXPECT_EQ(run({shape(8)}).counts.recalled, 0);
  EXPECT_EQ(run({shape(8)}).counts.recalled, 9);
  options_.method = gpu::Method::Sustained;
  EXPECT_THAT(tune(machine_, {}, {shape(8)}, options_).error().message(),
              HasSubstr("cannot time by the method sustained"));
}

TEST_F(Tune, OneDynamicKernelServesShapesByTheirCounts) {
  options_.dynamic[Axis::M] = true;
  EXPECT_EQ(run({shape(1, 9), shape(16, 1)}).ranking.at(0).knobs.at("rows"), "1");
  const Tuned tuned = run({shape(1, 1), shape(16, 9)});
  EXPECT_EQ(tuned.ranking.at(0).knobs.at("rows"), "16");
  EXPECT_THAT(tuned.ranking[0].text, HasSubstr("size m = 16 dynamic tuned 1, 16\n"));
  EXPECT_EQ(tuned.heaviest, 1);
  EXPECT_EQ(tuned.rows.at(0).measurement.us(), 25);

  explore::Shape other = shape(1);
  other.overrides.sizes[Axis::N] = 5;
  EXPECT_THAT(group_shapes({shape(1), other, shape(2)}, options_.dynamic),
              ElementsAre(ElementsAre(0, 2), ElementsAre(1)));
}

TEST_F(Tune, StepsSeeOneValueOfADynamicSize) {
  options_.dynamic[Axis::M] = true;
  const Tuned tuned =
      tune(machine_, {{"a.tw", kSchedule + "auto_unroll(size(m))\n"}}, {shape(1, 3), shape(16)}, options_)
          .value();
  EXPECT_THAT(tuned.ranking.at(0).text, HasSubstr("auto_unroll(16)"));
}

TEST_F(Tune, StepsSeeTheAlignmentThatAllDynamicRowsShare) {
  options_.dynamic[Axis::K] = true;
  std::vector shapes{shape(1), shape(1)};
  shapes[0].overrides.sizes[Axis::K] = 100;
  shapes[1].overrides.sizes[Axis::K] = 256;
  const std::string text = kSchedule + "auto_unroll(row_bytes( A ))  # row_bytes(A)\n";
  EXPECT_THAT(tune(machine_, {{"a.tw", text}}, shapes, options_).value().ranking.at(0).text,
              HasSubstr("auto_unroll(16)  # row_bytes(A)"));
}

TEST_F(Tune, HoldsAKnobThatIsSet) {
  explore::Shape problem = shape(16);
  problem.overrides.knobs = {{"rows", "3"}};
  EXPECT_EQ(run({problem}).counts.measured, 2);
  problem.overrides.knobs = {{"rows", "2"}};
  EXPECT_THAT(run({problem}).refusal.at(0).message, HasSubstr("requires rows != 2"));
  problem.overrides.knobs = {{"rose", "2"}};
  EXPECT_THAT(tune(machine_, {{"a.tw", kSchedule}}, {problem}, options_).error().message(),
              HasSubstr("knob 'rose'"));
}

TEST_F(Tune, RivalsMustComputeTheSame) {
  std::string other = kSchedule;
  other.replace(other.find("A @ B"), 5, "relu(A @ B)");
  EXPECT_THAT(tune(machine_, {{"a.tw", kSchedule}, {"b.tw", other}}, {shape(4)}, options_).error().message(),
              HasSubstr("a.tw and b.tw compute different things"));
}

TEST_F(Tune, ARivalsTensorsHaveTheSameAxesAndItsOtherTypeIsAnnounced) {
  const std::string with_bias = language::replace_statement(kSchedule, 8, "compute C = A @ B + bias");
  const std::vector<TuneSource> rivals{{"a.tw", with_bias + "tensor bias[m] f32\n"},
                                       {"b.tw", with_bias + "tensor bias[n] f32\n"}};
  EXPECT_THAT(tune(machine_, rivals, {shape(4)}, options_).error().message(),
              HasSubstr("compute different things"));
  const std::string halves = write_overrides(kSchedule, {.type = DataType::F16}).value();
  EXPECT_THAT(tune(machine_, {{"a.tw", kSchedule}, {"b.tw", halves}}, {shape(4)}, options_).value().warnings,
              ElementsAre("b.tw is searched as f32 nn, to compete with a.tw"));
}

TEST_F(Tune, HoldsAKnobThatChangesWhatIsComputed) {
  const std::string text = language::replace_statement(kSchedule, 8, "compute C = A @ B + unused");
  const Tuned tuned = tune(machine_, {{"a.tw", text}}, {shape(4)}, options_).value();
  for (const RankedSchedule& ranked : tuned.ranking) EXPECT_EQ(ranked.knobs.at("unused"), "0");
  EXPECT_THAT(tuned.warnings, ElementsAre(HasSubstr("holds unused at 0")));
}

TEST_F(Tune, ASizeThatOnlyTheOptionsGiveCanBeDynamic) {
  options_.dynamic[Axis::M] = options_.dynamic[Axis::B] = true;
  explore::Shape batch = shape(4);
  batch.overrides.sizes[Axis::B] = 3;
  const Tuned tuned =
      tune(machine_, {{"a.tw", language::remove_statement(kSchedule, 9)}}, {batch}, options_).value();
  EXPECT_THAT(tuned.ranking.at(0).text,
              testing::AllOf(HasSubstr("size m = 4 dynamic"), HasSubstr("size b = 3 dynamic")));
}

TEST_F(Tune, TheBuiltInsTakeEverySizeThatAProblemAllows) {
  options_.seconds = 0.01;
  const std::string problem = find_problem("linear_residual").value().text +
                              "size m = 256\nsize n = 256\nsize k = 512 dynamic max 9000\n";
  const Tuned tuned =
      tune({}, {}, {{.problem = std::make_shared<ProblemFile>(ProblemFile{"mine.tw", problem})}}, options_)
          .value();
  EXPECT_EQ(tuned.rows.at(0).problem, "mine.tw");
  const std::string& winner = tuned.ranking.at(0).text;
  EXPECT_THAT(winner, HasSubstr("compute C = A @ B + bias + R"));
  Overrides odd;
  odd.sizes[Axis::K] = 77;
  const Schedule schedule = read_schedule(winner, odd).value();
  EXPECT_FALSE(schedule.workload.batched());
  EXPECT_EQ(schedule.workload.sizes[Axis::K].max, 9000);
  EXPECT_TRUE(lower(schedule, default_target()));
}

TEST_F(Tune, EachBuiltInProblemFindsAKernelOrTheTypeThatTheCardLacks) {
  options_.seconds = 0.01;
  explore::Shape problem{"", 1, {{{1, 200, 264, 528}}}};
  for (const EmbeddedFile& file : builtin_problems()) {
    problem.problem = std::make_shared<ProblemFile>(find_problem(stem_of(file.name)).value());
    const std::string winner = tune({}, {}, {problem}, options_).value().ranking.at(0).text;
    EXPECT_THAT(winner, HasSubstr(problem.problem->text.substr(problem.problem->text.find("tensor A"))))
        << file.name;
  }
  options_.arch = "sm_80";
  problem.problem = std::make_shared<ProblemFile>(find_problem("fp8_row").value());
  EXPECT_THAT(tune({}, {}, {problem}, options_).error().message(), HasSubstr("A is e4m3, which needs sm_89"));
}

TEST_F(Tune, AListSavesItsWinnersAndARefusedShapeCostsOnlyItself) {
  const ScratchFolder folder;
  const std::vector<TuneSource> sources{
      {"a.tw", language::replace_statement(kSchedule, 9, "size m = 4 dynamic max 8")}};
  std::vector<Tuned> results;
  const ListOptions list{.folder = folder.path(), .on_result = [&](const ListedSearch&, const Tuned& tuned) {
                           results.push_back(tuned);
                         }};
  ASSERT_TRUE(tune_list(machine_, sources, {shape(16), shape(8), shape(8)}, options_, list));
  ASSERT_EQ(results.size(), 3);
  EXPECT_THAT(results[0].rows.at(0).measurement.failure, HasSubstr("breaks the promise 'max 8'"));
  EXPECT_EQ(results[2].rows.at(0).schedule_path, folder / "8x64x64_f32_nn_2.tw");
  EXPECT_EQ(read_file(results[1].rows.at(0).schedule_path, 1 << 20).value(), results[1].ranking.at(0).text);
  EXPECT_THAT(tune_list(machine_, sources, {shape(16)}, options_, list).error().message(),
              HasSubstr("max 8"));
}

TEST_F(Tune, AnEstimateIsNeverAResult) {
  machine_ = TuneMachine();
  const Tuned tuned = run({shape(16)});
  EXPECT_EQ(tuned.evidence, Evidence::Estimate);
  EXPECT_EQ(tuned.ranking.size(), 9);
  EXPECT_GT(tuned.ranking[0].us, 1);
  EXPECT_FALSE(tuned.rows.at(0).measurement.ok);
  EXPECT_EQ(tuned.rows[0].measurement.us(), 0);
}

ResultRow timed(std::int64_t count, double us, double cublas_us) {
  ResultRow row{.count = count};
  row.measurement.ok = us > 0;
  row.measurement.times.ours.median = us;
  if (cublas_us > 0) row.measurement.times.cublas = gpu::Baseline{{cublas_us}};
  return row;
}

TEST(ModelReport, WeighsByCountAndComparesLikeWithLike) {
  std::vector rows{timed(1, 100, 50), timed(5, 0, 0), timed(30, 10, 80)};
  const ModelReport report = weigh(rows);
  EXPECT_THAT(report.heaviest_first, ElementsAre(2, 0, 1));
  EXPECT_EQ(report.total_us, 400);
  EXPECT_EQ(report.cublas_total_us, 2450);
  EXPECT_EQ(report.left_out, 1);
  EXPECT_DOUBLE_EQ(report.geometric_mean, 2);
  EXPECT_EQ(report.worst, 0.5);
  rows.push_back(timed(1, 7, 0));
  EXPECT_EQ(weigh(rows).speedup(), 0);
}

TEST(ModelReport, ItsCsvIsAShapeList) {
  Results results{.rows = {timed(3, 2, 4)}};
  results.rows[0].name = "=cmd, x";
  results.rows[0].measurement.sizes = {{1, 2, 3, 4}};
  const std::string csv = write_results_csv(results);
  EXPECT_THAT(csv, HasSubstr("\n\"'=cmd, x\",1,2,3,4,,,3,1,2.0000,"));
  EXPECT_EQ(explore::parse_shape_list(csv)->rows.at(0).name, "=cmd, x");
}

}  // namespace
}  // namespace tilewright::jobs
