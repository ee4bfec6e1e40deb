// What users stored in each version of a format opens whole. The files in v1/ are never rewritten: a new
// version gets a new folder. Their times are made up.

#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "explore/store.h"
#include "export/export.h"
#include "export/router.h"
#include "generator/simulation.h"
#include "jobs/report.h"
#include "jobs/results.h"
#include "runner/settings.h"
#include "support/file.h"
#include "testing/scratch_folder.h"
#include "trace/chrome.h"

namespace tilewright {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::string version_1(const std::string& name) {
  return read_file("tests/stored/v1/" + name, kLargestExport).value();
}

/// The paths of the values in `stored` that `written` lacks or has changed. It may have more, a later
/// version, and other words for the method.
std::vector<std::string> lost_values(const std::string& stored, const std::string& written) {
  const nlohmann::json before = nlohmann::json::parse(stored).flatten();
  const nlohmann::json after = nlohmann::json::parse(written).flatten();
  std::vector<std::string> lost;
  for (const auto& item : before.items()) {
    if (item.key() == "/version" || item.key() == "/method_description") continue;
    const auto found = after.find(item.key());
    if (found == after.end() || *found != item.value()) lost.push_back(item.key());
  }
  return lost;
}

TEST(Version1, AScheduleGivesARightKernel) {
  EXPECT_EQ(generator::simulation_failure(version_1("schedule.tw")), "");
}

TEST(Version1, AnExportGivesItsScheduleBack) {
  EXPECT_THAT(schedules_in(version_1("export.cu")).value(), ElementsAre(version_1("schedule.tw")));
  EXPECT_THAT(exported_targets(version_1("export.cu")), ElementsAre(find_target("sm_90a")));
}

TEST(Version1, AResultsFileKeepsEveryValue) {
  const std::string stored = version_1("results.json");
  const jobs::Results results = jobs::read_results(stored).value();
  ASSERT_EQ(results.rows.size(), 3);
  EXPECT_EQ(results.rows[0].text, version_1("schedule.tw"));
  EXPECT_THAT(lost_values(stored, jobs::write_results(results)), IsEmpty());
}

TEST(Version1, ColdResultsAreBackToBackOnesAgainstPlainCublas) {
  nlohmann::json stored = nlohmann::json::parse(version_1("results.json"));
  stored["method"] = "cold";
  const jobs::Results results = jobs::read_results(stored.dump()).value();
  EXPECT_EQ(results.method, gpu::Method::BackToBack);
  EXPECT_EQ(results.rows[0].measurement.times.cublas.value().kind, "plain");
}

TEST(Version1, AStoreKeepsEveryValueAndTakesMore) {
  const ScratchFolder folder;
  std::filesystem::copy_file("tests/stored/v1/results.sqlite", folder / "results.sqlite");
  const auto store = explore::Store::open(folder / "results.sqlite").value();
  std::string listed = R"({"format": "tilewright-store", "results": [)";
  ASSERT_TRUE(store->list(explore::Listing::Json, true, [&](std::string_view piece) {
    listed += piece;
    return Result<void>();
  }));
  EXPECT_THAT(lost_values(version_1("store.json"), listed + "]}"), IsEmpty());

  const explore::StoredResult first{
      .schedule = version_1("schedule.tw"),
      .libraries = "cuBLAS 13.1.0, NVRTC 13.0",
      .method = "cold",
      .measurement = {
          .sizes = {{1, 100, 72, 96}}, .dtype = "f16", .layout = "nt", .device = "Imaginary GPU"}};
  ASSERT_TRUE(store->add(store->find_like(first).value().at(0)));
  EXPECT_EQ(store->find_like(first).value().size(), 2);
  EXPECT_EQ(store->find_like(first).value()[0].measurement.times.cublas.value().kind, "plain");

  explore::StoredResult by_default = first;
  by_default.method = gpu::stored_name({});
  EXPECT_THAT(store->find_like(by_default).value(), IsEmpty());
}

TEST(Version1, RunnersKeepTheirCommands) {
  EXPECT_THAT(load_runners("tests/stored/v1/runners.json").value(),
              ElementsAre(RunnerSpec{}, RunnerSpec{"box", {"ssh", "gpu.example"}, ""},
                          RunnerSpec{"cluster",
                                     {"srun", "--gres=gpu:1", "--job-name", "my search"},
                                     "/opt/tilewright/bin/tilewright-cli"}));
}

// This one was measured, on an H100.
TEST(Version1, ATraceKeepsEveryValue) {
  const std::string text = read_file("tests/stored/trace_v1/trace.json", trace::kLargestFile).value();
  const trace::Trace trace = trace::from_chrome_json(text).value();
  EXPECT_THAT(lost_values(text, trace::to_chrome_json(trace)), IsEmpty());
  EXPECT_EQ(trace.provenance.device, "NVIDIA H100 80GB HBM3");
  EXPECT_EQ(trace.bars.size(), 64);
  EXPECT_TRUE(read_schedule(trace.provenance.schedule));
}

TEST(Version1, AReportGivesItsResultsBack) {
  const jobs::Report report =
      jobs::read_report(read_file("tests/stored/report_v1/report.html", kLargestExport).value()).value();
  EXPECT_EQ(report.title, "A stored <report>");
  EXPECT_THAT(lost_values(read_file("tests/stored/v2/results.json", kLargestExport).value(),
                          jobs::write_results(report.runs.at(0))),
              testing::IsSubsetOf({"/results/0/tflops", "/results/0/speedup"}));
}

TEST(Version2, AScheduleKeepsTheRangesThatItServes) {
  const std::string text = read_file("tests/stored/v2/served.tw", kLargestExport).value();
  EXPECT_EQ(language::ranges_text(served_ranges(text).value().ranges), "1..16, 24, 33..48");
  EXPECT_EQ(generator::simulation_failure(text), "");
}

// This one was measured, on an H100.
TEST(Version2, AResultsFileKeepsItsMethodAndBaseline) {
  const std::string stored = read_file("tests/stored/v2/results.json", kLargestExport).value();
  const jobs::Results results = jobs::read_results(stored).value();
  EXPECT_EQ(results.method, gpu::Method::AfterKernel);
  const gpu::Baseline cublas = results.rows.at(0).measurement.times.cublas.value();
  EXPECT_EQ(cublas.kind, "prepared constants, element-wise kernel");
  EXPECT_NEAR(cublas.plain_us(), 177.81, 0.01);
  // The rate and the ratio are computed again, from rounded times.
  EXPECT_THAT(lost_values(stored, jobs::write_results(results)),
              testing::IsSubsetOf({"/results/0/tflops", "/results/0/speedup"}));
}

TEST(Version2, AStoreKeepsItsMethodsAndBaselines) {
  const ScratchFolder folder;
  std::filesystem::copy_file("tests/stored/v2/results.sqlite", folder / "results.sqlite");
  const explore::StoredResult pattern{
      .schedule = version_1("schedule.tw"),
      .libraries = "cuBLAS 13.1.0, NVRTC 13.0",
      .method = "after-kernel",
      .measurement = {
          .sizes = {{1, 100, 72, 96}}, .dtype = "f16", .layout = "nt", .device = "Imaginary GPU"}};
  const auto store = explore::Store::open(folder / "results.sqlite").value();
  const gpu::Baseline cublas = store->find_like(pattern).value().at(0).measurement.times.cublas.value();
  EXPECT_EQ(cublas.kind, "padded copies");
  EXPECT_EQ(cublas.plain_us(), 99.5);
  const explore::StoredRun run = store->find_runs({}).value().at(0);
  EXPECT_EQ(run.name, "Results of " + run.date.substr(0, 10));
  EXPECT_EQ(store->results_of(run.id, 1).value().at(0).measurement.device, "Imaginary GPU");
}

TEST(Version3, AStoreKeepsItsRuns) {
  const ScratchFolder folder;
  std::filesystem::copy_file("tests/stored/v3/results.sqlite", folder / "results.sqlite");
  const auto store = explore::Store::open(folder / "results.sqlite").value();
  const std::vector<explore::StoredRun> runs = store->find_runs({.words = {"sweep"}}).value();
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0].name, "Sweep of hopper_persistent v2 over m");
  EXPECT_NEAR(store->results_of(runs[0].id, 9).value().at(1).measurement.speedup(), 0.88, 1e-9);
}

