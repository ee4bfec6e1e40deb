// The check against kernels on the CPU that scale and convert their operands, rightly and wrongly.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "check/judge.h"
#include "check/plan.h"
#include "ir/operands.h"
#include "numeric/functions.h"
#include "schedule/schedule.h"

namespace tilewright::check {
namespace {

enum class Flaw : std::uint8_t {
  None,
  ScaleOfNextRow,
  ScaleOfNextBlock,
  SwappedNibbles,
  DroppedStep,
  DroppedTerm
};

/// Does what the plan says, in f32, and as a flawed kernel would.
class PlannedKernel {
 public:
  PlannedKernel(const Trial& trial, Flaw flaw)
      : trial_(trial), plan_(plan_product(trial.workload())), flaw_(flaw) {}

  [[nodiscard]] float result(Position at) const {
    constexpr int kStep = 16;
    const std::int64_t k = trial_.arguments().sizes[Axis::K];
    const std::optional<Formula> scale = plan_.scale();
    float total = 0;
    for (std::int64_t first = 0; first < k; first += kStep) {
      float part = 0;
      for (at[Axis::K] = first; at[Axis::K] < std::min(first + kStep, k); ++at[Axis::K]) {
        if (flaw_ == Flaw::DroppedTerm && at[Axis::K] == k - 1) continue;
        part += operand(plan_.operands[0], at) * operand(plan_.operands[1], at);
      }
      at[Axis::K] = first;
      if (flaw_ != Flaw::DroppedStep || first != kStep) total += scale ? part * of(*scale, at) : part;
    }
    return of(plan_.epilogue, at, total);
  }

 private:
  [[nodiscard]] float operand(const OperandPlan& plan, const Position& at) const {
    return round_to(plan.type, of(plan.formula, at));
  }

  [[nodiscard]] float element(int index, Position at) const {
    const Tensor& tensor = trial_.workload().tensors[index];
    const Sizes& sizes = trial_.arguments().sizes;
    const auto move = [&](Axis axis) { at[axis] = (at[axis] + tensor.blocks[axis]) % sizes[axis]; };
    if (index > kTensorC && flaw_ == Flaw::ScaleOfNextRow) move(tensor.has(Axis::M) ? Axis::M : Axis::N);
    // Only in one block, so that most of the sum is right.
    if (index > kTensorC && flaw_ == Flaw::ScaleOfNextBlock && at[Axis::K] < tensor.blocks[Axis::K])
      move(Axis::K);
    if (is_packed(tensor.type) && flaw_ == Flaw::SwappedNibbles && at[Axis::K] < 2) at[Axis::K] ^= 1;
    return static_cast<float>(trial_.value(index, trial_.offset_of(index, at)));
  }

  [[nodiscard]] float of(const Formula& formula, const Position& at, float sum = 0) const {
    std::array<double, kMostArguments> x{};
    for (std::size_t i = 0; i < formula.operands.size(); ++i) x.at(i) = of(formula.operands[i], at, sum);
    switch (formula.kind) {
      case Formula::Kind::Product: return sum;
      case Formula::Kind::Number: return formula.number;
      case Formula::Kind::Scalar: return trial_.arguments().scalars[formula.index];
      case Formula::Kind::Tensor: return element(formula.index, at);
      case Formula::Kind::Add: return static_cast<float>(x[0] + x[1]);
      case Formula::Kind::Subtract: return static_cast<float>(x[0] - x[1]);
      case Formula::Kind::Multiply: return static_cast<float>(x[0] * x[1]);
      case Formula::Kind::Function: break;
    }
    return static_cast<float>(element_functions()[formula.index].reference(x.data()));
  }

