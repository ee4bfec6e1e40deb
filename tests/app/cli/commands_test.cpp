// Runs the real program, as a script would. It is never shown a GPU, so it does the same on every machine.

#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <regex>

#include "support/file.h"
#include "support/process.h"
#include "testing/scratch_folder.h"

namespace tilewright {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Words = std::vector<std::string>;

const std::string kSample = "samples/dynamic_m.tw";

class Cli : public testing::Test {
 protected:
  Finished run(Words words) {
    words.insert(words.begin(),
                 {"env", "CUDA_VISIBLE_DEVICES=", "XDG_DATA_HOME=" + folder_.path(),
                  "XDG_CACHE_HOME=" + folder_.path(), "XDG_CONFIG_HOME=" + folder_.path(), TILEWRIGHT_CLI});
    return run_process(words).value();
  }

  std::string output_of(const Words& words) {
    const Finished finished = run(words);
    EXPECT_EQ(finished.status, 0) << finished.errors;
    return finished.output;
  }

  json json_of(Words words) {
    words.emplace_back("--json");
    return json::parse(output_of(words));
  }

  std::string refusal_of(const Words& words) {
    const Finished finished = run(words);
    EXPECT_EQ(finished.status, 2);
    return finished.errors;
  }

  std::string saved(const std::string& name, const std::string& text) {
    EXPECT_TRUE(save_file(folder_ / name, text));
    return folder_ / name;
  }

  static std::string text_at(const std::string& path) { return read_file(path, 1 << 24).value(); }

