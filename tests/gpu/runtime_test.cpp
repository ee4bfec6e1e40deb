// The checker, the timer and the profiler themselves, on a hand-written kernel into which faults are planted.

#include <fmt/core.h>

#include <thread>

#include "gpu/compiler.h"
#include "gpu/gpu_test.h"
#include "runner/card_process.h"

namespace tilewright {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kPlainKernel = R"(
struct f32 { float v; float get() const { return v; } void set(float x) { v = x; } };
using tf32 = f32;
struct f16 {
  unsigned short v;
  float get() const { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(v)); return x; }
  void set(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(v) : "f"(x)); }
};
struct bf16 {
  unsigned short v;
  float get() const { return __uint_as_float(unsigned(v) << 16); }
  void set(float x) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(v) : "f"(x)); }
};
struct e5m2 { unsigned char v; float get() const { return f16{(unsigned short)(v << 8)}.get(); } };
struct e4m3 { unsigned char v; float get() const { return 256 * f16{(unsigned short)((v & 128) << 8 | (v & 127) << 7)}.get(); } };
struct i8 { signed char v; float get() const { return v; } };
extern "C" __global__ void matmul_plain(IN* A, IN* B, OUT* C, int* counters, float* a_scale, float* b_scale) {
  const long long i = blockIdx.x * 256LL + threadIdx.x, n = i % N, m = i / N % M, b = i / N / M;
  if (b >= BATCH) return;
  float sum = 0;
  for (long long k = 0; k < K; ++k) sum += A[AT_A].get() * B[AT_B].get();
  OUT& c = C[AT_C];
  PLANTED;
  c.set(sum);
}
)";

std::string declare(std::string_view a, std::string_view b, std::string_view c, const Sizes& sizes,
                    std::string_view formula = "A @ B") {
  std::string text = fmt::format("tensor A{}\ntensor B{}\ntensor C{}\ncompute C = {}\n", a, b, c, formula);
  for (const Axis axis : kAxes) {
    if (axis != Axis::B || c.starts_with("[b"))
      text += fmt::format("size {} = {}\n", name_of(axis), sizes[axis]);
  }
  return text;
}

const std::string kSmall = declare("[m, k] f32", "[k, n] f32", "[m, n] f32", {{1, 70, 90, 100}});

class Runtime : public GpuTest {
 protected:
  static CardProcess& process() {
    static CardProcess shared(0);
    return shared;
  }

  /// Loads the plain kernel for those declarations, with a statement planted before its store.
  static gpu::Script load(const std::string& declarations, const std::string& planted = "") {
    const Workload workload = read_schedule(declarations).value().workload;
    const Sizes sizes = workload.sample_sizes();
    gpu::Script script{workload, ir::sample_arguments(workload, sizes), 64, 16};
    std::string source =
        fmt::format("#define IN {}\n#define OUT {}\n#define PLANTED {}\n", name_of(workload.input_type()),
                    name_of(workload.tensors[kTensorC].type), planted);
    source += fmt::format("constexpr long long BATCH = {}, M = {}, N = {}, K = {};\n", sizes[Axis::B],
                          sizes[Axis::M], sizes[Axis::N], sizes[Axis::K]);
    for (const int index : {kTensorA, kTensorB, kTensorC}) {
      const Tensor& tensor = workload.tensors[index];
      source += "#define AT_" + tensor.name + " 0";
      for (std::size_t i = 0; i < tensor.axes.size(); ++i) {
        source += fmt::format(" + {} * {}", name_of(tensor.axes[i]), script.arguments.strides[index][i]);
      }
      source += "\n";
    }
    const Result<gpu::Binary> binary = gpu::compile({source + kPlainKernel, card().arch, {}});
    const auto loaded = binary.and_then([](const gpu::Binary& compiled) {
      return process().load({compiled.cubin, {{"matmul_plain", {256, 1, 1}}}});
    });
    if (!loaded) throw std::runtime_error(loaded.error().message());

    using Kind = gpu::Operand::Kind;
    script.launches = {{0,
                        {((sizes[Axis::B] * sizes[Axis::M] * sizes[Axis::N]) + 255) / 256, 1, 1},
                        {{Kind::Tensor, 0}, {Kind::Tensor, 1}, {Kind::Tensor, 2}, {Kind::Workspace, 0}}}};
    for (const int scale : {3, 4})
      script.launches[0].operands.push_back({Kind::Tensor, scale < std::ssize(workload.tensors) ? scale : 0});
    return script;
  }

