#include "gpu/compiler.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

#include "check/source.h"
#include "gpu/assembly.h"
#include "gpu/cache.h"
#include "support/file.h"
#include "testing/scratch_folder.h"

namespace tilewright::gpu {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

TEST(BinaryCache, FindsOnlyWhatWasStoredUnderThatKey) {
  const ScratchFolder folder;
  const BinaryCache cache(folder / "new");
  const Binary binary{std::string("a\0b", 3), "ptx", "log"};
  EXPECT_FALSE(cache.find("key"));
  cache.store("key", binary);
  EXPECT_EQ(cache.find("key"), binary);
  EXPECT_FALSE(cache.find("other"));
}

TEST(BinaryCache, TakesAnyDamageForAMiss) {
  const ScratchFolder folder;
  const BinaryCache cache(folder.path());
  cache.store("key", {"cubin", "ptx", "log"});
  const std::string path = fs::directory_iterator(folder.path())->path();
  const std::string whole = read_file(path, 1000).value();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      ASSERT_TRUE(save_file(path, damaged));
      ASSERT_FALSE(cache.find("key")) << at;
    }
  }
}

TEST(BinaryCache, TrimsWhatWasUsedLongestAgo) {
  const ScratchFolder folder;
  const BinaryCache cache(folder.path());
  for (const char* key : {"a", "b", "c"}) cache.store(key, {std::string(1000, 'x'), "", ""});
  for (const auto& entry : fs::directory_iterator(folder.path())) {
    fs::last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
  }
  ASSERT_TRUE(cache.find("a"));
  cache.trim(1500);
  EXPECT_TRUE(cache.find("a"));
  EXPECT_FALSE(cache.find("b") || cache.find("c"));
}

TEST(CompilerLog, APerformanceLossIsAWarning) {
  const Diagnostics warnings = warnings_in(
      "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized\n",
      {});
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_EQ(warnings[0].severity, Severity::Warning);
  EXPECT_THAT(warnings[0].message, HasSubstr("ptxas: (C7510) Potential Performance Loss: wgmma"));
}

class Nvrtc : public testing::Test {
 protected:
  void SetUp() override {
    ::setenv("XDG_CACHE_HOME", cache_.path().c_str(), 1);
    const Result<Binary> binary = compile({kSource, "sm_90a", {}});
    if (!binary && binary.error().kind == FailureKind::Missing) GTEST_SKIP() << binary.error().message();
    ASSERT_TRUE(binary) << binary.error().message();
    binary_ = *binary;
  }

  /// The CUDA line of the first line of assembly that holds `word`.
  static int line_of(const Assembly& assembly, std::string_view word) {
    std::istringstream lines(assembly.text);
    std::size_t index = 0;
    for (std::string line; std::getline(lines, line); ++index) {
      if (line.find(word) != std::string::npos) return assembly.cuda_lines.at(index);
    }
    return -2;
  }

  static constexpr const char* kSource = R"(inline float inner(float x) { return __expf(x); }
inline float outer(float x) { return inner(x) + 1; }
extern "C" __global__ void light(float* data) {
  const float x = data[threadIdx.x];
  const float y = outer(x);
  data[threadIdx.x] = y;
}
extern "C" __global__ void __launch_bounds__(1024, 2) light_not(volatile float* data) {
  float kept[64];
  _Pragma("unroll") for (int i = 0; i < 64; ++i) kept[i] = data[i];
  _Pragma("unroll") for (int i = 0; i < 64; ++i) data[i] = kept[63 - i];
})";

  ScratchFolder cache_;
  Binary binary_;
};

TEST_F(Nvrtc, ReportsEachKernelsResourcesAndWarnsOfSpills) {
  EXPECT_GT(resources_in(binary_.log, "light").registers, 0);
  EXPECT_EQ(resources_in(binary_.log, "light").spill_bytes, 0);
  EXPECT_EQ(resources_in(binary_.log, "light_not").registers, 32);
  const Diagnostics warnings = warnings_in(binary_.log, {"light", "light_not"});
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_THAT(warnings[0].message, AllOf(HasSubstr("light_not spills"), HasSubstr("32 registers")));
}

TEST_F(Nvrtc, KeepsOneEntryForEachSourceAndArchitecture) {
  EXPECT_EQ(compile({kSource, "sm_90a", {}}).value(),
            binary_);  // the log holds compile times, so this was a hit
  EXPECT_NE(compile({kSource, "sm_80", {}}).value().cubin, binary_.cubin);
  EXPECT_EQ(std::distance(fs::directory_iterator(cache_path("kernels").value()), {}), 2);
}

TEST_F(Nvrtc, PtxLinesLeadToTheOutermostCall) {
  const Assembly ptx = annotate_ptx(binary_.ptx.substr(binary_.ptx.find(".entry light(")));
  EXPECT_EQ(line_of(ptx, "ld.global"), 3);
  EXPECT_EQ(line_of(ptx, "ex2"), 4);
  EXPECT_EQ(line_of(ptx, "st.global"), 5);
  EXPECT_EQ(line_of(ptx, ".loc"), -2);
}

TEST_F(Nvrtc, SassLinesLeadToTheOutermostCall) {
  const Result<Assembly> sass = disassemble(binary_.cubin, {});
  if (!describe_disassembler().found) GTEST_SKIP() << sass.error().message();
  ASSERT_TRUE(sass) << sass.error().message();
  EXPECT_EQ(line_of(*sass, "MUFU.EX2"), 4);
  EXPECT_EQ(line_of(*sass, "light_not:"), -1);
}

TEST(Sass, LosesItsPaddingAndKeepsItsColumns) {
  EXPECT_EQ(annotate_sass("        /*0000*/                   LDC R1, c[0x0][0x28] ;\n"
                          "        /*0010*/               @P0 BRA `(.L_x_1) ;\n")
                .text,
            "/*0000*/       LDC R1, c[0x0][0x28] ;\n/*0010*/   @P0 BRA `(.L_x_1) ;\n");
}

TEST_F(Nvrtc, TellsABugOfOursFromAnUnknownArchitecture) {
  const Failure rejected = compile({"nonsense", "sm_80", {}}).error();
  EXPECT_EQ(rejected.kind, FailureKind::Internal);
  EXPECT_THAT(rejected.message(), HasSubstr("bug in Tilewright"));
  const Failure unknown = compile({kSource, "sm_999", {}}).error();
  EXPECT_EQ(unknown.kind, FailureKind::Missing);
  EXPECT_THAT(unknown.message(), HasSubstr("cannot compile for sm_999"));
}

TEST_F(Nvrtc, CompilesTheCheckingKernels) {
  const std::string source =
      check::checking_source() + read_file("core/gpu/device/kernels.cu", 1 << 20).value();
  const Result<Binary> binary = compile({source, "sm_80", {}});
  ASSERT_TRUE(binary) << binary.error().message();
  EXPECT_EQ(resources_in(binary->log, "tilewright_multiply").spill_bytes, 0);
  // An indirect call hides the size of the stack from the driver.
  EXPECT_THAT(binary->ptx, testing::Not(HasSubstr(".callprototype")));
}

}  // namespace
}  // namespace tilewright::gpu
