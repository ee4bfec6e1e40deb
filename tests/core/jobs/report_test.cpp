#include "jobs/report.h"

#include <gmock/gmock.h>

#include "jobs/curves.h"
#include "jobs/saved.h"
#include "schedule/problem.h"
#include "support/file.h"

namespace tilewright::jobs {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Results recording(const std::string& name) {
  return read_results(read_file("samples/results/" + name + ".json", kLargestResults).value()).value();
}

ResultRow few_rows_of(const std::string& problem, const std::string& dtype) {
  return {.text = find_problem(problem).value().text + "size m = 1\nsize n = 1\nsize k = 1\n",
          .measurement = {{{1, 16, 8192, 4096}}, dtype, "nt"}};
}

TEST(Report, HoldsPlotsTableSchedulesCardAndMethodAndReadsBack) {
  const std::vector<Results> runs{recording("01_naive"), recording("hopper_persistent")};
  const std::string page = write_report({"Two kernels", runs});
  EXPECT_THAT(page, AllOf(HasSubstr("<h1>Two kernels</h1>"), HasSubstr("<polyline"), HasSubstr("<table>"),
                          HasSubstr("tensorize("), HasSubstr("NVIDIA H100"), HasSubstr("after-kernel: "),
                          Not(HasSubstr("http:")), Not(HasSubstr("https:"))));
  const Report read = read_report(page).value();
  EXPECT_EQ(read.title, "Two kernels");
  ASSERT_EQ(read.runs.size(), 2);
  EXPECT_EQ(write_results(read.runs[1]), write_results(runs[1]));
}

TEST(Report, UsersTextStaysText) {
  const std::string markup = "</script><b x=\"'>&amp;<!--";
  Results run = recording("01_naive");
  run.card.name = run.date = run.tilewright_version = run.libraries.at(0).version = markup;
  for (ResultRow& row : run.rows) {
    row.source = "<b x>.tw";
    row.name = row.measurement.dtype = row.measurement.knobs[markup] = markup;
    row.text += "compute " + markup;
    row.measurement.times.cublas->kind = row.measurement.times.cublas->omits = markup;
  }
  run.rows.back().measurement.ok = false;
  run.rows.back().measurement.failure = markup;
  const std::string page = write_report({markup, {run}});
  EXPECT_THAT(page, AllOf(Not(HasSubstr("<b x")), Not(HasSubstr("<!--"))));
  EXPECT_EQ(page.find("</script>"), page.rfind("</script>"));
  EXPECT_EQ(read_report(page).value().runs.at(0).rows.at(0).name, markup);
}

TEST(Report, APageThatIsForeignCutShortOrNewerIsRefused) {
  const auto refusal = [](const std::string& page) { return read_saved_results(page).error().message(); };
  std::string page = write_report({"", {recording("01_naive")}});
  EXPECT_THAT(refusal("<html></html>"), HasSubstr("not a report of Tilewright"));
  EXPECT_THAT(refusal(page.substr(0, page.size() - 99)), HasSubstr("the report is damaged"));
  EXPECT_TRUE(read_saved_results("\xef\xbb\xbf" + page));
  EXPECT_THAT(refusal(page.replace(page.find("\"version\":1"), 11, "\"version\":2")),
              HasSubstr("has version 2"));
}

TEST(SavedResults, AListingOfTheStoreGivesItsMeasurements) {
  const auto runs =
      read_saved_results(read_file("tests/stored/v1/store.json", kLargestResults).value()).value();
  EXPECT_EQ(runs.at(0).card.name, "Imaginary GPU");
  EXPECT_EQ(runs[0].method, gpu::Method::BackToBack);
  EXPECT_EQ(runs[0].libraries.at(1).version, "13.0");
  EXPECT_GT(runs[0].rows.at(0).measurement.speedup(), 0);
  EXPECT_THAT(read_saved_results(std::string(200, ' ') + R"({"version": 1, "format": "tilewright-store"})")
                  .error()
                  .message(),
              HasSubstr("listing of the store is damaged"));
}

TEST(SavedResults, AListingKeepsBothProductsOfAGatedLayer) {
  std::string listing = read_file("tests/stored/v1/store.json", kLargestResults).value();
  listing.insert(listing.find("\"dtype\""), "\"products\": 2, ");
  EXPECT_EQ(read_saved_results(listing).value().at(0).rows.at(0).measurement.products, 2);
}

TEST(LeastBytes, CountNibblesAndScalesAsTheyAreStored) {
  constexpr double kWeights = 8192.0 * 4096;
  constexpr double kResult = 16 * 8192 * 2;
  EXPECT_EQ(least_bytes(few_rows_of("w4a16", "bf16")),
            (kWeights / 2) + (kWeights / 128 * 2) + (16 * 4096 * 2) + kResult);
  EXPECT_EQ(least_bytes(few_rows_of("mxfp4", "bf16")),
            (kWeights / 2) + (kWeights / 32) + (16 * 4096 * 2) + kResult);
  EXPECT_EQ(least_bytes(few_rows_of("fp8_block", "e4m3")),
            kWeights + (64 * 32 * 4) + (16 * 4096) + (16 * 32 * 4) + kResult);
}

}  // namespace
}  // namespace tilewright::jobs