  /// "ok", or what is wrong.
  static std::string verdict(const gpu::Script& script, bool infinities = false) {
    const Result<check::CheckReport> report = process().check({script, {CheckOn::Gpu, 7, infinities}});
    if (!report) return report.error().message();
    return report->ok() ? "ok" : report->fault->message;
  }

  static gpu::Comparison time(const gpu::Script& script, const BenchOptions& options) {
    const Result<gpu::Comparison> times = process().time({script, options});
    if (!times) throw std::runtime_error(times.error().message());
    return *times;
  }
};

// cuBLAS is a baseline only once it has passed the check, so its presence shows that it was asked rightly.
TEST_F(Runtime, ChecksAndFindsABaselineForEveryArrangement) {
  const std::vector<std::array<const char*, 3>> arrangements{
      {"[m, k] f32", "[k, n] f32", "[m, n] f32"},
      {"[m, k] f16", "[n, k] f16", "[m, n] f16"},
      {"[k, m] bf16", "[k, n] bf16", "[m, n] bf16"},
      {"[k, m] tf32", "[n, k] tf32", "[m, n] f32"},
      {"[m, k] f16", "[k, n] f16", "[n, m] f32"},
      {"[k, m] f32", "[n, k] f32", "[n, m] f16"},
      {"[b, m, k] f16", "[b, n, k] f16", "[b, m, n] bf16"},
      {"[b, m, k] f16", "[k, n] f16", "[b, m, n] f16"},
      {"[k, m] f32", "[b, n, k] f32", "[b, n, m] f32"},
      {"[b, m, k] f16 strided 139", "[b, k, n] f16 strided", "[b, m, n] f16 strided 80"}};
  for (const auto& [a, b, c] : arrangements) {
    const std::string text = declare(a, b, c, {{3, 104, 75, 136}});
    const gpu::Script script = load(text);
    EXPECT_EQ(verdict(script, true), "ok") << text;
    const gpu::Comparison times = time(script, {.quick = true});
    EXPECT_EQ(times.why_no_cublas, "") << text;
    EXPECT_GT(times.cublas.value_or(gpu::Baseline{}).timing.median, 0) << text;
  }
}

TEST_F(Runtime, JudgesAnEpilogueAndTimesCublasWithIt) {
  const std::string text =
      declare("[m, k] f16", "[n, k] f16", "[m, n] f32", {{1, 65, 33, 40}}, "relu(A @ B) - 0.5 * C");
  const gpu::Script script = load(text, "sum = (sum < 0 ? 0 : sum) - 0.5f * c.get()");
  EXPECT_EQ(verdict(script, true), "ok");
  const gpu::Baseline cublas = time(script, {}).cublas.value();
  EXPECT_THAT(cublas.kind, HasSubstr("element-wise kernel"));
  EXPECT_GT(cublas.timing.median, cublas.plain_us());
  EXPECT_THAT(verdict(load(text, "sum -= 0.5f * c.get()")), HasSubstr("but should be"));
}

std::string with_row_scales(const std::string& type, const Sizes& sizes, const char* b = "[n, k] ") {
  return declare("[m, k] " + type, b + type, "[m, n] bf16\ntensor a_scale[m] f32\ntensor b_scale[n] f32",
                 sizes, "A @ B * a_scale * b_scale");
}

TEST_F(Runtime, FindsANeighboursScaleAndADroppedStepIn8BitProducts) {
  for (const char* type : {"e4m3", "e5m2", "i8"}) {
    const std::string text = with_row_scales(type, {{1, 33, 47, 1000}});
    const auto verdict_on = [&](const std::string& planted) {
      gpu::Script script = load(text, planted);
      script.promotion_depth = is_integer(script.workload.input_type()) ? 0 : 128;
      return verdict(script);
    };
    const std::string scale = "sum = sum * a_scale[m] * b_scale[n]";
    EXPECT_EQ(verdict_on(scale), "ok") << type;
    EXPECT_THAT(verdict_on("sum = sum * a_scale[m] * b_scale[n == 46 ? 45 : n]"), HasSubstr("n=46] is"))
        << type;
    EXPECT_THAT(verdict_on("for (int k = 64; k < 96; ++k) sum -= A[AT_A].get() * B[AT_B].get(); " + scale),
                HasSubstr("but should be"))
        << type;
  }
}