  const Trial& trial_;
  ProductPlan plan_;
  Flaw flaw_;
};

struct Quantised {
  const char* a;
  const char* b;
  const char* further;
  const char* formula;
};

std::string verdict_on(const Quantised& problem, std::int64_t k, Flaw flaw) {
  constexpr int kRows = 4;
  constexpr int kColumns = 5;
  const Workload workload =
      read_schedule(
          fmt::format("tensor A[m, k] {}\ntensor B[n, k] {}\ntensor C[m, n] bf16\n{}\ncompute C = {}\n"
                      "size m = {}\nsize n = {}\nsize k = {}\n",
                      problem.a, problem.b, problem.further, problem.formula, kRows, kColumns, k))
          .value()
          .workload;
  const bool is_fp8 = plan_product(workload).type() == DataType::E4M3;
  Verdict verdict("test", 1);
  for (const Trial& trial :
       plan_trials(workload, ir::sample_arguments(workload, workload.sample_sizes()), is_fp8 ? 128 : 0, {})) {
    const PlannedKernel kernel(trial, flaw);
    Judge judge(trial);
    for (int i = 0; i < kRows * kColumns; ++i) {
      const Position at{{0, i / kColumns, i % kColumns, 0}};
      judge.compare(at, as_stored(trial.rules().output, kernel.result(at)));
    }
    verdict.add(trial, judge.findings(), judge.compared());
    if (verdict.has_fault()) break;
  }
  const CheckReport report = verdict.report();
  return report.fault ? report.fault->message : "ok";
}

constexpr const char* kBlockScales = "tensor sa[k/128, m] f32\ntensor sb[n/2, k/128] f32";
constexpr std::array kQuantised{
    Quantised{"e4m3", "e4m3", kBlockScales, "(A * sa) @ (B * sb)"},
    Quantised{"i8", "i8", kBlockScales, "(A * sa) @ (B / sb)"},
    Quantised{"bf16", "u4", "tensor s[n, k/128] bf16", "A @ ((B - 8) * s)"},
    Quantised{"bf16", "e2m1", "tensor s[n, k/32] e8m0", "A @ (B * s)"},
    Quantised{"f16", "u4", "tensor s[k/80, n] f16\ntensor z[k/80, n] u4", "A @ ((B - z) * s)"},
    Quantised{"f16", "i8", "tensor s[n, k/64] f32", "A @ (B * s)"},
    Quantised{"e4m3", "i4", "tensor s[n, k/128] f32", "A @ (B * s)"},
};

TEST(QuantisedCheck, AcceptsRightKernels) {
  for (const Quantised& problem : kQuantised) {
    for (const std::int64_t k : {0, 1, 33, 1000})
      EXPECT_EQ(verdict_on(problem, k, Flaw::None), "ok") << problem.b << " " << problem.formula << " " << k;
  }
}

TEST(QuantisedCheck, AcceptsWhatTheRoundingOfAnOperandDoes) {
  for (const char* formula : {"A @ ((B - 7.3) * s)", "(A * 0.3) @ (B * s / 3)", "tanh(A) @ exp(B * s / 16)",
                              "(A / s2) @ (B / (s + 3))", "(A * s2 + 1) @ (B * s - s)"}) {
    for (const std::int64_t k : {1, 2, 300}) {
      EXPECT_EQ(verdict_on({"bf16", "u4", "tensor s[n, k/32] f32\ntensor s2[m] f32", formula}, k, Flaw::None),
                "ok")
          << formula << " " << k;
    }
  }
}

TEST(QuantisedCheck, FindsEachPlantedFaultInALongSum) {
  for (const Quantised& problem : kQuantised) {
    for (const Flaw flaw : {Flaw::ScaleOfNextRow, Flaw::ScaleOfNextBlock, Flaw::SwappedNibbles,
                            Flaw::DroppedStep, Flaw::DroppedTerm}) {
      if (flaw == Flaw::SwappedNibbles && !is_packed(parse_type(problem.b).value())) continue;
      EXPECT_THAT(verdict_on(problem, 4096, flaw), testing::HasSubstr("should be"))
          << problem.b << " " << problem.formula << " " << static_cast<int>(flaw);
    }
  }
}

TEST(QuantisedCheck, PacksTheFirstOfTwoElementsLowAndStartsEachRowOnAByte) {
  const Workload workload = read_schedule(
                                "tensor A[m, k] bf16\ntensor B[n, k] u4\ntensor C[m, n] bf16\n"
                                "compute C = A @ B\nsize m = 1\nsize n = 2\nsize k = 3\n")
                                .value()
                                .workload;
  const ir::Arguments arguments = ir::sample_arguments(workload, workload.sample_sizes());
  const Given counting = [](int, const Position& at) {
    return static_cast<float>(1 + (3 * at[Axis::N]) + at[Axis::K]);
  };
  std::vector<std::byte> bytes(ir::bytes_spanned(workload, arguments, kTensorB));
  Trial(workload, arguments, {.data = Data::Given, .given = counting}).fill(kTensorB, 0, bytes);
  EXPECT_THAT(bytes,
              testing::ElementsAre(std::byte{0x21}, std::byte{0xf3}, std::byte{0x54}, std::byte{0xf6}));
}

}  // namespace
}  // namespace tilewright::check
