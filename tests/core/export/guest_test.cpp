// An exported file in other people's builds and programs.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/export/nvcc_test.h"
#include "export/launcher.h"
#include "export/text.h"

namespace tilewright {
namespace {

using Options = std::vector<std::string>;

/// A kernel with setmaxnreg, clusters and multicast, one with cp.async and mma, and the general one.
std::string mixed_export() {
  const Overrides problem{{{1, 4096, 4096, 512}}, {}, DataType::BF16, "nt"};
  return export_cuda(with_fallback({scheduled(text_at("samples/builtin/hopper_ping_pong.tw"), problem),
                                    scheduled(text_at("samples/builtin/warp_mma.tw"), problem)}),
                     "gemm")
      .value();
}

class BuildMatrix : public NvccTest, public testing::WithParamInterface<std::pair<std::string, Options>> {};

TEST_P(BuildMatrix, BuildsWithoutAWarning) {
  Options options = GetParam().second;
  options.emplace_back("-c");
  run_nvcc(mixed_export(), options);
}

INSTANTIATE_TEST_SUITE_P(
    Flags, BuildMatrix,
    testing::Values(std::pair{"ArchSm90aCpp17", Options{"-arch=sm_90a", "-std=c++17"}},
                    std::pair{"FastMathCpp20", Options{kHopperOnly, "--use_fast_math", "-O3", "-std=c++20"}},
                    std::pair{
                        "SeveralArchitectures",
                        Options{"-gencode=arch=compute_75,code=sm_75", "-gencode=arch=compute_80,code=sm_80",
                                "-gencode=arch=compute_90,code=[sm_90,compute_90]", kHopperOnly}}),
    [](const auto& flags) { return flags.param.first; });

using Guest = NvccTest;

TEST_F(Guest, TmaAndClustersBuildForEveryTargetThatNvccKnows) {
  const std::string known = run_process({"nvcc", "--list-gpu-code"})->output;
  Options options{"-fatbin"};
  for (const Target& target : all_targets()) {
    if (known.find(fmt::format("sm_{}\n", target.sm)) == std::string::npos) continue;
    options.push_back(fmt::format("-gencode=arch=compute_{},code={}", target.name.substr(3), target.name));
  }
  const std::string text = text_at("tests/core/export/small.tw");
  const ScheduledProgram entry =
      scheduled(text.substr(0, text.find("As = ")) +
                "As = cache_read(A, shared, at=ko, via=tma)\npipeline(ko, 2)\noverlap_launch()\n");
  const std::string source = export_cuda({&entry, 1}, "gemm").value();
  EXPECT_THAT(source, testing::HasSubstr("__CUDA_ARCH__ >= 900"));
  run_nvcc(source, options);
}

TEST_F(Guest, AFlagThatWouldSpoilTheKernelStopsTheBuildWithOneLine) {
  const std::vector<std::pair<Options, std::string>> cases{{{kHopperOnly, "-dc"}, "without -rdc=true"},
                                                           {{"-arch=sm_75", "-c"}, "with " + kHopperOnly}};
  for (const auto& [options, advice] : cases) {
    const Finished built = try_nvcc(mixed_export(), options);
    EXPECT_NE(built.status, 0);
    std::vector<std::string_view> errors = exporting::lines_of(built.errors);
    std::erase_if(errors,
                  [](std::string_view line) { return line.find("error:") == std::string_view::npos; });
    EXPECT_THAT(errors, testing::ElementsAre(testing::HasSubstr(advice)));
  }
}

/// Those that nvcc adds to any file with a kernel are left out.
std::vector<std::string> visible_symbols(const std::string& path, const std::string& table) {
  const std::string listing = run_process({"nm", table, "-Cj", "--defined-only", path})->output;
  std::vector<std::string> symbols;
  for (const std::string_view name : exporting::lines_of(listing)) {
    const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
    if (std::ranges::none_of(std::array{"dim3::", "DW.ref.", "__fatbinwrap", "hostRef", "__cudaRegister"},
                             starts))
      symbols.emplace_back(name);
  }
  return symbols;
}

TEST_F(Guest, ShowsOnlyItsLauncher) {
  const ScheduledProgram entry = scheduled(text_at("tests/core/export/large.tw"));
  ASSERT_NO_FATAL_FAILURE(run_nvcc(export_cuda({&entry, 1}, "proj").value(), {kHopperOnly, "-c"}));
  EXPECT_THAT(visible_symbols(folder_ / "gemm", "-g"),
              testing::UnorderedElementsAre("proj", "proj_workspace_bytes"));
}

TEST_F(Guest, LinksUnderRdcWithAFileThatIsNamedLikeOneOfItsKernels) {
  const std::vector programs{scheduled(text_at("tests/core/export/small.tw")),
                             scheduled(text_at("tests/core/export/large.tw"))};
  ASSERT_TRUE(save_file(folder_ / "proj_1.cu", export_cuda({&programs[1], 1}, "proj_1").value()));
  ASSERT_NO_FATAL_FAILURE(
      run_nvcc(export_cuda(programs, "proj").value(),
               {kHopperOnly, "-rdc=true", "-shared", "-Xcompiler=-fPIC", folder_ / "proj_1.cu"}, "proj"));
  EXPECT_THAT(
      visible_symbols(folder_ / "proj", "-D"),
      testing::UnorderedElementsAre("proj", "proj_workspace_bytes", "proj_1", "proj_1_workspace_bytes"));
}

/// These build a whole program, and run it if there is a GPU.
class OnAGpu : public NvccTest {
 protected:
  void expect_success(const std::string& source, const Options& options, Options arguments = {}) {
    ASSERT_NO_FATAL_FAILURE(run_nvcc(source, options));
    arguments.insert(arguments.begin(), folder_ / "gemm");
    const Finished ran = run_process(arguments).value();
    if (ran.status == 3) GTEST_SKIP() << "it was built, but not run: " << ran.errors;
    EXPECT_EQ(ran.status, 0) << ran.output << ran.errors;
  }
};

TEST_F(OnAGpu, SeveralKernelsAndTheFallbackShareAWorkspace) {
  const auto built_in = [](const std::string& name, const PerAxis<std::optional<std::int64_t>>& sizes) {
    return scheduled(text_at("samples/builtin/" + name + ".tw"), {sizes, {}, DataType::F16, "nt"});
  };
  const std::vector programs = with_fallback({built_in("hopper_stream_k", {{1, 1536, 768, 1024}}),
                                              built_in("hopper_skinny", {{1, 16, 1024, 2048}}),
                                              scheduled(text_at("samples/tma_matmul.tw"))});
  // One for each kernel in turn, and the first again.
  expect_success(export_cuda(programs, "gemm").value() + text_at("tests/core/export/caller.cu"),
                 {kHopperOnly, "-O2"},
                 {"1536", "768", "1024", "16", "1024", "2048", "200", "136", "328", "33", "65", "77", "1536",
                  "768", "1024"});
}

TEST_F(OnAGpu, RandomStridesAndAlignmentsGiveRightResults) {
  expect_success(
      export_cuda(strided_programs(), "gemm").value() + text_at("tests/core/export/strided_caller.cu"),
      {"-arch=sm_90a", "-rdc=true", "--use_fast_math", "-O2"});
}

TEST_F(OnAGpu, AKernelThatWasNotCompiledGivesWayToAnother) {
  // Compiled for sm_80 alone, the TMA kernel is a stand-in on any GPU.
  const std::string text = text_at("tests/core/export/small.tw");
  const std::string tma = text.substr(0, text.find("As = ")) + "As = cache_read(A, shared, at=ko, via=tma)\n";
  expect_success(export_cuda(with_fallback({scheduled(tma, {}, "sm_120")}), "gemm").value() +
                     text_at("tests/core/export/caller.cu"),
                 {"-gencode=arch=compute_80,code=compute_80"}, {"16", "512", "512"});
}

TEST(TorchModule, KeepsItsOwnKernelAndCache) {
  if (!find_program("python3")) GTEST_SKIP() << "it needs Python";
  const ScratchFolder folder;
  for (const std::string name : {"small", "large"}) {
    const ScheduledProgram entry = scheduled(text_at("tests/core/export/" + name + ".tw"));
    EXPECT_TRUE(make_folders(folder / name));
    EXPECT_TRUE(save_file(folder / (name + "/gemm.py"), export_torch({&entry, 1}, "gemm").value()));
  }
  const Finished ran =
      run_process({"python3", "-B", "tests/core/export/two_modules.py", folder / "small", folder / "large"})
          .value();
  EXPECT_EQ(ran.status, 0) << ran.errors;
}

}  // namespace
}  // namespace tilewright