// As every baseline has passed the check, this shows that the copies and the epilogues are right.
TEST_F(Runtime, FindsABaselineForTheWholeProblem) {
  const auto baseline = [](const std::string& text) {
    const gpu::Comparison times = time(load(text), {.quick = true});
    if (!times.cublas || !times.cublas->omits.empty())
      return times.cublas ? times.cublas->omits : times.why_no_cublas;
    return "whole, " + times.cublas->kind + "; " + times.cublas->algorithm;
  };
  const auto is_whole_with = [](const char* words) {
    return AllOf(testing::StartsWith("whole"), HasSubstr(words));
  };
  const Sizes aligned{{1, 33, 256, 512}};
  const Sizes ragged{{1, 33, 47, 101}};
  const std::string bias = "[m, n] f16\ntensor bias[n] f16\ntensor R[m, n] f16\ntensor row[m] f32";
  for (const char* formula : {"gelu(A @ B + bias)", "relu(2 * A @ B - R / 2 + bias)", "A @ B + 3 * C"})
    EXPECT_THAT(baseline(declare("[m, k] f16", "[n, k] f16", bias, aligned, formula)),
                is_whole_with("fused epilogue"));
  EXPECT_THAT(baseline(declare("[k, m] f16", "[k, n] f16", bias, ragged, "silu(A @ B + bias) * row - R")),
              is_whole_with("element-wise kernel"));
  EXPECT_THAT(baseline(declare("[m, k] f16", "[k, n] f16", "[m, n] f16", {{1, 2047, 2049, 2045}})),
              is_whole_with("padded copies"));
  for (const Sizes& sizes : {aligned, ragged})
    EXPECT_THAT(baseline(with_row_scales("i8", sizes)), is_whole_with("element-wise kernel"));

  if (card().major != 9) GTEST_SKIP() << "cuBLASLt's FP8 modes differ from card to card";
  EXPECT_THAT(baseline(with_row_scales("e4m3", aligned)), is_whole_with("with promotion"));
  EXPECT_THAT(baseline(with_row_scales("e4m3", ragged)), is_whole_with("padded copies"));
  EXPECT_THAT(baseline(with_row_scales("e4m3", ragged, "[k, n] ")), is_whole_with("transposed copies"));
  EXPECT_THAT(baseline(with_row_scales("e5m2", aligned)), is_whole_with("in bf16"));
  EXPECT_THAT(
      baseline(declare("[m, k] e4m3", "[n, k] e4m3", "[m, n] f32\ntensor s[] f32", aligned, "s * A @ B")),
      is_whole_with("per-tensor scales"));
  EXPECT_THAT(baseline(declare("[b, m, k] e4m3", "[b, n, k] e4m3", "[b, m, n] f16", {{3, 32, 64, 128}})),
              is_whole_with("plain"));
}

TEST_F(Runtime, NamesEachPlantedFault) {
  const std::vector<std::pair<const char*, const char*>> faults{
      {"if (m == 69 && n == 3) sum *= 1.01f", "C[m=69, n=3] is"},
      {"if (m == 5 && n == 89) return", "C[m=5, n=89] is NaN or unwritten"},
      {"f16 half; half.set(sum); sum = half.get()", "but should be"},
      {"if (i == 0) C[M * N].set(0)", "past the end of C"},
      {"if (i == 0) C[-1].set(0)", "before the start of C"},
      {"if (i == 0) B[17].set(3)", "changed its input B"},
      {"if (i == 0) counters[3] = 1", "counters other than zero"},
      {"if (i == 0) counters[16] = 1", "past the end of the workspace"},
      {"if (i == 0 && counters[8]++ != -1) sum += 1", "on integer inputs, C[m=0, n=0]"}};
  for (const auto& [planted, message] : faults)
    EXPECT_THAT(verdict(load(kSmall, planted)), HasSubstr(message));
  const std::string padded = declare("[m, k] f32", "[k, n] f32", "[m, n] f32 strided 64", {{1, 9, 53, 8}});
  EXPECT_THAT(verdict(load(padded, "if (i == 0) C[60].set(0)")), HasSubstr("padding between the rows of C"));
  EXPECT_EQ(verdict(load(kSmall)), "ok");
}

