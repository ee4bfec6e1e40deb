#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "check/judge.h"

namespace tilewright::check {
namespace {

using testing::HasSubstr;
using Kind = Formula::Kind;

Workload matmul(DataType input, DataType output, std::int64_t m, std::int64_t n, std::int64_t k) {
  Workload workload;
  workload.tensors = {
      {"A", {Axis::M, Axis::K}, input}, {"B", {Axis::K, Axis::N}, input}, {"C", {Axis::M, Axis::N}, output}};
  workload.sizes[Axis::M].value = m;
  workload.sizes[Axis::N].value = n;
  workload.sizes[Axis::K].value = k;
  return workload;
}

/// A kernel on the CPU, with the flaws that a check must find.
struct Kernel {
  DataType accumulator = DataType::F32;
  std::int64_t dropped_terms = 0;
  bool truncates_to_tf32 = false;
  std::function<float(float)> epilogue = [](float sum) { return sum; };
  std::function<void(std::vector<std::byte>&)> spoil = [](auto&) {};

  [[nodiscard]] std::vector<std::byte> run(const Trial& trial) const {
    const Sizes& sizes = trial.arguments().sizes;
    const DataType element = stored_as(trial.workload().tensors[kTensorC].type);
    std::vector<std::byte> c(trial.span(kTensorC) * bytes_of(element));
    trial.fill(kTensorC, 0, c);
    const auto operand = [&](int tensor, const Position& at) {
      const float value = trial.value(tensor, trial.offset_of(tensor, at));
      return truncates_to_tf32 ? std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & ~0x1fffU) : value;
    };
    for (Position at : sample_positions(sizes, 1 << 20, 0)) {
      float sum = 0;
      for (; at[Axis::K] < sizes[Axis::K] - dropped_terms; ++at[Axis::K]) {
        sum = round_to(accumulator, sum + (operand(kTensorA, at) * operand(kTensorB, at)));
      }
      encode(element, epilogue(sum), &c[trial.offset_of(kTensorC, at) * bytes_of(element)]);
    }
    spoil(c);
    return c;
  }
};

/// The fault's message, or "ok".
std::string verdict(const Workload& workload, const Kernel& kernel) {
  CheckReport report;
  const ir::Arguments arguments = ir::sample_arguments(workload, workload.sample_sizes());
  for (const Trial& trial : plan_trials(workload, arguments, {.infinities = true})) {
    Judge judge(trial);
    judge.compare_all(kernel.run(trial), 1 << 30);
    judge.conclude(report);
  }
  return report.fault ? report.fault->message : "ok";
}

TEST(Check, AcceptsARightKernelOfEveryTypeAndDepth) {
  for (const DataType type : {DataType::F32, DataType::TF32, DataType::F16, DataType::BF16}) {
    for (const std::int64_t k : {0, 1, 33, 1000}) {
      EXPECT_EQ(verdict(matmul(type, type, 5, 6, k), {.truncates_to_tf32 = type == DataType::TF32}), "ok");
    }
  }
}

TEST(Check, FindsOneDroppedTermInALongSum) {
  EXPECT_THAT(verdict(matmul(DataType::BF16, DataType::BF16, 3, 3, 20000), {.dropped_terms = 1}),
              HasSubstr("on integer inputs"));
}

TEST(Check, FindsSumsKeptInHalfPrecision) {
  for (const std::int64_t k : {8, 20000}) {
    EXPECT_THAT(verdict(matmul(DataType::F16, DataType::F16, 3, 3, k), {.accumulator = DataType::F16}),
                HasSubstr("should be"));
  }
}

TEST(Check, FindsTf32WhereF32WasAsked) {
  EXPECT_THAT(verdict(matmul(DataType::F32, DataType::F32, 8, 8, 64), {.truncates_to_tf32 = true}),
              HasSubstr("on random inputs"));
}

TEST(Check, FindsAnInfinityThatBecameANan) {
  const Kernel kernel{.epilogue = [](float sum) { return sum + (0 * sum); }};
  EXPECT_THAT(verdict(matmul(DataType::F32, DataType::F32, 16, 16, 8), kernel), HasSubstr("infinities"));
}

TEST(Check, FollowsTheEpilogue) {
  Workload workload = matmul(DataType::F32, DataType::F32, 8, 8, 16);
  workload.formula = {Kind::Silu, 0, 0, {{Kind::Multiply, 0, 0, {{Kind::Number, 0.3F}, {Kind::Product}}}}};
  const auto silu = [](float x) { return x / (1 + std::exp(-x)); };
  EXPECT_EQ(verdict(workload, {.epilogue = [&](float sum) { return silu(0.3F * sum); }}), "ok");
  EXPECT_THAT(verdict(workload, {.epilogue = [&](float sum) { return 0.3F * silu(sum); }}),
              HasSubstr("should be"));
}

TEST(Check, FindsWrittenPaddingAndUnwrittenElements) {
  Workload workload = matmul(DataType::F32, DataType::F32, 4, 5, 3);
  workload.tensors[kTensorC].strided = true;
  workload.tensors[kTensorC].sample_row_stride = 8;
  EXPECT_EQ(verdict(workload, {}), "ok");
  EXPECT_THAT(verdict(workload, {.spoil = [](auto& c) { c[6 * 4] = std::byte{0}; }}), HasSubstr("padding"));
  EXPECT_EQ(verdict(workload, {.spoil = [](auto& c) { std::fill_n(&c[9 * 4], 4, kPoison); }}),
            "C[m=1, n=1] was never written");
}

TEST(Trial, PiecesOfATensorAgreeWithTheWhole) {
  Workload workload = matmul(DataType::F16, DataType::F16, 7, 5, 9);
  workload.tensors[kTensorA].strided = true;
  workload.tensors[kTensorA].sample_row_stride = 12;
  const Trial trial(workload, ir::sample_arguments(workload, workload.sample_sizes()), Data::Random, 3);
  std::vector<std::byte> whole(trial.span(kTensorA) * 2);
  std::vector<std::byte> pieces(whole.size());
  trial.fill(kTensorA, 0, whole);
  trial.fill(kTensorA, 0, std::span(pieces).first(20));
  trial.fill(kTensorA, 10, std::span(pieces).subspan(20));
  EXPECT_EQ(pieces, whole);
  EXPECT_EQ(find_unpoisoned(std::span(whole).subspan(18, 6)), std::nullopt);
}

TEST(SamplePositions, KeepsToItsCountAndTakesTheCorners) {
  const std::vector<Position> positions = sample_positions({{24, 16384, 512, 64}}, 1000, 1);
  EXPECT_THAT(positions.size(), testing::AllOf(testing::Gt(600), testing::Le(1000)));
  EXPECT_EQ(positions.front(), (Position{{0, 0, 0, 0}}));
  EXPECT_EQ(positions.back(), (Position{{23, 16383, 511, 0}}));
  EXPECT_EQ(sample_positions({{2, 7, 9, 1}}, 1000, 1).size(), 126);
}

}  // namespace
}  // namespace tilewright::check
