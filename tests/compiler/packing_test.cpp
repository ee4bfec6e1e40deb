// pack_constants(): which tensors are packed and how, and that any schedule reads them right.

#include "ir/packing.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "compiler/files.h"
#include "cuda/emit.h"
#include "generator/simulation.h"
#include "lower/lower.h"
#include "schedule/problem.h"

namespace tilewright {
namespace {

using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::Not;

std::string with_weights(std::string_view a, std::string_view b, std::string_view further = "",
                         std::string_view formula = "A @ B") {
  return fmt::format("tensor A[m, k] {}\ntensor B{}\ntensor C[m, n] f32\n{}\ncompute C = {}\n", a, b, further,
                     formula);
}

std::string at_sizes(const std::string& problem, int m, int n, int k) {
  return fmt::format("{}size m = {}\nsize n = {}\nsize k = {}\n", problem, m, n, k);
}

std::string packing_text(const std::string& problem, int tensor) {
  return describe_packing(read_schedule(at_sizes(problem, 4, 48, 264)).value().workload, tensor);
}

TEST(Packing, MovesOnlyWhatGainsByIt) {
  EXPECT_EQ(packing_text(with_weights("f16", "[n, k] f16 constant"), kTensorB), "");
  EXPECT_EQ(packing_text(with_weights("f16", "[k, n] f16 constant"), kTensorB), "");
  EXPECT_EQ(packing_text(with_weights("i8", "[k, n] i8"), kTensorB), "");
  EXPECT_EQ(packing_text(with_weights("i8", "[n, k] i8 strided constant"), kTensorB), "");
  EXPECT_EQ(packing_text(with_weights("i8", "[n, k] i8 constant"), kTensorB),
            "[n, k], rows padded to whole 16 bytes");
  EXPECT_THAT(packing_text(with_weights("tf32", "[k, n] tf32 constant"), kTensorB),
              HasSubstr("[n, k], transposed"));
  EXPECT_THAT(packing_text(find_problem("w4a16").value().text, 3), HasSubstr("[k/128, n], transposed"));
  EXPECT_EQ(packing_text(find_problem("fp8_block").value().text, 4), "");
  EXPECT_EQ(packing_text(find_problem("fp8_row").value().text, 4), "");
}

TEST(Packing, TransposesAndPadsWithZeros) {
  const Workload workload =
      read_schedule(at_sizes(with_weights("i8", "[k, n] i8 constant"), 1, 2, 3)).value().workload;
  const PackedTensor copy =
      packed_copy(workload, ir::sample_arguments(workload, workload.sample_sizes()), kTensorB).value();
  const std::array<char, 6> declared{1, 2, 3, 4, 5, 6};
  std::vector<char> packed(copy.bytes, 9);
  pack_on_host(copy, declared.data(), reinterpret_cast<std::byte*>(packed.data()));
  std::array<char, 32> wanted{1, 3, 5};
  std::ranges::copy(std::array<char, 3>{2, 4, 6}, wanted.begin() + 16);
  EXPECT_THAT(packed, ElementsAreArray(wanted));
}

TEST(Packing, KernelsAndThePackerAgreeOnThePitch) {
  for (const char* type : {"u4", "i8", "f16", "tf32"}) {
    const Workload workload =
        read_schedule(at_sizes(with_weights("f16", fmt::format("[n, k] {} constant", type)), 1, 1, 1))
            .value()
            .workload;
    const Packing packing = packing_of(workload, kTensorB).value();
    const ir::Var k = ir::make_var("k", {0, 1 << 20});
    for (long long size = 0; size < 2400; size += 3) {
      const std::array sizes{1LL, 1LL, 1LL, size};
      ASSERT_EQ(ir::evaluate(packing.pitch(k), {{k, size}}),
                packing_rules::lay_out(packing.form, sizes.data(), nullptr).pitch)
          << type << ' ' << size;
    }
  }
}

const Overrides kOddSizes{.sizes = {{std::nullopt, 19, 133, 1051}}};

TEST(Packing, LetsWgmmaTakeOddAndTransposedWeightsWithNoKernelBefore) {
  for (const auto& [a, b] : {std::pair{"f16 strided", "[k, n] f16 constant"},
                             {"e4m3 strided 1056", "[k, n] e4m3 strided constant"}}) {
    const std::string text = write_problem(sample("builtin/hopper_skinny"), with_weights(a, b)).value();
    EXPECT_EQ(generator::simulation_failure(text, default_target(), kOddSizes), "") << b;
    const Lowered lowered = lower(read_schedule(text, kOddSizes).value(), default_target()).value();
    EXPECT_EQ(lowered.program.main_kernel, 0) << b;
    EXPECT_THAT(lowered.nest.text, HasSubstr("B = pack(B)  # once, beforehand: ["));
    EXPECT_THAT(emit_cuda(lowered.program).listing.text, HasSubstr("// B comes packed: ["));
  }
}

TEST(Packing, IsTheWayOutWhenTmaCannotReadAConstant) {
  const std::string text =
      write_problem(sample("tma_matmul"), with_weights("f16 strided", "[n, k] f16 constant")).value();
  EXPECT_THAT(generator::simulation_failure(text, default_target(), kOddSizes),
              HasSubstr("add pack_constants() to pad them once"));
  EXPECT_TRUE(
      lower(read_schedule(text + "pack_constants()\n", {.sizes = {{std::nullopt, 64, 128, 1051}}}).value(),
            default_target()));
}

TEST(Packing, PlainThreadsReadPackedWeightsScalesAndZeroPoints) {
  const std::string problem =
      with_weights("f16", "[k, n] u4 constant",
                   "tensor s[n, k/32] f16 constant\ntensor z[n, k/32] u4 constant", "A @ ((B - z) * s)");
  const std::string text = write_problem(sample("dynamic_m"), problem).value() + "pack_constants()\n";
  EXPECT_EQ(generator::simulation_failure(text, default_target(), {.sizes = {{std::nullopt, 5, 35, 161}}}),
            "");
}

TEST(Packing, FunctionsSpeakOfThePackedFormOnEveryLine) {
  const std::string text =
      "param packed = 1 in 0, 1\n" + at_sizes(with_weights("i8", "[k, n] i8 constant"), 1, 5, 20) +
      "let row = row_bytes(B)\nrequire row == choose(packed, 32, 5) and contiguous(B, k) == packed\n"
      "if packed: pack_constants()\n";
  EXPECT_TRUE(read_schedule(text));
  const Result<Schedule> declared = read_schedule(text, {.knobs = {{"packed", "0"}}});
  EXPECT_THAT(print_nest(declared.value()).text, Not(HasSubstr("pack(")));
}

TEST(Packing, AConditionThatCouldDependOnItIsRefused) {
  const std::string problem = at_sizes(with_weights("i8", "[k, n] i8 constant"), 1, 5, 20);
  for (const char* steps :
       {"if row_bytes(B) % 16: pack_constants()\n", "let odd = 1\nif odd: pack_constants()\n"})
    EXPECT_THAT(read_schedule(problem + steps).error().message(), HasSubstr("use a knob, or no condition"));
}

}  // namespace
}  // namespace tilewright
