#include "jobs/cover.h"

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <mutex>
#include <set>

#include "jobs/cover_map.h"
#include "jobs/export.h"
#include "lower/lower.h"
#include "simulate/simulate.h"
#include "support/file.h"
#include "testing/scratch_folder.h"

namespace tilewright::jobs {
namespace {

using language::Range;
using testing::ElementsAre;
using testing::HasSubstr;

/// With its 33 columns of tiles, four rows of them fill the 132 SMs once.
const std::string kTiled = R"(param rows = 4 in 1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128
tensor A[m, k] f32
tensor B[k, n] f32
tensor C[m, n] f32
compute C = A @ B
size m = 64
size n = 264
size k = 8
require rows < 2 * m
let height = min(rows, 4 * m)
mo, no, mi, ni = tile(m, n, height, 8)
bind(mo, blockIdx.x)
bind(no, blockIdx.y)
bind(mi, threadIdx.y)
bind(ni, threadIdx.x)
)";

std::string replacing(std::string text, std::string_view old, std::string_view fresh) {
  return text.replace(text.find(old), old.size(), fresh);
}

double made_up_us(std::int64_t rows, std::int64_t m) {
  const std::int64_t waves = (m + (4 * rows) - 1) / (4 * rows);
  return static_cast<double>(10 + (waves * (rows + 3)));
}

/// A library that has every tile.
double library_us(std::int64_t m) {
  double best = HUGE_VAL;
  for (const int rows : {1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128})
    best = std::min(best, made_up_us(rows, m));
  return best;
}

class Covering : public testing::Test {
 protected:
  Covering() {
    machine_.card.name = "made-up card";
    machine_.threads = 2;
    machine_.bench = [this](const Request& request, const BenchOptions& how,
                            const Control&) -> Result<Measurement> {
      const Result<Schedule> schedule = read_schedule(request.text, request.overrides);
      if (!schedule) return tl::unexpected(schedule.error());
      const std::int64_t rows = std::stoi(schedule->knobs.at(0).value);
      const std::int64_t m = schedule->workload.sizes[Axis::M].value;
      Measurement measured{schedule->workload.sample_sizes(),
                           "f32",
                           "nn",
                           {{"rows", std::to_string(rows)}},
                           machine_.card.name,
                           how.quick || rows != wrong_when_confirmed_};
      if (!measured.ok) measured.failure = "C[0, 0] is wrong";
      measured.times = {gpu::summarise({made_up_us(rows, m)}),
                        gpu::Baseline{gpu::summarise({library_us(m)})}};
      const std::scoped_lock lock(mutex_);
      if (!how.quick) confirmed_.emplace(rows, m);
      if (++calls_ == stop_after_) stop_.request_stop();
      return measured;
    };
  }

  Result<Cover> run(Range range, const std::string& text = kTiled) {
    return cover(machine_, {{"a.tw", text}}, {},
                 {{Axis::M, range}, {.seconds = 1000, .stop = stop_.get_token()}});
  }

  /// The `rows` of the one kernel that serves it.
  static std::int64_t rows_at(const Cover& found, std::int64_t m) {
    std::vector<std::int64_t> rows;
    for (const CoverKernel& kernel : found.kernels) {
      const ServedRanges served = served_ranges(kernel.text).value();
      for (const Range& range : served.ranges) {
        if (range.holds(m)) rows.push_back(std::stoi(kernel.knobs.at("rows")));
      }
    }
    EXPECT_EQ(rows.size(), 1) << "m = " << m;
    return rows.at(0);
  }

