// What a command leaves behind when its reader, its worker or its home folder is missing.

#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/file.h"
#include "support/process.h"
#include "testing/scratch_folder.h"

namespace tilewright {
namespace {

class CliOutput : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(add_runner("box", "").status, 0); }

  /// Runs a script in the scratch folder, which is also the home; $tw is the program and $sample a schedule.
  Finished shell(const std::string& script) {
    return run_process({"env", "-u", "XDG_DATA_HOME", "-u", "XDG_CACHE_HOME", "-u", "XDG_CONFIG_HOME",
                        "CUDA_VISIBLE_DEVICES=", "HOME=" + folder_.path(),
                        std::string("tw=") + TILEWRIGHT_CLI, std::string("worker=") + TILEWRIGHT_TEST_WORKER,
                        "sample=" + std::filesystem::absolute("samples/dynamic_m.tw").string(), "sh", "-c",
                        "cd && " + script})
        .value();
  }

  Finished add_runner(const std::string& name, const std::string& settings) {
    return shell(R"("$tw" runners add )" + name + " 'env PRETEND_CARDS=H100 " + settings +
                 R"(' --program "$worker")");
  }

  void expect_failure_object(const std::string& script, int status) {
    const Finished finished = shell(script);
    EXPECT_EQ(finished.status, status) << script << finished.errors;
    const nlohmann::json object = nlohmann::json::parse(finished.output);
    EXPECT_EQ(object.at("ok"), false) << script;
    EXPECT_EQ(object.at("status"), status) << script;
    EXPECT_EQ(object.at("error"), object.at("diagnostics").at(0).at("message")) << script;
  }

  nlohmann::json saved(const std::string& name) {
    return nlohmann::json::parse(read_file(folder_ / name, 1 << 24).value());
  }

  ScratchFolder folder_;
};

TEST_F(CliOutput, FilesAreSavedAfterTheReaderHasLeft) {
  // The pipe's only reader closes it before the program starts.
  const std::string unread = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; rm pipe; ";
  EXPECT_EQ(shell(unread + R"("$tw" bench "$sample" --size m=1,2 --runner box -o p.json >&4 2>&4)").status,
            0);
  EXPECT_EQ(saved("p.json")["results"].size(), 2U);
  EXPECT_EQ(shell(unread + R"("$tw" results --json -o r.json >&4)").status, 0);
  EXPECT_EQ(saved("r.json")["results"].size(), 2U);
  EXPECT_EQ(shell(R"("$tw" results >/dev/full)").status, 4);
}

TEST_F(CliOutput, AFileNameNeedNotBeUtf8) {
  const Finished finished = shell(
      "cp \"$sample\" caf\xe9.tw && \"$tw\" bench caf\xe9.tw --runner box -o \xe9.json && "
      "\"$tw\" tune caf\xe9.tw --runner box --seconds 0.2 -o \xe9 && \"$tw\" results -o r.json");
  ASSERT_EQ(finished.status, 0) << finished.errors;
  EXPECT_EQ(saved("\xe9.json")["sources"][0]["name"], "caf\ufffd.tw");
  EXPECT_EQ(saved("\xe9/results.json")["ok"], true);
  EXPECT_EQ(saved("r.json")["results"][0]["source"], "caf\ufffd.tw");
}

TEST_F(CliOutput, EveryFailureHasTheSameKeys) {
  ASSERT_EQ(add_runner("dying", "PRETEND_DEATH=1").status, 0);
  expect_failure_object(R"("$tw" bench "$sample" --runner dying --json)", 4);
  expect_failure_object(R"("$tw" tune "$sample" --runner dying --json)", 4);
  expect_failure_object(R"("$tw" bench "$sample" --runner box -o absent/p.json --json)", 2);
  expect_failure_object(
      R"((cat "$sample"; echo 'require n < 100') > small.tw; "$tw" tune small.tw --size n=64,128 --runner box --seconds 0.2 --json)",
      2);
  // Opening the pipe waits for the program to read its input, by when it is listening for signals.
  expect_failure_object(R"(mkfifo slow.tw; "$tw" cuda slow.tw --json & exec 3>slow.tw; kill $!; wait $!)",
                        130);
}

TEST_F(CliOutput, WithoutAHomeNothingIsWrittenUnderTheWorkingFolder) {
  const std::string homeless = "mkdir -p work; cd work; export HOME=relative; ";
  for (const std::string command : {R"("$tw" results)", R"("$tw" runners add other env)"}) {
    const Finished finished = shell(homeless + command);
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.errors, testing::HasSubstr("no home folder"));
  }
  EXPECT_THAT(shell(homeless + R"("$tw" compile "$sample")").status, testing::AnyOf(0, 3));
  EXPECT_TRUE(std::filesystem::is_empty(folder_ / "work"));
}

TEST_F(CliOutput, ABadSeedGetsAShortMessage) {
  for (const std::string seed : {"-1", "1e30", "18446744073709551616"}) {
    EXPECT_EQ(shell(R"("$tw" check "$sample" --seed=)" + seed).errors,
              "tilewright-cli: error: --seed: it must be a whole number from 0 to 2^64 - 1; see --help\n");
  }
}

}  // namespace
}  // namespace tilewright
