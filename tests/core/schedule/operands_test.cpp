#include "ir/operands.h"

#include <fmt/core.h>

#include "core/schedule/reading.h"
#include "ir/call.h"

namespace tilewright::testing {
namespace {

std::string quantised(std::string_view a, std::string_view b, std::string_view further,
                      std::string_view formula) {
  return fmt::format(
      "tensor A[m, k] {}\ntensor B[n, k] {}\ntensor C[m, n] bf16\n{}\ncompute C = {}\n"
      "size m = 5\nsize n = 130\nsize k = 257\n",
      a, b, further, formula);
}

/// "TYPE: left | right | scale of the sums | epilogue", with a ! after each operand that is converted.
std::string plan_text(std::string_view a, std::string_view b, std::string_view further,
                      std::string_view formula) {
  Workload workload = accepted(quantised(a, b, further, formula)).workload;
  const ProductPlan plan = plan_product(workload);
  workload.product = {};
  std::string text = fmt::format("{}: ", name_of(plan.type()));
  for (const OperandPlan& operand : plan.operands)
    text += formula_text(workload, operand.formula) + (operand.is_converted ? "! | " : " | ");
  const std::optional<Formula> scale = plan.scale();
  return text + (scale ? formula_text(workload, *scale) : "") + " | " + formula_text(workload, plan.epilogue);
}

TEST(Operands, AScaleGoesToTheEpilogueToTheSumsOrToTheOperand) {
  const auto with = [](std::string_view scale) {
    return plan_text("e4m3", "e4m3", fmt::format("tensor s[{}] f32", scale), "A @ (B * s)");
  };
  EXPECT_EQ(with("n/128"), "e4m3: A | B |  | A @ B * s");
  EXPECT_EQ(with("k/96, n"), "e4m3: A | B | s | A @ B");
  EXPECT_EQ(with("n, k/80"), "bf16: A! | B * s! |  | A @ B");
  EXPECT_EQ(
      plan_text("bf16", "u4", "tensor s[n, k/128] bf16\ntensor t[] f32", "relu(A @ (2 * (B - 8) * s / t))"),
      "bf16: A | (B - 8) * s! |  | relu(A @ B * 2 / t)");
  EXPECT_EQ(plan_text("i8", "i8", "tensor s[m, k/32] f32", "(A / s) @ B"), "i8: A | B | 1 / s | A @ B");
}

TEST(Operands, MeetInTheNarrowestTypeThatLosesNothingOfEither) {
  const auto type = [](std::string_view a, std::string_view b, std::string_view formula = "A @ B") {
    return name_of(plan_product(accepted(quantised(a, b, "", formula)).workload).type());
  };
  EXPECT_EQ(type("f16", "i8"), "f16");
  EXPECT_EQ(type("e2m1", "bf16"), "bf16");
  EXPECT_EQ(type("f16", "bf16"), "tf32");
  EXPECT_EQ(type("bf16", "f32"), "f32");
  EXPECT_EQ(type("tf32x3", "u4"), "tf32x3");
  EXPECT_EQ(type("e4m3", "e2m1"), "e4m3");
  EXPECT_EQ(type("e5m2", "u4"), "bf16");
  EXPECT_EQ(type("i8", "u4", "A @ (B - 8)"), "i8");
  EXPECT_EQ(type("i8", "u4", "A @ (B - 7.5)"), "bf16");
  EXPECT_EQ(type("i8", "e4m3"), "bf16");
}

TEST(Operands, TheLastBlockMayBeShortAndARowOfNibblesEndsOnAByte) {
  const Workload workload =
      accepted("param group = 128\n" +
               quantised("bf16", "torch.uint4", "tensor s[k/group, n/(2 * 32)] e8m0", "A @ (B * s)"))
          .workload;
  const ir::Arguments arguments = ir::sample_arguments(workload, workload.sample_sizes());
  EXPECT_EQ(ir::bytes_spanned(workload, arguments, kTensorB), 130 * 129);
  EXPECT_EQ(ir::bytes_spanned(workload, arguments, 3), 3 * 3);
  EXPECT_EQ(formula_text(workload, workload.formula), "A @ (B * s)");
}

TEST(Operands, AnotherTypeLeavesQuantisedWeightsAsTheyAre) {
  Overrides half;
  half.type = DataType::F16;
  const Workload workload =
      accepted(quantised("bf16", "u4", "tensor s[n, k/32] bf16", "A @ (B * s)"), half).workload;
  for (const Tensor& tensor : workload.tensors)
    EXPECT_EQ(tensor.type, tensor.name == "B" ? DataType::U4 : DataType::F16);
}

TEST(Operands, MistakesAreRefusedWithAWayOut) {
  const auto refusal = [](std::string_view further, std::string_view formula, std::string_view b = "u4") {
    return errors_of(quantised("bf16", b, further, formula));
  };
  using ::testing::HasSubstr;
  EXPECT_THAT(refusal("tensor s[m, k/32] f32", "A @ (B * s)"),
              HasSubstr("s has the axis m, which B lacks; index it by n instead, or apply it to A"));
  EXPECT_THAT(refusal("tensor s[n, k/32] f32", "A @ B * s"),
              HasSubstr("apply it to an operand, as in A @ (B * s)"));
  EXPECT_THAT(refusal("tensor s[m] f32", "A * s @ B"), HasSubstr("needs brackets"));
  EXPECT_THAT(refusal("tensor s[m, n, k/32] f32", "A @ (B * s)"), HasSubstr("s has m, n and k"));
  EXPECT_THAT(refusal("tensor s[n, k/0] f32", "A @ (B * s)"), HasSubstr("a block"));
  EXPECT_THAT(refusal("", "A @ (B * C)"), HasSubstr("C cannot stand in the formula of B"));
  EXPECT_THAT(refusal("", "(A * B) @ B"), HasSubstr("written A @ B"));
  EXPECT_THAT(refusal("", "A @ 2"), HasSubstr("this side lacks B"));
  EXPECT_THAT(refusal("", "A @ B", "e8m0"), HasSubstr("cannot be e8m0"));
  EXPECT_THAT(refusal("", "A @ B", "u4 strided 259"), HasSubstr("an even number of elements; try 260"));
  std::string text = quantised("bf16", "u4", "", "A @ B");
  EXPECT_THAT(errors_of(std::string(text).replace(text.find("n, k"), 4, "n, k/2")),
              HasSubstr("write k alone"));
  EXPECT_THAT(errors_of(text.replace(text.find("n] bf16"), 7, "n] i4")), HasSubstr("C cannot be i4"));
}

}  // namespace
}  // namespace tilewright::testing