  TuneMachine machine_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::set<std::pair<std::int64_t, std::int64_t>> confirmed_;
  int calls_ = 0;
  int stop_after_ = 0;
  std::int64_t wrong_when_confirmed_ = 0;
};

TEST_F(Covering, EightKernelsStayNearTheBestOfFifteenAtEverySize) {
  const Cover found = run({1, 512}).value();
  EXPECT_EQ(found.evidence, Evidence::Confirmed);
  EXPECT_LE(found.kernels.size(), 8);
  EXPECT_TRUE(found.gaps.empty());
  for (std::int64_t m = 1; m <= 512; m += m < 130 ? 1 : 8)
    EXPECT_LE(made_up_us(rows_at(found, m), m), 1.2 * library_us(m)) << "m = " << m;
  for (const CoverKernel& kernel : found.kernels) {
    for (const auto& [first, last] : kernel.ranges) {
      EXPECT_TRUE(confirmed_.contains({std::stoi(kernel.knobs.at("rows")), first})) << first;
      EXPECT_TRUE(confirmed_.contains({std::stoi(kernel.knobs.at("rows")), last})) << last;
    }
  }
  EXPECT_TRUE(
      std::ranges::any_of(found.kernels, [](const CoverKernel& kernel) { return kernel.ranges.size() > 1; }));
  EXPECT_THAT(found.points.back().row.text, testing::Not(HasSubstr(" max ")));

  Results results;
  for (const CoverPoint& point : found.points) results.rows.push_back(point.row);
  const Cover reopened = covers_in(read_results(write_results(results)).value()).at(0);
  EXPECT_EQ(reopened.wanted.range, (Range{1, 512}));
  EXPECT_TRUE(
      std::ranges::equal(reopened.kernels, found.kernels, {}, &CoverKernel::ranges, &CoverKernel::ranges));
}

TEST_F(Covering, AKernelThatFailsAtAnEdgeIsReplaced) {
  wrong_when_confirmed_ = rows_at(run({1, 32}).value(), 32);
  const Cover found = run({1, 32}).value();
  EXPECT_EQ(found.evidence, Evidence::Confirmed);
  for (std::int64_t m = 1; m <= 32; ++m) EXPECT_NE(rows_at(found, m), wrong_when_confirmed_);
  EXPECT_EQ(found.faults.at(0).measurement.failure, "C[0, 0] is wrong");
}

TEST_F(Covering, AStoppedSearchGivesTheBestSoFar) {
  stop_after_ = 8;
  const Cover found = run({1, 512}).value();
  EXPECT_EQ(found.stopped.value().kind, FailureKind::Cancelled);
  EXPECT_EQ(found.evidence, Evidence::Quick);
  EXPECT_TRUE(found.gaps.empty());
  EXPECT_TRUE(confirmed_.empty());
}

TEST_F(Covering, KeepsToThePromisesOfTheProblem) {
  const std::string text = replacing(kTiled, "m = 64", "m = 64 dynamic multiple 16 max 128");
  const Cover found = run({1, 64}, text).value();
  EXPECT_EQ(found.points.front().row.measurement.sizes[Axis::M], 16);
  for (const auto& [rows, m] : confirmed_) EXPECT_EQ(m % 16, 0);
  EXPECT_THAT(run({1, 256}, text).error().message(), HasSubstr("breaks the promise 'max 128'"));
}

TEST_F(Covering, SaysWhyNoKernelServes) {
  const Cover found = run({1, 64}, kTiled + "require m <= 16\n").value();
  EXPECT_THAT(found.gaps, ElementsAre(Range{17, 64}));
  EXPECT_THAT(found.why_gaps, HasSubstr("no setting of the knobs can run this problem"));
}

TEST_F(Covering, WithoutAGpuItIsAnEstimateAndReplacesAnEarlierCover) {
  machine_ = TuneMachine();
  Cover found = run({1, 16}).value();
  EXPECT_EQ(found.evidence, Evidence::Estimate);
  EXPECT_EQ(found.points.at(0).row.measurement.us(), 0);
  const ScratchFolder folder;
  const std::string stale = folder.path() + "/m1-16x264x8_f32_nn_8.tw";
  ASSERT_TRUE(save_file(stale, "old"));
  ASSERT_TRUE(save_cover(found, folder.path()));
  EXPECT_FALSE(std::filesystem::exists(stale));
  EXPECT_THAT(read_file(folder.path() + "/m1-16x264x8_f32_nn_1.tw", 9999).value(),
              HasSubstr("were not measured"));
}

TEST(CoverRange, RefusesWhatIsNoRange) {
  EXPECT_EQ(parse_cover_range(" m = 1 .. 4_096").value().range, (Range{1, 4096}));
  EXPECT_THAT(parse_cover_range("1..8").error().message(), HasSubstr("give one of b, m, n and k"));
  EXPECT_THAT(parse_cover_range("m=8").error().message(), HasSubstr("give one range"));
  EXPECT_THAT(parse_cover_range("m=8..1").error().message(), HasSubstr("write 1..8"));
  EXPECT_THAT(parse_cover_range("m=1..9999999999").error().message(), HasSubstr("at most"));
}

TEST(CoverMap, CellsHoldEveryAllowedSizeOnceAndStayFew) {
  for (const auto& [range, multiple] :
       {std::pair<Range, std::int64_t>{{0, 5000}, 1}, {{100, 999}, 24}, {{1, kDefaultMaxSize}, 1}}) {
    const CoverMap map(range, multiple);
    std::int64_t next = (std::max<std::int64_t>(range.first, 1) + multiple - 1) / multiple * multiple;
    for (const Range& cell : map.cells()) {
      ASSERT_EQ(cell.first, next);
      ASSERT_GE(cell.last, cell.first);
      next = cell.last + multiple;
    }
    EXPECT_GT(next, range.last);
    EXPECT_LT(map.cells().size(), 6000);
  }
}

TEST(CoverMap, AKernelThatWasTimedBeatsTheManyThatAreOnlyExtrapolated) {
  CoverMap map({1, 2048}, 1);
  const auto add = [&](std::int64_t rows_a_wave, std::int64_t size, double us) {
    std::vector<SmLoad> loads;
    for (const Range& cell : map.cells()) {
      const double waves = std::ceil(static_cast<double>(cell.last) / static_cast<double>(rows_a_wave));
      loads.push_back({waves, waves});
    }
    const std::size_t kernel = map.add_kernel(loads);
    map.add_time(kernel, size, us);
    return kernel;
  };
  const std::size_t tiny = add(16, 16, 18.5);
  const std::size_t small = add(64, 64, 19.5);
  // By their staircases alone, these would take 10 us for one wave.
  for (int i = 0; i < 20; ++i) add(128, 2048, 140 + i);
  const std::vector<Stretch> stretches = map.choose(3, true);
  EXPECT_EQ(stretches.at(0).kernel, tiny);
  EXPECT_EQ(stretches.at(1).kernel, small);
  EXPECT_EQ(stretches.at(1).range, (Range{17, 64}));
  EXPECT_FALSE(map.was_misjudged());
  map.add_time(small, 17, 30);
  EXPECT_TRUE(map.was_misjudged());
}

TEST(LastResort, UsesTensorCoresForEveryTypeThatHasThemAtAnySize) {
  for (const DataType type :
       {DataType::F16, DataType::BF16, DataType::TF32, DataType::E4M3, DataType::I8, DataType::F32}) {
    for (const std::string layout : {"nt", "tn"}) {
      SCOPED_TRACE(std::string(name_of(type)) + " " + layout);
      const Schedule own = read_schedule(kTiled, {.type = type, .layout = layout}).value();
      const std::vector<ScheduledProgram> all =
          with_last_resort({{kTiled, lower(own, default_target()).value().program}}).value();
      for (const Sizes& sizes : {Sizes{{1, 17, 9, 67}}, Sizes{{1, 16, 32, 80}}}) {
        const ir::Program& program = all.at(Router(all).choose(sizes).at(0)).program;
        EXPECT_EQ(program.atom != nullptr, type != DataType::F32);
        const check::CheckReport report =
            simulate::check(program, ir::sample_arguments(program.workload, sizes)).value();
        EXPECT_TRUE(report.ok());
        if (sizes[Axis::K] % 2 == 0) continue;
        for (const ir::TensorArgument& tensor : program.plan.tensors)
          EXPECT_LE(tensor.alignment, bytes_of(tensor.buffer->element));
        EXPECT_EQ(program.plan.requirements.size(), type == DataType::I8 ? 1 : 0);  // That the sums fit.
      }
    }
  }
}

}  // namespace
}  // namespace tilewright::jobs
