#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/file.h"
#include "support/process.h"
#include "testing/scratch_folder.h"

namespace tilewright {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class CliRunners : public testing::Test {
 protected:
  /// All that the command prints.
  std::string run(int status, std::vector<std::string> words) {
    words.insert(words.begin(),
                 {"env", "XDG_CONFIG_HOME=" + folder_.path(), "XDG_DATA_HOME=" + folder_.path(),
                  "HOME=" + folder_.path(), TILEWRIGHT_CLI});
    const Finished finished = run_process(words).value();
    EXPECT_EQ(finished.status, status) << finished.errors;
    return finished.output + finished.errors;
  }

  void add_mock(const std::string& name, const std::string& settings) {
    run(0, {"runners", "add", name, "env " + settings, "--program", TILEWRIGHT_TEST_WORKER});
  }

  [[nodiscard]] nlohmann::json results_in(const std::string& folder) const {
    return nlohmann::json::parse(read_file(folder_ / (folder + "/results.json"), 1 << 20).value());
  }

  ScratchFolder folder_;
};

TEST_F(CliRunners, AreAddedUsedAndRemoved) {
  run(0, {"runners", "add", "box", "env 'A=b c'"});
  run(0, {"runners", "add", "other", "--", "env", "-u", "A"});
  EXPECT_THAT(run(0, {"runners"}), AllOf(HasSubstr("env 'A=b c'"), HasSubstr("env -u A")));
  EXPECT_THAT(run(0, {"runners", "copy", "box"}), HasSubstr("NVRTC"));
  EXPECT_FALSE(std::filesystem::is_empty(folder_ / ".cache/tilewright"));
  EXPECT_THAT(run(0, {"check", "tests/cases/odd_rows_vector_loads.tw", "--on", "sim", "--runner", "box"}),
              HasSubstr("ok"));
  EXPECT_THAT(run(0, {"runners", "remove", "box"}), Not(HasSubstr("box")));
}

TEST_F(CliRunners, ATraceIsPrintedSavedAndUsedByAdvice) {
  add_mock("mock", "PRETEND_CARDS=H100");
  const std::string schedule = "samples/lessons/03_shared_memory.tw";
  const std::string file = folder_ / "trace.json";
  EXPECT_THAT(run(0, {"trace", schedule, "--size", "m=n=k=64", "--runner", "mock", "-o", file, "--stamps",
                      "16", "--no-advice"}),
              AllOf(HasSubstr("64x64x64 on H100"), HasSubstr("roducts take"),
                    HasSubstr("takes 100.0 us; they change that by +2.0%")));
  const nlohmann::json saved = nlohmann::json::parse(read_file(file, 1 << 20).value());
  EXPECT_EQ(saved["tilewright"]["device"], "H100");
  EXPECT_THAT(saved["tilewright"]["schedule"].get<std::string>(), HasSubstr("size k = 64"));
  EXPECT_THAT(saved["tilewright"]["date"].get<std::string>(), testing::EndsWith("Z"));

  EXPECT_THAT(run(0, {"analyze", schedule, "--size", "m=n=k=64", "--trace", file}), HasSubstr("measured: "));
  EXPECT_THAT(run(2, {"analyze", schedule, "--size", "m=n=k=32", "--trace", file}),
              HasSubstr("is a trace of other steps, knobs, types or sizes (its own are 64x64x64)"));
  EXPECT_THAT(run(2, {"analyze", schedule, "--size", "m=n=k=32", "--trace", schedule}),
              HasSubstr("no trace that Tilewright saved"));
  EXPECT_THAT(run(2, {"trace", schedule, "--detail", "0"}), HasSubstr("--detail"));
}

TEST_F(CliRunners, ACoverIsConfirmedAndThenTimedAsItsLauncherWouldRunIt) {
  add_mock("mock", "PRETEND_CARDS=H100");
  run(0, {"tune", "samples/lessons/09_wgmma_and_tma.tw", "--cover", "m=1..40", "--runner", "mock", "-o",
          folder_ / "out"});
  const nlohmann::json found = results_in("out");
  EXPECT_EQ(found["covers"][0]["confirmed"], true);
  EXPECT_EQ(found["results"].front()["m"], 1);
  EXPECT_EQ(found["results"].back()["m"], 40);

  const std::string served = "tests/stored/v2/served.tw";
  const std::string other = folder_ / "other.tw";
  std::string text = read_file(served, 1 << 20).value();
  ASSERT_TRUE(save_file(other, text.replace(text.find("1..16, 24, 33..48"), 17, "17..23")));
  run(0, {"bench", served, other, "--dispatch", "--size", "m=16,17,65", "--runner", "mock", "-o",
          folder_ / "out/results.json"});
  const nlohmann::json timed = results_in("out");
  std::vector<std::string> names;
  for (const nlohmann::json& row : timed["results"])
    names.push_back(timed["sources"][row["source"].get<int>()]["name"]);
  EXPECT_THAT(names, testing::ElementsAre(served, other, "last resort"));
  EXPECT_THAT(run(2, {"bench", served, "--dispatch", "--size", "m=65", "--runner", "mock"}),
              HasSubstr("no kernel of these schedules takes 65x32x8"));
}

TEST_F(CliRunners, ASearchKeepsKindsOfCardApartOutlivesAWorkerAndResumes) {
  add_mock("dying", "PRETEND_CARDS=H100 PRETEND_DEATH=1");
  add_mock("mixed", "PRETEND_CARDS=H100,A100,H100");
  const std::vector<std::string> tune{"tune",     "samples/ampere_mma.tw", "--set", "m_warps=2,n_warps=2",
                                      "--runner", "dying,mixed",           "-o",    folder_ / "out"};
  run(0, tune);
  for (const auto& [card, us] : {std::pair<std::string, double>("H100", 100), {"A100", 200}}) {
    const nlohmann::json results = results_in("out/" + card);
    EXPECT_EQ(results["device"], card);
    EXPECT_EQ(results["results"][0]["us"], us);
    EXPECT_EQ(results["results"][0]["speedup"], 1.2);
    EXPECT_EQ(results["results"][0]["faults"].size(), 0U);
    EXPECT_THAT(read_file(results["results"][0]["schedule"], 1 << 20).value(), HasSubstr("stages = 3"));
  }
  run(0, tune);
  const nlohmann::json search = results_in("out/H100")["results"][0]["search"];
  EXPECT_EQ(search["measured"], 0);
  EXPECT_GT(search["recalled"], 1);
}

TEST_F(CliRunners, AModelIsReportedByWeightWithItsTotal) {
  add_mock("box", "PRETEND_CARDS=H100");
  ASSERT_TRUE(
      save_file(folder_ / "model.csv", "name,m,n,k,count\nlight,tokens,64,64,1\nheavy,tokens,128,64,9\n"));
  const std::string report = run(0, {"bench", "samples/dynamic_m.tw", "--shapes", folder_ / "model.csv",
                                     "--size", "tokens=16", "--runner", "box"});
  EXPECT_THAT(report,
              AllOf(testing::ContainsRegex("heavy.*\nlight"), HasSubstr("1100.0"), HasSubstr("1200.0")));
}

TEST_F(CliRunners, MistakesAreExplained) {
  EXPECT_THAT(run(2, {"runners", "add", "box"}), HasSubstr("give the runner's prefix"));
  EXPECT_THAT(run(2, {"runners", "add", "local", "env"}), HasSubstr("cannot be changed"));
  EXPECT_THAT(run(2, {"runners", "remove", "box"}), HasSubstr("there is no runner 'box'"));
  run(0, {"runners", "add", "box", "false"});
  EXPECT_THAT(run(4, {"runners", "test", "box"}),
              HasSubstr("runner box did not start: it ended with status 1"));
}

}  // namespace
}  // namespace tilewright
