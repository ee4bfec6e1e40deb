#include "jobs/results.h"

#include <gmock/gmock.h>

namespace tilewright::jobs {
namespace {

using testing::HasSubstr;

Results example() {
  const gpu::Inventory inventory{"host",
                                 4,
                                 {{0, "NVIDIA H100", 9, 0, "sm_90a", 132}},
                                 {{"cuBLAS", true, "13.1.0", "/secret/path"}, {"NVML"}}};
  Results results = begin_results(inventory, 0, gpu::Method::Sustained);
  Measurement measured{{{2, 1000, 500, 100}}, "f16", "nt", {{"stages", "4"}}, "NVIDIA H100", true};
  measured.times = {
      gpu::summarise({19, 20, 24}),
      gpu::Baseline{gpu::summarise({25}), "cublasGemmEx", "No epilogue.", "padded copies", {{"plain", 90}}},
      "",
      20,
      1980,
      "power cap"};
  measured.warnings = {{{}, "it spills", Severity::Warning}};
  results.rows.push_back({"a.tw", "size m = \"1\"\n", "qkv", 32, "out/qkv.tw", std::nullopt, measured});
  results.rows.push_back(
      {"a.tw", "size m = \"1\"\n", "", 1, "", FailureKind::Refused, {.failure = "too many threads"}});
  return results;
}

std::string refusal_with(std::string_view from, std::string_view to) {
  std::string text = write_results(example());
  const Result<Results> results = read_results(text.replace(text.find(from), from.size(), to));
  return results ? "accepted" : results.error().message();
}

TEST(ResultsFile, HasTheKeysOfTheContract) {
  const std::string text = write_results(example());
  for (const char* part :
       {R"("device": "NVIDIA H100")", R"("b": 2)", R"("m": 1000)", R"("n": 500)", R"("k": 100)",
        R"("dtype": "f16")", R"("layout": "nt")", R"("ok": true)", R"("us": 20.0)", R"("tflops": 10.0)",
        R"("cublas_us": 25.0)", R"("speedup": 1.25)", R"("schedule": "out/qkv.tw")", R"("us": null)",
        R"("cublas_kind": "padded copies")", R"("cublas_plain_us": 90.0)", R"("cuBLAS": "13.1.0")"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_EQ(text.find("/secret/path"), std::string::npos);
  EXPECT_EQ(text.find("size m"), text.rfind("size m")) << "a schedule is stored once";
}

TEST(ResultsFile, ReadsBackAllThatItWrites) {
  const std::string text = write_results(example());
  const Results results = read_results(text).value();
  EXPECT_EQ(write_results(results), text);
  EXPECT_DOUBLE_EQ(results.rows.at(0).measurement.times.ours.p80, 22.4);
  EXPECT_EQ(results.rows.at(1).not_run, FailureKind::Refused);
  EXPECT_TRUE(read_results("\xef\xbb\xbf" + text));
}

TEST(ResultsFile, SaysWhyItCannotBeRead) {
  EXPECT_THAT(refusal_with(R"("version": 2)", R"("version": 3)"), HasSubstr("has version 3"));
  EXPECT_THAT(refusal_with("tilewright-results", "other"), HasSubstr("not a results file"));
  EXPECT_THAT(refusal_with(R"("m": 1000)", R"("m": -1)"), HasSubstr("'m' is not a whole number"));
  EXPECT_THAT(refusal_with(R"("source": 0)", R"("source": 5)"), HasSubstr("out of range"));
  EXPECT_THAT(refusal_with(R"("us": 20.0)", R"("us": "fast")"), HasSubstr("must be number"));
  EXPECT_THAT(read_results(std::string(100000, '[')).error().message(), HasSubstr("nested too deeply"));
  const std::string text = write_results(example());
  for (std::size_t length = 0; length + 2 < text.size(); length += 37) {
    EXPECT_THAT(read_results(text.substr(0, length)).error().message(), HasSubstr("damaged"));
  }
}

}  // namespace
}  // namespace tilewright::jobs
