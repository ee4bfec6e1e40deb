#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "check/bounds.h"
#include "check/judge.h"
#include "check/plan.h"
#include "numeric/functions.h"
#include "schedule/schedule.h"

namespace tilewright::check {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kSide = 12;
constexpr const char* kScales = "tensor a_scale[m] f32\ntensor b_scale[n] f32\n";

Workload matmul(std::string_view input, std::string_view output, std::int64_t k,
                std::string_view formula = "A @ B", std::string_view further = "") {
  const Result<Schedule> schedule =
      read_schedule(fmt::format("tensor A[m, k] {0}\ntensor B[n, k] {0}\ntensor C[m, n] {1}\n{2}compute C = "
                                "{3}\nsize m = {4}\nsize n = {4}\nsize k = {5}\n",
                                input, output, further, formula, kSide, k));
  if (!schedule) throw std::runtime_error(schedule.error().message());
  return schedule->workload;
}

/// One element of C, as a kernel's epilogue sees it.
struct Element {
  const Trial& trial;
  Position at;
  float sum;

  [[nodiscard]] float of(int tensor, std::int64_t columns_on = 0) const {
    Position place = at;
    place[Axis::N] = (at[Axis::N] + columns_on) % kSide;
    return static_cast<float>(trial.value(tensor, trial.offset_of(tensor, place)));
  }
};

float scaled(const Element& e) { return e.sum * e.of(3) * e.of(4); }

/// A kernel on the CPU, with the flaws that a check must find.
struct Kernel {
  DataType accumulator = DataType::F32;
  std::int64_t dropped_terms = 0;
  bool truncates_to_tf32 = false;
  std::int64_t promotes_every = 0;  ///< If not 0, it adds as FP8 tensor cores do.
  std::int64_t promised_depth = promotes_every;
  std::function<float(const Element&)> epilogue;

  /// Each addend and the sum are cut to 13 bits below the leading bit of the largest.
  static double add_as_fp8_cores(double sum, std::span<const double> terms) {
    const auto cut = [](double value, double largest) {
      return largest == 0 || !std::isfinite(largest)
                 ? value
                 : std::ldexp(std::trunc(std::ldexp(value, 13 - std::ilogb(largest))),
                              std::ilogb(largest) - 13);
    };
    double largest = std::abs(sum);
    for (const double term : terms) largest = std::max(largest, std::abs(term));
    sum = cut(sum, largest);
    for (const double term : terms) sum += cut(term, largest);
    return cut(sum, std::abs(sum));
  }

  [[nodiscard]] double sum(const Trial& trial, Position at) const {
    const auto operand = [&](int tensor) {
      const auto value = static_cast<float>(trial.value(tensor, trial.offset_of(tensor, at)));
      return truncates_to_tf32 ? std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & ~0x1fffU) : value;
    };
    std::vector<double> terms;
    for (; at[Axis::K] < trial.arguments().sizes[Axis::K] - dropped_terms; ++at[Axis::K])
      terms.push_back(double{operand(kTensorA)} * operand(kTensorB));
    double total = 0;
    if (promotes_every == 0) {
      for (const double term : terms) total = as_stored(format_of(accumulator), total + term);
      return total;
    }
    double partial = 0;
    for (std::int64_t i = 0; i < std::ssize(terms); i += 32) {
      if (i % promotes_every == 0) total = static_cast<float>(total + std::exchange(partial, 0));
      partial =
          add_as_fp8_cores(partial, std::span(terms).subspan(i, std::min<std::size_t>(32, terms.size() - i)));
    }
    return static_cast<float>(total + partial);
  }
};

CheckReport report_on(const Workload& workload, const Kernel& kernel) {
  Verdict verdict("test", 1);
  const ir::Arguments arguments = ir::sample_arguments(workload, workload.sample_sizes());
  for (const Trial& trial : plan_trials(workload, arguments, kernel.promised_depth, {.infinities = true})) {
    Judge judge(trial);
    for (int i = 0; i < kSide * kSide; ++i) {
      const Position at{{0, i / kSide, i % kSide, 0}};
      const double sum = kernel.sum(trial, at);
      judge.compare(at,
                    as_stored(trial.rules().output,
                              kernel.epilogue ? kernel.epilogue({trial, at, static_cast<float>(sum)}) : sum));
    }
    verdict.add(trial, judge.findings(), judge.compared());
    if (verdict.has_fault()) break;
  }
  return verdict.report();
}

/// The fault's message, or "ok".
std::string verdict(const Workload& workload, const Kernel& kernel) {
  const CheckReport report = report_on(workload, kernel);
  return report.fault ? report.fault->message : "ok";
}

