#include "schedule/problem.h"

#include "core/schedule/reading.h"
#include "language/edit.h"

namespace tilewright::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string kResidual = find_problem("linear_residual").value().text;

const std::string kBatchedSchedule = R"(param rows = 16 in 8, 16
tensor A[b, m, k] f32
tensor B[b, k, n] f32
tensor C[b, m, n] f32
compute C = A @ B
size b = 8
size m = 64 dynamic
size n = 64
size k = 32
bo, bi = split(b, 2)
mo, no, mi, ni = tile(m, n, rows, 16)
reorder(bo, mo, no, bi, mi)
t = fuse(bo, mo)
bind(t, blockIdx.y)
bind(no, blockIdx.x)
bind(bi, threadIdx.z)
As = cache_read(A, shared, at=no)
storage_order(As, b, k, m)
)";

TEST(Problem, EveryBuiltInOneIsSound) {
  for (const EmbeddedFile& file : builtin_problems())
    EXPECT_TRUE(check_problem(file.text).value().empty()) << file.name;
  EXPECT_THAT(find_problem("linear").error().message(),
              AllOf(HasSubstr("no problem 'linear'"), HasSubstr("linear_residual")));
}

TEST(Problem, TakesThePlaceOfTheDeclarationsAndLeavesNoBatch) {
  const std::string text = write_problem(kBatchedSchedule, kResidual + "size n = 48\n").value();
  EXPECT_EQ(text, R"(param rows = 16 in 8, 16
tensor A[m, k] bf16
tensor B[n, k] bf16 constant
tensor C[m, n] bf16
tensor bias[n] bf16 constant
tensor R[m, n] bf16
compute C = A @ B + bias + R
size m = 64 dynamic
size n = 48
size k = 32
mo, no, mi, ni = tile(m, n, rows, 16)
reorder(mo, no, mi)
bind(mo, blockIdx.y)
bind(no, blockIdx.x)
As = cache_read(A, shared, at=no)
storage_order(As, k, m)
)");
  EXPECT_EQ(order_of(accepted(text)), "mo no:3 mi:16 ni:16 k:32");
}

TEST(Problem, ABatchIsAddedOrSpreadOverTheGrid) {
  const Schedule added = accepted(write_problem(kBatchedSchedule, kResidual, {.add_batch = true}).value());
  EXPECT_EQ(added.workload.sizes[Axis::B].value, 8);
  EXPECT_THAT(added.workload.tensors[kTensorB].axes, ElementsAre(Axis::B, Axis::N, Axis::K));
  const Schedule spread =
      accepted(write_problem(kHalves + "bind(m, blockIdx.z)\n", kBatchedSchedule).value());
  EXPECT_EQ(spread.steps.back().text, "bind(b, blockIdx.y)");
}

TEST(Problem, ErrorsKeepTheLinesOfTheSchedulesFile) {
  const std::string text =
      write_problem(kBatchedSchedule + "unroll(x)\n", kResidual, {.keep_lines = true}).value();
  EXPECT_THAT(errors_of(text), ::testing::StartsWith("19:8: there is no loop 'x'"));
}

TEST(Problem, ItsKnobsBecomeValuesAndItsNamesWin) {
  const std::string problem =
      "param type = f16 in f16, bf16\nparam gain = -2\nparam unused = 1\ntensor A[m, k] type\ntensor B[n, k] "
      "type\n"
      "tensor C[m, n] f32\ntensor rows[m] f32\nscalar mi = 3\ncompute C = gain * A @ B + rows * mi\n";
  EXPECT_THAT(problem_knobs(problem), ElementsAre("gain", "type"));
  const std::string text = write_problem(kBatchedSchedule, problem).value();
  EXPECT_THAT(text, AllOf(HasSubstr("A[m, k] f16"), HasSubstr("C = (-2) * A @ B + rows * mi\n"),
                          HasSubstr("mi2, ni = tile(m, n, rows2, 16)"), Not(HasSubstr("gain"))));
  EXPECT_EQ(errors_of(text), "");
}

TEST(Problem, ItsMistakesAndUnusedStepsAreNamed) {
  EXPECT_THAT(check_problem(kResidual + "size q = 4\n").error().message(), HasSubstr("no axis 'q'"));
  EXPECT_THAT(check_problem(kBatchedSchedule).value().at(0).message, HasSubstr("steps are not used"));
}

TEST(Problem, ConstantAndDeviceValuesAreDeclared) {
  const auto tensor = [](const std::string& lines) {
    return accepted(kHalves + lines).workload.tensors.back();
  };
  EXPECT_TRUE(tensor("tensor x[] f32\n").axes.empty());
  for (const char* words : {"constant strided", "strided constant", "strided 300 constant"}) {
    const Tensor both = tensor(std::string("tensor x[m, n] f32 ") + words + "\n");
    EXPECT_TRUE(both.constant && both.strided) << words;
  }
  const Tensor padded = tensor("tensor x[m, n] f32 strided constant\nparam constant = 300\n");
  EXPECT_FALSE(padded.constant);
  EXPECT_EQ(padded.sample_row_stride, 300);
  EXPECT_THAT(errors_of(kHalves + "tensor x[] f32 strided\n"), HasSubstr("x has no axis"));
  EXPECT_THAT(errors_of("tensor A[] f32\n"), HasSubstr("A has the axes m and k"));
  EXPECT_THAT(errors_of("tensor C[m, n] f32 constant\n"), HasSubstr("cannot be constant"));
}

TEST(Problem, ATypeThatAHasChangesNothingAndAnotherWarns) {
  const std::string text = language::set_tensor_type(kHalves, "C", "f32");
  const Schedule same = accepted(text, {.type = DataType::F16});
  EXPECT_EQ(same.workload.tensors[kTensorC].type, DataType::F32);
  EXPECT_TRUE(same.warnings.empty());
  EXPECT_EQ(write_overrides(text, {.type = DataType::F16}).value(), text);
  const Schedule other = accepted(text, {.type = DataType::BF16});
  EXPECT_EQ(other.workload.tensors[kTensorC].type, DataType::BF16);
  ASSERT_EQ(other.warnings.size(), 1);
  EXPECT_THAT(other.warnings[0].message, HasSubstr("turns C from f32 into bf16"));
}

TEST(Problem, AnEightBitTypeReachesOnlyTheOperands) {
  const Schedule schedule = accepted(kHalves + "tensor bias[n] f32\n", {.type = DataType::E4M3});
  std::vector<DataType> types;
  types.reserve(schedule.workload.tensors.size());
  for (const Tensor& tensor : schedule.workload.tensors) types.push_back(tensor.type);
  EXPECT_THAT(types, ElementsAre(DataType::E4M3, DataType::E4M3, DataType::F16, DataType::F32));
}

TEST(Problem, AScheduleNamesItsArchitecture) {
  EXPECT_EQ(declared_target(kHalves), nullptr);
  const std::string text = language::set_arch(language::set_arch("version 1\n" + kHalves, "sm_80"), "sm_89");
  EXPECT_EQ(text, "version 2\n" + kHalves + "\narch sm_89\n");
  EXPECT_EQ(accepted(text).target, find_target("sm_89"));
  EXPECT_THAT(errors_of(kHalves + "arch sm_1\n"), HasSubstr("no architecture 'sm_1'"));
  EXPECT_EQ(errors_of(kHalves + "param arch = 4\nx, y = split(n, arch)\n"), "");
}

}  // namespace
}  // namespace tilewright::testing