TEST_F(Runtime, FindsOneWrongElementPast2To31) {
  if (card().memory_bytes < std::int64_t{8} << 30) GTEST_SKIP() << "needs 8 GiB";
  const std::string text =
      declare("[b, m, k] bf16", "[b, k, n] bf16", "[b, m, n] bf16", {{8209, 512, 512, 1}});
  EXPECT_THAT(verdict(load(text, "if (b == 8208 && m == 500 && n == 7) sum = -sum")),
              AllOf(HasSubstr("C[b=8208, m=500, n=7]"), HasSubstr("1 of 2,151,940,096")));
}

TEST_F(Runtime, AFaultCostsOneResult) {
  EXPECT_THAT(verdict(load(kSmall, "C[1LL << 42].set(0)")),
              AllOf(HasSubstr("faulted"), HasSubstr("illegal")));
  EXPECT_EQ(verdict(load(kSmall)), "ok");
}

constexpr const char* kSpin = "const long long start = clock64(); while (clock64() - start < 20000000000) {}";

TEST_F(Runtime, AHangCostsOneResult) {
  gpu::Script script = load(kSmall, kSpin);
  script.timeout_seconds = 0.3;
  EXPECT_THAT(verdict(script), HasSubstr("hung"));
  EXPECT_EQ(verdict(load(kSmall)), "ok");
}

TEST_F(Runtime, ARunningKernelCanBeCancelled) {
  const gpu::Script script = load(kSmall, kSpin);
  std::stop_source source;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    source.request_stop();
  });
  const Result<check::CheckReport> report = process().check({script, {}}, source.get_token());
  ASSERT_FALSE(report);
  EXPECT_EQ(report.error().kind, FailureKind::Cancelled);
  EXPECT_EQ(verdict(load(kSmall)), "ok");
}

TEST_F(Runtime, AProblemTooLargeForTheCardIsRefused) {
  EXPECT_THAT(verdict(load(declare("[m, k] f32", "[k, n] f32", "[m, n] f32", {{1, 600000, 600000, 1}}))),
              HasSubstr("too little memory"));
  EXPECT_EQ(verdict(load(kSmall)), "ok");
}

TEST_F(Runtime, EachMethodTakesItsSamples) {
  const gpu::Script script = load(declare("[m, k] f16", "[k, n] f16", "[m, n] f16", {{1, 512, 512, 512}}));
  ASSERT_EQ(verdict(script), "ok");
  EXPECT_EQ(time(script, {.quick = true, .cublas = false}).ours.samples.size(), 3U);
  EXPECT_EQ(time(script, {.quick = true, .cublas = false, .give_up_above_us = 0.5}).ours.samples.size(), 1U);
  for (const gpu::Method method : gpu::kMethods) {
    const gpu::Comparison times = time(script, {method});
    EXPECT_EQ(times.ours.samples.size(), 10U);
    EXPECT_EQ(times.cublas.value().timing.samples.size(), 10U);
    EXPECT_GT(times.ours.p20, 0);
  }
}

TEST_F(Runtime, CountsWhatAKernelIsKnownToDo) {
  const gpu::Script script = load(declare("[m, k] f32", "[k, n] f32", "[m, n] f32", {{1, 256, 256, 64}}));
  const Result<gpu::Profile> profile = process().profile({script, {}});
  process().prepare_for_timing();
  if (!profile && profile.error().kind == FailureKind::Missing) GTEST_SKIP() << profile.error().message();
  ASSERT_TRUE(profile) << profile.error().message();
  ASSERT_EQ(profile->ours.launches.size(), 1U);
  EXPECT_EQ(profile->ours.launches.front().name, "matmul_plain");
  EXPECT_EQ(profile->ours.launches.front().blocks, 256);
  EXPECT_FALSE(profile->cublas.value().launches.empty());
  if (!profile->why_no_counters.empty()) GTEST_SKIP() << profile->why_no_counters;
  // For each k, a warp reads one sector of A and four of B.
  EXPECT_EQ(profile->ours.value_of("global_load_requests"), 2 * 64 * 2048);
  EXPECT_EQ(profile->ours.value_of("sectors_per_load"), 2.5);
  EXPECT_EQ(profile->ours.value_of("sectors_per_store"), 4);
  EXPECT_GT(profile->cublas->value_of("fma_pipe"), 0);
}

}  // namespace
}  // namespace tilewright