TEST(Check, AcceptsARightKernelAndFindsADroppedTermForEveryPairOfTypes) {
  for (const ScalarType& input : kTensorTypes) {
    for (const ScalarType& output : kTensorTypes) {
      if (!input.accumulator || !can_be_result(output.id)) continue;
      SCOPED_TRACE(fmt::format("{} into {}", input.name, output.name));
      Kernel kernel{.accumulator = *input.accumulator, .truncates_to_tf32 = input.id == DataType::TF32};
      for (const std::int64_t k : {0, 1, 33}) {
        const Workload workload = matmul(input.name, output.name, k);
        EXPECT_EQ(verdict(workload, kernel), "ok") << k;
        EXPECT_LE(report_on(workload, kernel).relative_error,
                  stored_error_bound(workload, k, 0) * (bits_of(output.id) == 8 ? 4 : 1))
            << k;
      }
      kernel.dropped_terms = 1;
      EXPECT_THAT(verdict(matmul(input.name, output.name, 33), kernel), HasSubstr("should be"));
    }
  }
}

TEST(Check, FindsOneDroppedTermInALongSum) {
  EXPECT_THAT(verdict(matmul("bf16", "bf16", 5000), {.dropped_terms = 1}), HasSubstr("on integer inputs"));
}

TEST(Check, FindsSumsKeptInHalfPrecision) {
  for (const std::int64_t k : {8, 5000})
    EXPECT_THAT(verdict(matmul("f16", "f16", k), {.accumulator = DataType::F16}), HasSubstr("should be"));
}

TEST(Check, FindsTf32WhereF32WasAsked) {
  EXPECT_THAT(verdict(matmul("f32", "f32", 64), {.truncates_to_tf32 = true}), HasSubstr("on random inputs"));
}

TEST(Check, FindsAnInfinityThatBecameANan) {
  const Kernel kernel{.epilogue = [](const Element& e) { return e.sum + (0 * e.sum); }};
  for (const char* type : {"f32", "e5m2"})
    EXPECT_THAT(verdict(matmul(type, "f32", 8), kernel), HasSubstr("infinities"));
}

TEST(Check, HoldsFp8ToItsPromotionAndItsScales) {
  for (const char* type : {"e4m3", "e5m2"}) {
    const Workload workload = matmul(type, "bf16", 1024, "A @ B * a_scale * b_scale", kScales);
    EXPECT_EQ(verdict(workload, {.promotes_every = 128, .epilogue = scaled}), "ok");
    EXPECT_THAT(verdict(workload, {.dropped_terms = 32, .promotes_every = 128, .epilogue = scaled}),
                HasSubstr("should be"));
    const auto by_a_neighbour = [](const Element& e) { return e.sum * e.of(3) * e.of(4, 1); };
    EXPECT_THAT(verdict(workload, {.promotes_every = 128, .epilogue = by_a_neighbour}),
                HasSubstr("should be"));
  }
  const Workload plain = matmul("e4m3", "f32", 1024);
  EXPECT_EQ(verdict(plain, {.promotes_every = 1024}), "ok");
  EXPECT_THAT(verdict(plain, {.dropped_terms = 1, .promotes_every = 1024}), HasSubstr("on integer inputs"));
  EXPECT_THAT(verdict(plain, {.promotes_every = 1024, .promised_depth = 128}),
              HasSubstr("on positive integer inputs"));
  EXPECT_THAT(verdict(matmul("e4m3", "f32", 64), {.promotes_every = 128, .promised_depth = 0}),
              HasSubstr("should be"));
}

TEST(Check, HoldsInt8ToExactSumsAndItsScales) {
  const Workload workload = matmul("i8", "bf16", 512, "A @ B * a_scale * b_scale", kScales);
  EXPECT_EQ(verdict(workload, {.accumulator = DataType::I32, .epilogue = scaled}), "ok");
  EXPECT_THAT(verdict(workload, {.accumulator = DataType::I32, .dropped_terms = 32, .epilogue = scaled}),
              HasSubstr("should be"));
  const auto by_a_neighbour = [](const Element& e) { return e.sum * e.of(3) * e.of(4, 1); };
  EXPECT_THAT(verdict(workload, {.accumulator = DataType::I32, .epilogue = by_a_neighbour}),
              HasSubstr("should be"));
  EXPECT_EQ(verdict(matmul("i8", "i32", 4500), {.accumulator = DataType::I32}), "ok");
  EXPECT_THAT(verdict(matmul("i8", "i32", 4500), {.accumulator = DataType::F32}),
              HasSubstr("on positive integer inputs"));
}

TEST(Check, SeesTheProductThroughEveryFunction) {
  for (const ElementFunction& function : element_functions()) {
    const std::string formula = function.is_operator()
                                    ? fmt::format("A @ B {} -3", function.name)
                                    : fmt::format("{}(A @ B{})", function.name,
                                                  std::string(", -3, 5").substr(0, 4 * (function.arity - 1)));
    Kernel kernel{.epilogue = [&](const Element& e) {
      return static_cast<float>(function.reference(std::array<double, 3>{e.sum, -3, 5}.data()));
    }};
    EXPECT_EQ(verdict(matmul("f16", "f32", 300, formula), kernel), "ok") << formula;
    kernel.dropped_terms = 1;
    EXPECT_THAT(verdict(matmul("f16", "f32", 300, formula), kernel), HasSubstr("should be")) << formula;
  }
}