TEST(Version2, AScheduleKeepsItsSecondProductAndFurtherResult) {
  const std::string text = read_file("tests/stored/v2/gated.tw", kLargestExport).value();
  EXPECT_EQ(computes_text(read_schedule(text).value().workload),
            "compute C = silu(A @ B) * (A @ U)\ncompute G = A @ B\n");
  EXPECT_EQ(generator::simulation_failure(text), "");
}

TEST(Version2, AScheduleKeepsItsBlocksAndOperandFormulas) {
  const std::string text = read_file("tests/stored/v2/quantised.tw", kLargestExport).value();
  const Workload workload = read_schedule(text).value().workload;
  EXPECT_EQ(workload.tensors.back().blocks, (Sizes{{1, 1, 2, 32}}));
  EXPECT_EQ(formula_text(workload, workload.formula), "A @ ((B - zero) * scale)");
  EXPECT_EQ(generator::simulation_failure(text), "");
}

TEST(Version2, AScheduleKeepsItsArchitectureAndPromises) {
  const std::string text = read_file("tests/stored/v2/schedule.tw", kLargestExport).value();
  const Schedule schedule = read_schedule(text).value();
  EXPECT_EQ(schedule.target->name, "sm_89");
  EXPECT_TRUE(schedule.workload.tensors[kTensorB].constant);
  EXPECT_THAT(schedule.workload.tensors.back().axes, IsEmpty());
  EXPECT_EQ(generator::simulation_failure(text), "");
}

}  // namespace
}  // namespace tilewright
