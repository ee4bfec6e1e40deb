// Results that need no reference, read back from the card bit for bit.

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "check/hash.h"
#include "gpu/gpu_test.h"
#include "gpu/session.h"
#include "runner/build.h"
#include "simulate/simulate.h"
#include "support/file.h"

namespace tilewright {
namespace {

template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message());
  return std::move(*result);
}

class KnownAnswers : public GpuTest {
 protected:
  static std::vector<float> run(const std::string& path, const Overrides& overrides,
                                const check::Given& given) {
    return run_text(must(read_file(path, 1 << 20)), overrides, given);
  }

  /// All of C after a call on those inputs, or on random ones.
  static std::vector<float> run_text(const std::string& text, const Overrides& overrides,
                                     const check::Given& given) {
    ::setenv("NVIDIA_TF32_OVERRIDE", "1", 1);
    static gpu::Session& session = *must(gpu::Session::open(0)).release();
    Build build = must(lower_request({text, overrides}, &card()));
    static CompilerPool compilers;
    must(compile_build(build, own_architecture(card()), compilers, kCompileSeconds, {}).map([] {
      return true;
    }));
    const auto residency =
        must(session.load(build.binary.cubin, gpu::shapes_of(build.program, build.symbols)));
    const gpu::Script script =
        must(gpu::write_script(build.program, [&](int kernel) { return residency[kernel]; }));
    const check::Trial trial(script.workload, script.arguments,
                             {.data = given ? check::Data::Given : check::Data::Random, .given = given});
    const std::vector<std::byte> bytes = must(session.output(script, trial));

    const DataType type = script.workload.tensors[kTensorC].type;
    std::vector<float> values;
    for (std::size_t at = 0; at < bytes.size(); at += bytes_of(type))
      values.push_back(decode(stored_as(type), &bytes[at]));
    return values;
  }
};

TEST_F(KnownAnswers, AnF32IdentityKeepsValuesAbove2048) {
  constexpr int kSide = 96;
  const auto value = [](std::int64_t row, std::int64_t column) {
    return static_cast<float>(2049 + (2 * ((row * kSide) + column)));
  };
  const check::Given inputs = [&](int tensor, const check::Position& at) {
    if (tensor == kTensorB) return value(at[Axis::K], at[Axis::N]);
    return at[Axis::M] == at[Axis::K] ? 1.0F : 0.0F;
  };
  std::vector<float> expected(kSide * kSide);
  for (int i = 0; i < kSide * kSide; ++i) expected[i] = value(i / kSide, i % kSide);
  for (const char* path :
       {"samples/bmm_rfactor.tw", "samples/two_level_reduction.tw", "samples/dynamic_m.tw"}) {
    EXPECT_TRUE(run(path, {.sizes = {{1, kSide, kSide, kSide}}}, inputs) == expected) << path;
  }
}

TEST_F(KnownAnswers, SplitFloatsMeetExtremeValuesAsF32Does) {
  using Limits = std::numeric_limits<float>;
  constexpr int kSide = 32;
  const std::array values{Limits::max(), -Limits::infinity(), Limits::quiet_NaN(), 0x1.00802p-115F,
                          0x1.004p-124F};
  const check::Given inputs = [&](int tensor, const check::Position& at) {
    if (at[Axis::K] != 0) return 0.0F;
    return tensor == kTensorB ? 0.5F : values.at(at[Axis::M] % values.size());
  };
  const std::vector<float> c = run("samples/builtin/warp_mma.tw",
                                   {.sizes = {{1, kSide, kSide, 8}},
                                    .knobs = {{"m_each", "1"}, {"n_each", "2"}},
                                    .type = DataType::TF32X3},
                                   inputs);
  for (std::size_t row = 0; row < values.size(); ++row)
    EXPECT_THAT(c.at(row * kSide), testing::NanSensitiveFloatEq(values.at(row) / 2)) << row;
}