TEST(Check, TellsTheTwoGelusApart) {
  const Kernel exact{.epilogue = [](const Element& e) {
    return 0.5F * e.sum * (1 + std::erf(e.sum / std::numbers::sqrt2_v<float>));
  }};
  EXPECT_EQ(verdict(matmul("f32", "f32", 16, "gelu_erf(A @ B)"), exact), "ok");
  EXPECT_THAT(verdict(matmul("f32", "f32", 16, "gelu(A @ B)"), exact), HasSubstr("should be"));
}

TEST(Check, ScalesItsInputsUntilTheProductShows) {
  for (const char* type : {"f32", "f16", "e4m3"}) {
    const Workload workload = matmul(type, "f32", 64, "relu(A @ B - 100000)");
    Kernel kernel{.epilogue = [](const Element& e) { return e.sum < 100000 ? 0 : e.sum - 100000; }};
    EXPECT_EQ(verdict(workload, kernel), "ok");
    kernel.dropped_terms = 1;
    EXPECT_THAT(verdict(workload, kernel), HasSubstr("scaled by 2^")) << type;
  }
  const CheckReport blind = report_on(matmul("i8", "f32", 8, "relu(A @ B - 1e9)"),
                                      {.epilogue = [](const Element&) { return 0.0F; }});
  EXPECT_THAT(blind.warnings, ElementsAre(HasSubstr("the product itself is not checked")));
}

TEST(Check, NamesAnOverflowAndStillChecksTheProduct) {
  const Workload workload = matmul("f32", "f32", 64, "1e38 * (A @ B) * 1e-38");
  Kernel kernel{.epilogue = [](const Element& e) { return 1e38F * e.sum * 1e-38F; }};
  const CheckReport report = report_on(workload, kernel);
  EXPECT_TRUE(report.ok());
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("1e+38 * (A @ B) overflows f32")));
  kernel.dropped_terms = 1;
  EXPECT_THAT(verdict(workload, kernel), HasSubstr("should be"));
}

TEST(Check, TriesAZeroFactorOnNansWhateverTheSample) {
  const Kernel hasty{
      .epilogue = [](const Element& e) { return e.sum + (e.trial.arguments().scalars[0] * e.of(kTensorC)); }};
  const Kernel careful{.epilogue = [&](const Element& e) {
    return e.trial.arguments().scalars[0] == 0 ? e.sum : hasty.epilogue(e);
  }};
  const Workload one = matmul("f32", "f32", 8, "A @ B + beta * C", "scalar beta = 1\n");
  const Workload zero = matmul("f32", "f32", 8, "A @ B + beta * C", "scalar beta = 0\n");
  EXPECT_EQ(verdict(one, careful), "ok");
  EXPECT_EQ(verdict(zero, careful), "ok");
  EXPECT_THAT(verdict(one, hasty), HasSubstr("with beta = 0, C[m=0, n=0] is NaN"));
  EXPECT_THAT(verdict(zero, hasty), HasSubstr("is NaN"));
  EXPECT_THAT(verdict(zero, {}), HasSubstr("with beta = 2"));

  const Kernel on_the_device{
      .epilogue = [](const Element& e) { return e.sum + (e.of(3) * e.of(kTensorC) / 4); }};
  EXPECT_THAT(verdict(matmul("f32", "f32", 8, "A @ B + beta * C / 4", "tensor beta[] f32\n"), on_the_device),
              HasSubstr("with beta = 0"));
}

TEST(Check, TakesAFormulaNestedDeeperThanItsSlots) {
  std::string formula = "A @ B";
  for (int depth = 0; depth < 2 * kSlots; ++depth) formula = fmt::format("1 - ({})", formula);
  const Kernel kernel{.epilogue = [](const Element& e) { return 1 - (1 - e.sum); }};
  EXPECT_EQ(verdict(matmul("f16", "f32", 8, formula), kernel), "ok");
}

TEST(Check, IsInconclusiveWithNothingCompared) {
  const Workload workload = matmul("f32", "f32", 8);
  Verdict nothing("test", 1);
  nothing.add(Trial(workload, ir::sample_arguments(workload, workload.sample_sizes()), {}), {}, 0);
  EXPECT_FALSE(nothing.report().ok());
  EXPECT_TRUE(nothing.report().is_inconclusive());
}

TEST(Trial, PiecesOfATensorAgreeWithTheWhole) {
  const Workload workload = matmul("f16 strided 12", "f16", 9);
  const Trial trial(workload, ir::sample_arguments(workload, workload.sample_sizes()), {});
  std::vector<std::byte> whole(trial.span(kTensorA) * 2);
  std::vector<std::byte> pieces(whole.size());
  trial.fill(kTensorA, 0, whole);
  trial.fill(kTensorA, 0, std::span(pieces).first(20));
  trial.fill(kTensorA, 10, std::span(pieces).subspan(20));
  EXPECT_EQ(pieces, whole);
  EXPECT_THAT(std::vector(whole.begin() + 18, whole.begin() + 24), testing::Each(kPoison));
  EXPECT_EQ(trial.view(kTensorA).row, 12);
}

}  // namespace
}  // namespace tilewright::check
