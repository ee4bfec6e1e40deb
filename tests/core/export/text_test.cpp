#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/export/programs.h"
#include "cuda/emit.h"
#include "export/text.h"

namespace tilewright {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string exported(const std::vector<ScheduledProgram>& programs, std::string_view name = "gemm") {
  const Result<std::string> text = export_cuda(programs, name);
  return text ? *text : text.error().message();
}

TEST(Export, HoldsTheMeasuredKernelAndItsSchedule) {
  const ScheduledProgram entry =
      scheduled(text_at("samples/tma_matmul.tw"), {.type = DataType::BF16, .layout = "tn"});
  const std::string file = exported({entry});
  EXPECT_THAT(file, HasSubstr(emit_cuda(entry.program, "gemm", KernelForm::Internal).listing.text));
  EXPECT_THAT(schedules_in(file).value(), ElementsAre(entry.schedule));
  EXPECT_EQ(exported({scheduled(schedules_in(file)->at(0))}), file);
}

TEST(Export, ReadsBackAfterAnEditorHasBeenAtIt) {
  const ScheduledProgram entry = scheduled(text_at("samples/dynamic_m.tw"));
  std::string edited = "\xef\xbb\xbf// Our own notice.\n";
  for (const char c : exported({entry})) edited += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_THAT(schedules_in(edited).value(), ElementsAre(entry.schedule));
}

TEST(Export, RefusesAKernelWithTimeStamps) {
  ScheduledProgram entry = scheduled(text_at("samples/dynamic_m.tw"));
  entry.program =
      lower(read_schedule(entry.schedule).value(), default_target(), TraceOptions{}).value().program;
  EXPECT_THAT(exported({entry}), HasSubstr("is for tracing, and is not exported"));
  EXPECT_THAT(export_benchmark({&entry, 1}, "gemm").error().message(), HasSubstr("is not exported"));
}

TEST(Export, RefusesADamagedOrNewerComment) {
  EXPECT_THAT(schedules_in("// tilewright-schedule format 2\n").error().message(), HasSubstr("format 2"));
  const Failure cut = schedules_in("\n// tilewright-schedule format 1\n//| size m = 1\nint x;\n").error();
  EXPECT_THAT(cut.message(), HasSubstr("damaged"));
  EXPECT_EQ(cut.diagnostics[0].span.line, 4);
  EXPECT_THAT(schedules_in("size m = 1").value(), ElementsAre("size m = 1"));
}

TEST(Export, NoCommentBreaksOut) {
  const std::string hostile =
      "# splice \\\n# splice \\ \n# trigraph ?\?/\n# */ int x; \"\"\" @NAME@ \\x41\n# \f \xe2\x80\xa8 "
      "\xe2\x80\xae\xe2\x80\xac 4\u00d74\n"
      "# // tilewright-schedule end\n";
  const ScheduledProgram entry = scheduled(hostile + text_at("samples/dynamic_m.tw"));
  const std::string file = exported({entry});
  EXPECT_THAT(schedules_in(file).value(), ElementsAre(entry.schedule));
  const std::string comment = file.substr(0, file.find("#include"));
  for (const std::string_view line : exporting::lines_of(comment)) {
    EXPECT_THAT(std::string(line),
                testing::AllOf(testing::MatchesRegex("(//.*)?"), Not(testing::ContainsRegex("\\\\ *$"))));
  }
  for (const char* danger : {"?\?/", "\f", "\xe2\x80\xa8", "\xe2\x80\xac"})
    EXPECT_THAT(file, Not(HasSubstr(danger)));
  EXPECT_THAT(file, HasSubstr("4\u00d74"));
  EXPECT_THAT(export_torch({&entry, 1}, "gemm").value(), HasSubstr(R"(*/ int x; \"\"\" @NAME@ \\x5cx41",)"));
}

TEST(Export, TakesOnlyNamesThatCCanUse) {
  const std::vector programs{scheduled(text_at("samples/dynamic_m.tw"))};
  for (const char* name : {"", "2x", "a-b", "x(); int y", "__a", "new", "main", "exp", "select", "cudaFree",
                           "size_t", "CUtensorMap", "CUDA_VERSION", "\u00e9"}) {
    EXPECT_THAT(exported(programs, name), testing::StartsWith("the launcher cannot be called")) << name;
    EXPECT_THAT(exported(programs, launcher_name(name)), testing::StartsWith("//")) << name;
  }
  EXPECT_EQ(launcher_name("my-kernel"), "my_kernel");
  EXPECT_EQ(launcher_name("a_t"), "a_t_matmul");
}

TEST(Export, TheHeaderHasTheArgumentsInTheOrderDeclared) {
  const ScheduledProgram entry = scheduled(
      "tensor A[b, m, k] f32 strided\ntensor B[k, n] f32\ntensor stream[n] f32\ntensor C[b, m, n] f32 "
      "strided\n"
      "scalar float = 2\ncompute C = float * (A @ B - (stream - C))\nsize b = 2\nsize m = 2\nsize n = "
      "2\nsize k = 2\n");
  const std::string header = export_header({&entry, 1}, "gemm").value();
  EXPECT_THAT(header,
              HasSubstr("void* C, const void* stream_data, float float_value, int64_t A_stride_b, "
                        "int64_t A_stride_m, int64_t C_stride_b, int64_t C_stride_m,\n    int64_t b,"));
  EXPECT_THAT(header, HasSubstr("compute C = float * (A @ B - (stream - C))"));
}

TEST(Export, OnlyLikeSchedulesShareALauncher) {
  const std::string text = text_at("tests/cases/split_k_with_epilogue.tw");
  EXPECT_THAT(exported({scheduled(text), scheduled(text, {.type = DataType::BF16})}),
              HasSubstr("cannot share a launcher"));
  const std::vector mixed{scheduled(text), scheduled(text, {.sizes = {{3}}})};
  EXPECT_EQ(schedules_in(exported(mixed))->size(), 2);
  EXPECT_TRUE(scheduled(fallback_schedule(mixed)).program.workload.batched());
}

TEST(Export, TheGeneralKernelComputesTheSame) {
  const std::vector programs{
      scheduled("tensor A[k, m] bf16\ntensor B[n, k] bf16 strided\ntensor C[n, m] f32\ntensor bias[m] "
                "f16\nscalar alpha = -1e-7\n"
                "compute C = gelu(alpha * (A @ B) - -0.00001 * bias) * (1e20 - C)\nsize m = 2\nsize n = "
                "2\nsize k = 2\n")};
  const std::vector general{scheduled(fallback_schedule(programs))};
  EXPECT_EQ(export_header(general, "gemm").value(), export_header(programs, "gemm").value());
  EXPECT_EQ(fallback_schedule(general), "");
}

TEST(Export, AKernelThatNeedsAlignedPointersOrANewGpuIsNotGeneral) {
  const std::string text = text_at("tests/core/export/small.tw");
  const auto needs_fallback = [](const std::string& schedule) {
    return !fallback_schedule(std::vector{scheduled(schedule)}).empty();
  };
  EXPECT_FALSE(needs_fallback(text));
  EXPECT_TRUE(needs_fallback(text + "overlap_launch()\n"));
  EXPECT_TRUE(
      needs_fallback(text.substr(0, text.find("As = ")) + "As = cache_read(A, shared, at=ko, vector=8)\n"));
}

TEST(Export, EveryTypeHasAGeneralKernelAndAPyTorchName) {
  for (const ScalarType& type : kTensorTypes) {
    if (!can_be_result(type.id)) continue;
    const std::string name(type.name);
    const std::string operand = type.accumulator ? name : "f32";
    const std::vector programs{scheduled(fmt::format(
        "tensor A[m, k] {0}\ntensor B[n, k] {0} constant\ntensor C[m, n] {1}\ntensor scale[m] f32\n"
        "tensor alpha[] f32\ncompute C = alpha * A @ B * scale\nsize m = 2\nsize n = 2\nsize k = 2\n",
        operand, name))};
    const std::vector general{scheduled(fallback_schedule(programs))};
    EXPECT_EQ(export_header(general, "gemm").value(), export_header(programs, "gemm").value());
    EXPECT_THAT(export_header(programs, "gemm").value(), HasSubstr("B[n, k] " + operand + " constant\n"));
    EXPECT_THAT(export_torch(programs, "gemm").value(),
                HasSubstr("\"mn\", torch." + std::string(type.torch) + ","));
  }
}

TEST(Export, TunedSizesAreWrittenReplacedAndRefused) {
  const std::string plain = "size m = 16 dynamic max 64  # rows\n";
  const std::string listed = language::set_tuned_sizes(plain, "m", {1, 16});
  EXPECT_EQ(listed, "size m = 16 dynamic max 64 tuned 1, 16  # rows\n");
  EXPECT_EQ(language::set_tuned_sizes(listed, "m", {}), plain);
  EXPECT_EQ(language::set_dynamic(listed, "m", false), "size m = 16  # rows\n");
  EXPECT_THAT(read_schedule("size m = 16 dynamic tuned 1, x\n").error().diagnostics,
              testing::Contains(testing::Field(&Diagnostic::message, HasSubstr("takes a list of sizes"))));
}

TEST(Export, ABenchmarkCallsOneLauncherAtTheEndsOfEveryRange) {
  const std::string text = text_at("tests/stored/v2/served.tw");
  const std::vector programs{scheduled(text), scheduled(language::set_served_ranges(text, "m", {{17, 23}}))};
  const std::string benchmark = export_benchmark(programs, "gemm").value();
  for (const int m : {1, 16, 17, 23, 24, 33, 48})
    EXPECT_THAT(benchmark, HasSubstr("::gemm_workspace_bytes(1, " + std::to_string(m) + ", 32, 8)"));
}

}  // namespace
}  // namespace tilewright
