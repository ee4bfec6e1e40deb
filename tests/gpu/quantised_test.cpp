// Every way of decoding and scaling, on the card.

#include <fmt/core.h>

#include "gpu/gpu_test.h"
#include "schedule/problem.h"
#include "support/file.h"

namespace tilewright {
namespace {

class QuantisedOnGpu : public GpuTest {
 protected:
  using Knobs = std::map<std::string, std::string>;

  static void expect_right(const std::vector<std::string>& problems, const char* schedule,
                           const Knobs& knobs) {
    const std::string text = read_file(fmt::format("samples/builtin/{}.tw", schedule), 1 << 20).value();
    in_parallel(problems.size(), [&](std::size_t index) {
      const Overrides overrides{.sizes = {{std::nullopt, 52, 520, 1097}}, .knobs = knobs};
      const Result<CheckOutcome> outcome = jobs::check(
          runner(), {write_problem(text, problems[index]).value(), overrides}, {CheckOn::Gpu, 1, true});
      ASSERT_TRUE(outcome) << problems[index] << outcome.error().message();
      EXPECT_TRUE(outcome->ok) << problems[index] << outcome->failure;
    });
  }

  /// Those that are converted to 16 bits: in pairs, and with f32 scales singly.
  static std::vector<std::string> narrow_weights() {
    std::vector<std::string> problems{find_problem("mxfp4").value().text};
    for (const char* wide : {"f16", "bf16"}) {
      for (const std::string_view narrow : {"u4", "i4", "e2m1", "i8"}) {
        // Constant weights are interleaved.
        for (const auto& [scale, promise] :
             {std::pair(wide, ""), {wide, "constant"}, {"f32", ""}, {"f32", "constant"}}) {
          problems.push_back(
              fmt::format("tensor A[m, k] {}\ntensor B[n, k] {} {}\ntensor C[m, n] f32\ntensor s[n, k/64] "
                          "{}\ntensor z[k/64, n] i4\n"
                          "compute C = A @ ({})\n",
                          wide, narrow, promise, scale, narrow == "e2m1" ? "B * s + z" : "(B - z) * s"));
        }
      }
    }
    return problems;
  }
};

TEST_F(QuantisedOnGpu, MmaIsRight) {
  std::vector<std::string> problems = narrow_weights();
  problems.push_back(find_problem("tf32x3").value().text);
  if (find_target(card().arch)->sm >= info(DataType::E4M3).least_sm)
    problems.push_back(find_problem("fp8_block").value().text);
  expect_right(problems, "warp_mma", {{"m_each", "2"}, {"n_each", "4"}});
  expect_right({find_problem("w4a16").value().text}, "warp_converted",
               {{"m_each", "8"}, {"fill", "0"}, {"k_runs", "2"}});
}

TEST_F(QuantisedOnGpu, WgmmaIsRight) {
  if (card().arch != default_target().name) GTEST_SKIP() << "needs a Hopper GPU";
  std::vector<std::string> problems = narrow_weights();
  problems.push_back(find_problem("tf32x3").value().text);
  expect_right(problems, "hopper_converted", {{"width", "32"}, {"k_slices", "4"}, {"per_sm", "1"}});
  expect_right({find_problem("fp8_block").value().text}, "hopper_cooperative",
               {{"m_blocks", "1"}, {"warpgroups", "1"}, {"tile_n", "160"}});
}

}  // namespace
}  // namespace tilewright