  ScratchFolder folder_;
};

TEST_F(Cli, CountsFromAFileGiveTheGroupsAndTheRows) {
  const Words check{"check", kSample, "--problem", "moe", "--size", "n=64,k=64", "--routing"};
  const auto routed = [&](const std::string& routing) {
    Words words = check;
    words.push_back(routing);
    return words;
  };
  for (const char* counts : {"5\n0\n3\n", "tensor([5, 0, 3], device='cuda:0')", ",0\n0,5\n1,0\n2,3\n",
                             "expert,count\n2,3\n0,5\n"}) {
    const json checked = json_of(routed(saved("counts.txt", counts)));
    EXPECT_EQ(std::tuple(checked["ok"], checked["b"], checked["m"]), std::tuple(true, 3, 8)) << counts;
  }
  for (const char* unclear : {"expert,rows\n0,\"1,200\"\n1,3\n", "5,3\n7,2\n", "[[1, 2], [3, 4]]",
                              "expert,rows\n0,\n1,\n", "5\n#REF!\n", "count,expert\n5,0\n3,1\n"})
    EXPECT_THAT(refusal_of(routed(saved("counts.txt", unclear))), HasSubstr("give one list such as"))
        << unclear;
  EXPECT_THAT(refusal_of(routed("skew=-1")), HasSubstr("it must be a number from 0 to 16"));
  EXPECT_THAT(refusal_of(routed("counts=0,0")), HasSubstr("give the rows of each group"));
  EXPECT_THAT(refusal_of(routed("even")), HasSubstr("write random, skew=1.2"));
  EXPECT_THAT(refusal_of({"check", kSample, "--routing", "skew=1"}),
              HasSubstr("needs a problem with groups"));
}

TEST_F(Cli, CoversEachShapeOfAListAndExportsTheLot) {
  const std::string list = saved("list.csv", "name,m,n,k\nup,tokens,64,32\nup,7,64,32\ndown,tokens,32,64\n");
  const std::string tiled =
      saved("tiled.tw",
            "param rows = 4 in 4, 16\n"
            "tensor A[m, k] f16\ntensor B[n, k] f16\ntensor C[m, n] f16\ncompute C = A @ B\n"
            "mo, no, mi, ni = tile(m, n, rows, 8)\nbind(mo, blockIdx.x)\nbind(no, blockIdx.y)\nbind(mi, "
            "threadIdx.y)\nbind(ni, threadIdx.x)\n");
  const json found =
      json_of({"tune", tiled, "--shapes", list, "--cover", "m=1..40", "--estimate", "-o", folder_ / "out"});
  ASSERT_EQ(found["covers"].size(), 2);
  EXPECT_EQ(found["covers"][0]["confirmed"], false);
  Words words{"export", "-o", folder_ / "gemm.cu"};
  for (const json& cover : found["covers"]) {
    for (const json& kernel : cover["kernels"]) words.push_back(kernel["schedule"]);
  }
  const Finished exported = run(words);
  EXPECT_THAT(exported.errors,
              testing::AllOf(HasSubstr("at n = 64, k = 32: up_m1-40x64x32_f16_nt_1"),
                             HasSubstr("last-resort kernel, on tensor cores, takes:\n  any other n or k"),
                             Not(HasSubstr("warning"))));
  EXPECT_THAT(text_at(folder_ / "gemm.cu"), HasSubstr("1 <= call.m && call.m <= "));
  EXPECT_THAT(refusal_of({"tune", tiled, "--cover", "1..40"}), HasSubstr("as in m=1..4096"));
}

TEST_F(Cli, LowersStepByStep) {
  EXPECT_THAT(output_of({"lower", kSample, "--step", "0"}), Not(HasSubstr("mo")));
  EXPECT_THAT(output_of({"lower", "--step=1", kSample}),
              testing::AllOf(HasSubstr("mo"), Not(HasSubstr("ko"))));
  EXPECT_THAT(output_of({"lower", kSample}), HasSubstr("As"));
  EXPECT_THAT(output_of({"lower", kSample, "--passes"}), HasSubstr("# after: "));
}

TEST_F(Cli, AScheduleThatCannotLaunchStillShowsItsLoops) {
  const Finished finished = run({"lower", "tests/cases/too_many_threads.tw"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.output, HasSubstr("threadIdx.x"));
  EXPECT_THAT(finished.errors,
              testing::ContainsRegex("^tests/cases/too_many_threads.tw:[0-9]+:[0-9]+: error: "));
}

TEST_F(Cli, ChecksOnTheSimulatorWithoutAGpu) {
  const json outcome = json_of({"check", "--size", "m=33,n=20", kSample, "--size", "k=19", "--set",
                                "tile_k=8", "--layout", "tt", "--dtype", "bf16"});
  EXPECT_EQ(outcome["ok"], true);
  EXPECT_EQ(outcome["ran_on"], "sim");
  EXPECT_EQ(outcome["k"], 19);
  EXPECT_LE(outcome["relative_error"], 0.01);
}

TEST_F(Cli, ACheckThatComparesNothingIsNeverOk) {
  const Finished finished = run({"check", "samples/lessons/04_register_tiles.tw", "--size",
                                 "m=128,n=128,k=262144", "--timeout", "0.2", "--json"});
  EXPECT_EQ(finished.status, 2);
  const json outcome = json::parse(finished.output);
  EXPECT_EQ(outcome["ok"], false);
  EXPECT_EQ(outcome["inconclusive"], true);
  EXPECT_EQ(outcome["relative_error"], nullptr);
  EXPECT_THAT(outcome["error"].get<std::string>(), HasSubstr("limit of 0.2 s"));
}

TEST_F(Cli, AnEmptyResultHasNoError) {
  const json outcome = json_of({"check", kSample, "--size", "m=0"});
  EXPECT_EQ(outcome["ok"], true);
  EXPECT_EQ(outcome["relative_error"], nullptr);
}

TEST_F(Cli, CompilesWithoutAGpu) {
  const Finished finished = run({"compile", kSample, "--size", "m=100", "--json"});
  if (finished.status == 3) GTEST_SKIP() << finished.errors;
  const json report = json::parse(finished.output);
  EXPECT_EQ(report["grid"], json({4, 64, 1}));
  EXPECT_EQ(report["block"], json({8, 16, 1}));
  EXPECT_GT(report["registers"], 16);
  EXPECT_GT(report["shared_bytes"], 0);
  EXPECT_EQ(report["spill_bytes"], 0);
}

TEST_F(Cli, AnalyzesAccesses) {
  const json accesses = json_of({"analyze", kSample, "--no-advice"})["accesses"];
  ASSERT_FALSE(accesses.empty());
  for (const json& access : accesses)
    EXPECT_GE(access.at(access.at("scope") == "shared" ? "bank_ways" : "sectors"), 1);
}

TEST_F(Cli, SaysWhenAGpuIsMissing) {
  for (const Words& words : {Words{"bench", kSample},
                             {"profile", kSample},
                             {"trace", kSample},
                             {"check", kSample, "--on", "gpu"}}) {
    const Finished finished = run(words);
    EXPECT_EQ(finished.status, 3);
    EXPECT_THAT(finished.errors, HasSubstr(json_of({"devices"})["why_no_gpu"].get<std::string>()));
  }
}

TEST_F(Cli, EveryCommandPointsAtABadLine) {
  const std::string path = saved("bad.tw", text_at(kSample) + "  unrol(ki)\n");
  for (Words words : {Words{"lower"},
                      {"cuda"},
                      {"compile"},
                      {"check"},
                      {"analyze"},
                      {"bench"},
                      {"profile"},
                      {"trace"},
                      {"tune"},
                      {"export", "-o", folder_ / "out.cu"}}) {
    words.push_back(path);
    EXPECT_THAT(refusal_of(words), HasSubstr(path + ":40:3: error: ")) << words[0];
    words.emplace_back("--json");
    EXPECT_EQ(json::parse(run(words).output)["diagnostics"][0]["line"], 40) << words[0];
  }
}

TEST_F(Cli, RefusesBadOptionsWithTheReason) {
  EXPECT_THAT(refusal_of({"cuda", "absent.tw"}), HasSubstr("No such file"));
  EXPECT_THAT(refusal_of({"cuda", kSample, "--size", "m=1..8"}), HasSubstr("one value for each size"));
  EXPECT_THAT(refusal_of({"cuda", kSample, "--size", "q=1"}), HasSubstr("no 'q' to set"));
  EXPECT_THAT(refusal_of({"cuda", kSample, "--set", "tile_k"}), HasSubstr("tile_m=64"));
  EXPECT_THAT(refusal_of({"cuda", kSample, "--set", "tile_kk=8"}), HasSubstr("did you mean 'tile_k'"));
  EXPECT_THAT(refusal_of({"cuda", kSample, "--dtype", "f64"}), HasSubstr("the types are f32, tf32, "));
  EXPECT_THAT(refusal_of({"cuda", kSample, "--arch", "sm_70"}), HasSubstr("sm_90a"));
  EXPECT_THAT(refusal_of({"check", kSample, "--runner", "nowhere"}), HasSubstr("nowhere"));
  EXPECT_THAT(refusal_of({"tune", "--seconds", "0"}), HasSubstr("above 0"));
  EXPECT_THAT(refusal_of({"tune", "--cover", "m=1..64", "--size", "n=256"}), HasSubstr("k has no size"));
  EXPECT_THAT(refusal_of({"cuda", "samples"}), HasSubstr("give samples/*.tw"));
  EXPECT_THAT(refusal_of({"export", kSample}), HasSubstr("--output is required"));
  EXPECT_EQ(json::parse(run({"cuda", "--json", "--wrong"}).output)["ok"], false);
}

TEST_F(Cli, AnExportedFileStandsForItsSchedule) {
  const std::string path = folder_ / "my-kernel.cu";
  output_of({"export", kSample, "--set", "tile_k=8", "--size", "n=100", "--header", "-o", path});
  EXPECT_EQ(output_of({"cuda", path}), output_of({"cuda", kSample, "--set", "tile_k=8", "--size", "n=100"}));
  EXPECT_THAT(text_at(folder_ / "my-kernel.h"), HasSubstr("cudaError_t my_kernel("));
  EXPECT_THAT(refusal_of({"cuda", saved("other.cu", "int x;\n")}), HasSubstr("holds no schedule"));
}

TEST_F(Cli, NoOutputReplacesAnInput) {
  const std::string path = saved("a.tw", text_at(kSample));
  for (const char* command : {"export", "compile", "bench"})
    EXPECT_THAT(refusal_of({command, path, "-o", folder_ / "./a.tw"}), HasSubstr("would replace"));
  EXPECT_EQ(text_at(path), text_at(kSample));
  const std::string list = saved("list.csv", "m,n,k\n8,8,8\n");
  EXPECT_THAT(refusal_of({"bench", path, "--shapes", list, "-o", list}), HasSubstr("would replace"));
  const std::string kernel = folder_ / "a.cu";
  output_of({"export", path, "-o", kernel});
  output_of({"export", kernel, "-o", kernel});
  EXPECT_THAT(refusal_of({"analyze", kernel, "--apply", "-o", kernel}), HasSubstr("would replace"));
  EXPECT_THAT(refusal_of({"export", path, "-o", "-"}), HasSubstr("give the name of a file"));
}

TEST_F(Cli, ExportsABenchmarkForEachShapeOfAList) {
  const json files =
      json_of({"export", kSample, "--benchmark", "-o", folder_ / "all", "--size", "t=3", "--shapes",
               saved("list.csv", "name,m,n,k\n../up,t,64,32\ndown,t,32,64\n")})["files"];
  EXPECT_EQ(files, json({folder_ / "all/01_matmul____up_3x64x32.cu", folder_ / "all/02_down_3x32x64.cu"}));
  EXPECT_THAT(text_at(files[1]), HasSubstr("int main("));
}

TEST_F(Cli, AnExportOfDynamicWinnersKnowsWhatEachWasTunedFor) {
  for (const char* sizes : {"m=1,16", "m=512,4096"}) {
    EXPECT_THAT(output_of({"tune", "tests/core/export/large.tw", "--size", sizes, "--dynamic", "m",
                           "--estimate", "-o", folder_ / "won"}),
                HasSubstr("6x512x512 f16 nt and 1 more, as a weighted mean"));
  }
  output_of({"export", folder_ / "won/16x512x512_f16_nt.tw", folder_ / "won/4096x512x512_f16_nt.tw", "-o",
             folder_ / "both.cu"});
  EXPECT_THAT(
      text_at(folder_ / "both.cu"),
      testing::AllOf(HasSubstr("{{1, 1, 512, 512}, {1, 16, 512, 512}}"),
                     HasSubstr("{{1, 512, 512, 512}, {1, 4096, 512, 512}}"), HasSubstr("plan_3::run")));
}

TEST_F(Cli, PrintsShapeLists) {
  EXPECT_THAT(
      output_of({"shapes", "samples/shapes/llama3-8b.csv", "--size", "tokens=1,16"}),
      StartsWith("name,b,m,n,k,dtype,layout,count\nqkv_proj,1,1,6144,4096,bf16,nt,32\nqkv_proj,1,16,"));
  const std::string path = saved("list.csv", "m,n,k\n1,2,3\n1,2,3.5\n");
  EXPECT_THAT(refusal_of({"shapes", path}), StartsWith(path + ":3:1: error: k is '3.5'"));
}

TEST_F(Cli, TypeFormulaSizesAndArchitectureSurviveEveryPath) {
  const std::string computation =
      "tensor A[m, k] bf16\ntensor B[n, k] bf16 constant\ntensor C[m, n] f32\ntensor rows[m] f32\n"
      "tensor alpha[] f32\ncompute C = silu(alpha * A @ B + rows)\n";
  const std::string problem = saved("router.tw", computation + "size m = 1 dynamic max 4096\n");
  const std::string list = saved("list.csv", "m,n,k,dtype,problem\n24,72,128,bf16,router.tw\n");
  const auto is_whole =
      testing::AllOf(HasSubstr(computation), HasSubstr("size m = 24 dynamic max 4096"),
                     HasSubstr("size n = 72\n"), HasSubstr("size k = 128\n"), Not(HasSubstr("size b")));
  const auto schedule_in = [](const std::string& path) {
    return std::regex_replace(text_at(path), std::regex(R"(//\| ?)"), "");
  };
  const Words by_list{"--shapes", list, "--arch", "sm_89"};
  const Words by_options{"--problem", problem, "--size", "m=24,n=72,k=128",
                         "--dtype",   "bf16",  "--arch", "sm_89"};
  const auto with = [](Words words, const Words& more) {
    words.insert(words.end(), more.begin(), more.end());
    return words;
  };
  const Words search{"tune", "--estimate", "--seconds", "0.1", "-o", folder_ / "winners"};
  const std::string own = "samples/ampere_mma.tw";

  Words files;
  for (const Words& given : {by_list, by_options}) {
    for (const Words& tune : {search, with(search, {own})}) {
      const std::string winner = text_at(json_of(with(tune, given))["results"][0]["schedule"]);
      files.push_back(saved("winner" + std::to_string(files.size()) + ".tw", winner));
    }
    files.push_back(folder_ / ("direct" + std::to_string(files.size()) + ".cu"));
    output_of(with({"export", own, "-o", files.back()}, given));
  }
  std::filesystem::remove(problem);

  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    EXPECT_THAT(schedule_in(file), is_whole);
    const Finished exported = run({"export", file, "-o", folder_ / "gemm.cu"});
    EXPECT_THAT(exported.errors,
                testing::AllOf(HasSubstr("for gemm() on sm_89\n"), Not(HasSubstr("warning"))));
    EXPECT_THAT(schedule_in(folder_ / "gemm.cu"), is_whole);
    const json reopened = json_of({"cuda", folder_ / "gemm.cu"});
    EXPECT_EQ(reopened["arch"], "sm_89");
    EXPECT_EQ(reopened["cuda"], json_of({"cuda", file})["cuda"]);
  }
  EXPECT_EQ(json_of({"check", files[0], "--size", "m=5"})["arch"], "sm_89");
  EXPECT_THAT(run({"cuda", files[0], "--arch", "sm_80"}).errors,
              HasSubstr("meant for sm_89, but is compiled for sm_80"));
  for (const Words& command : {Words{"export", files[0], "-o", folder_ / "f16.cu"}, with(search, {files[0]})})
    EXPECT_THAT(run(with(command, {"--dtype", "f16"})).errors, HasSubstr("turns C from f32 into f16"));
}

TEST_F(Cli, AMistakeInAProblemIsShownInItsFile) {
  const std::string problem = saved("mine.tw", "tensor A[m, k] f16\ntensor B[k, n] f61\n");
  EXPECT_THAT(refusal_of({"lower", kSample, "--problem", problem}),
              StartsWith(problem + ":2:16: error: there is no type"));
  EXPECT_THAT(refusal_of({"tune", "--problem", "linear_residual"}), HasSubstr("--size m=.."));
}

TEST_F(Cli, TuneWithoutAGpuLabelsItsEstimate) {
  const Words words{"tune", kSample, "--size", "m=8", "--seconds", "0.2", "-o", folder_ / "winners"};
  EXPECT_THAT(output_of(words), StartsWith("ESTIMATE"));
  const json object = json_of(words);
  EXPECT_EQ(object["estimate"], true);
  EXPECT_EQ(object["results"][0]["us"], nullptr);
  EXPECT_THAT(text_at(object["results"][0]["schedule"]), HasSubstr("size m = 8"));
  EXPECT_TRUE(json_of({"results"})["results"].empty());
}

TEST_F(Cli, ReportWritesOnePageOfSeveralFilesAndSparesThem) {
  const std::string page = folder_ / "page.html";
  const json told = json_of({"report", "samples/results/01_naive.json", "tests/stored/v1/results.json", "-o",
                             page, "--title", "<A>"});
  EXPECT_EQ(told["runs"], 2);
  EXPECT_THAT(read_file(page, 1 << 24).value(), HasSubstr("<h1>&#60;A&#62;</h1>"));
  EXPECT_THAT(refusal_of({"report", page, "-o", page}), HasSubstr("would replace"));
  EXPECT_THAT(refusal_of({"report", kSample, "-o", page}), HasSubstr("dynamic_m.tw"));
}

}  // namespace
}  // namespace tilewright