/// Of either sign and over a dozen binades, so that most terms lose bits as they are aligned.
float scattered(DataType type, int tensor, std::int64_t row, std::int64_t k) {
  const std::uint64_t bits = check::mix((((row * 4096) + k) * 2) + tensor + 1);
  const float fraction = static_cast<float>(bits & 0xffffffU) / 0x800000 - 1;
  return round_to(stored_as(type), std::ldexp(fraction, static_cast<int>((bits >> 32U) % 12) - 6));
}

TEST_F(KnownAnswers, TheSimulatorAddsAsTheTensorCoresDoBitForBit) {
  if (card().arch != default_target().name) GTEST_SKIP() << "needs a Hopper GPU";
  constexpr std::int64_t kSide = 64;
  constexpr std::int64_t kDepth = 256;
  using enum DataType;
  for (const DataType type : {F16, BF16, TF32, E4M3, E5M2}) {
    for (const bool is_wgmma : {true, false}) {
      // Hopper has no FP8 mma of its own, and widens the operands to f16.
      if (!is_wgmma && bits_of(type) == 8) continue;
      const std::string text = fmt::format(
          "tensor A[m, k] {0}\ntensor B[n, k] {0}\ntensor C[m, n] f32\ncompute C = A @ B\n"
          "size m = {1}\nsize n = {1}\nsize k = {2}\nmo, mi = split(m, {3})\nno, ni = split(n, 8)\n"
          "ko, ks, ki = split(k, 4, mma_depth())\nreorder(mo, no, ko, ks, mi, ni, ki)\n"
          "cache_read(A, shared, at=ko)\ncache_read(B, shared, at=ko)\ntensorize(mi, ni, ki, {4})\n",
          name_of(type), kSide, kDepth, is_wgmma ? 64 : 16, is_wgmma ? "wgmma" : "mma");
      const check::Given inputs = [&](int tensor, const check::Position& at) {
        return scattered(type, tensor, at[tensor == kTensorA ? Axis::M : Axis::N], at[Axis::K]);
      };

      std::array<std::vector<std::byte>, 2> operands;
      for (const int tensor : {kTensorA, kTensorB}) {
        operands.at(tensor).resize(bytes_for(kSide * kDepth, type));
        for (std::int64_t i = 0; i < kSide * kDepth; ++i)
          encode(stored_as(type), scattered(type, tensor, i / kDepth, i % kDepth),
                 &operands.at(tensor)[i * bytes_of(type)]);
      }
      std::vector<float> simulated(kSide * kSide);
      const ir::Program program = must(lower_request({text, {}}, &card())).program;
      ASSERT_TRUE(simulate::run(program,
                                ir::sample_arguments(program.workload, program.workload.sample_sizes()),
                                {operands[0], operands[1], std::as_writable_bytes(std::span(simulated))}));
      const std::vector<float> real = run_text(text, {}, inputs);
      EXPECT_TRUE(real == simulated) << text
                                     << fmt::format("GPU {:a}\nsimulator {:a}",
                                                    fmt::join(std::span(real).first(24), " "),
                                                    fmt::join(std::span(simulated).first(24), " "));
    }
  }
}

TEST_F(KnownAnswers, HalfOnesSumTo4096) {
  std::vector<const char*> paths{"samples/dynamic_m.tw"};
  if (find_target(card().arch)->has_wgmma)
    paths.insert(paths.end(), {"samples/tma_matmul.tw", "samples/hopper_persistent.tw"});
  for (const char* path : paths) {
    const std::vector<float> c = run(path, {.sizes = {{1, 72, 40, 4096}}, .type = DataType::F16},
                                     [](int, const check::Position&) { return 1.0F; });
    EXPECT_EQ(std::ranges::count(c, 4096.0F), 72 * 40) << path;
  }
}

TEST_F(KnownAnswers, SplitKGivesTheSameBitsEachTime) {
  const Overrides large{.sizes = {{std::nullopt, 300, 200, 5000}}};
  const std::vector<float> first = run("tests/cases/split_k_with_epilogue.tw", large, {});
  ASSERT_EQ(first.size(), 300U * 200U);
  for (int again = 0; again < 3; ++again)
    EXPECT_TRUE(run("tests/cases/split_k_with_epilogue.tw", large, {}) == first);
}

}  // namespace
}  // namespace tilewright
