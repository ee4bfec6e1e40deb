// --card, and the limits on compiling and analysing, through the real program.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/file.h"
#include "support/process.h"
#include "testing/scratch_folder.h"

namespace tilewright {
namespace {

using testing::HasSubstr;

class CardOption : public testing::Test {
 protected:
  Finished run(std::vector<std::string> words) {
    words.insert(words.begin(), {"env", "CUDA_VISIBLE_DEVICES=", "XDG_DATA_HOME=" + folder_.path(),
                                 "XDG_CACHE_HOME=" + folder_.path(), TILEWRIGHT_CLI});
    return run_process(words).value();
  }

  nlohmann::json json_of(std::vector<std::string> words) {
    words.emplace_back("--json");
    const Finished finished = run(words);
    EXPECT_EQ(finished.status, 0) << finished.errors;
    return nlohmann::json::parse(finished.output);
  }

  ScratchFolder folder_;
};

TEST_F(CardOption, GivesTheAnalysisItsFigures) {
  const auto figures = json_of({"analyze", "samples/ampere_mma.tw", "--card", "l40s", "--no-advice"});
  EXPECT_EQ(figures["machine"], "L40S");
  EXPECT_EQ(figures["multiprocessors"], 142);
  EXPECT_NEAR(figures["peak_flops"].get<double>(), 366e12, 1e12);
  EXPECT_EQ(json_of({"cuda", "samples/ampere_mma.tw", "--card", "B300"})["arch"], "sm_103a");
  EXPECT_THAT(run({"cards"}).output, testing::ContainsRegex("H20 +sm_90a +78 +228 +4000"));
}

TEST_F(CardOption, IsRefusedIfUnknownOrAtOddsWithArch) {
  EXPECT_THAT(run({"cuda", "samples/ampere_mma.tw", "--card", "T4"}).errors,
              HasSubstr("no card 'T4'; use one of"));
  EXPECT_THAT(run({"cuda", "samples/ampere_mma.tw", "--card", "L4", "--arch", "sm_80"}).errors,
              HasSubstr("--arch is sm_80, but the L4 is sm_89"));
}

TEST_F(CardOption, ItsSmCountStaysWithAnExportAndAWinner) {
  const std::string split = "samples/builtin/hopper_split_k.tw";
  const auto steps = [&](const std::string& file, const char* card) {
    return json_of({"lower", file, "--card", card})["steps"];
  };
  EXPECT_NE(steps(split, "H20"), steps(split, "H100"));
  json_of({"export", split, "--card", "H20", "-o", folder_ / "gemm.cu"});
  EXPECT_EQ(steps(folder_ / "gemm.cu", "H100"), steps(split, "H20"));

  const auto tuned = json_of({"tune", split, "--card", "H20", "--estimate", "--set",
                              "warpgroups=1,tile_n=64,k_slices=4,k_blocks=1,fill=1,per_sm=2,prefetch=0", "-o",
                              folder_ / "winners"});
  EXPECT_EQ(steps(tuned["results"][0]["schedule"], "H100"), steps(split, "H20"));
}

using Limits = CardOption;

TEST_F(Limits, ASlowCompileIsAnnouncedAndGivenUp) {
  const Finished finished = run({"compile", "tests/slow/compile.tw", "--timeout", "0.5"});
  EXPECT_THAT(finished.errors, HasSubstr("compile.tw:13:1: warning: this kernel will compile slowly"));
  if (finished.status == 3) GTEST_SKIP() << finished.errors;
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.errors, HasSubstr("did not compile within 0.5 s"));
}

TEST_F(Limits, AdviceThatRunsOutOfTimeSaysSoAndKeepsItsFindings) {
  const auto hurried = json_of({"analyze", "samples/dynamic_m.tw", "--seconds", "0.000001"});
  EXPECT_EQ(hurried["advice_complete"], false);
  EXPECT_NE(hurried["advice"].at(0)["finding"], "");
  EXPECT_EQ(hurried["advice"].at(0)["edit"], nullptr);
}

}  // namespace
}  // namespace tilewright
