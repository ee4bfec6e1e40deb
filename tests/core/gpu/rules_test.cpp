// The GPU's copy of the checking rules must agree with core/check.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "check/judge.h"
#include "gpu/judgement.h"
#include "schedule/schedule.h"

namespace tilewright::gpu {
namespace {

std::vector<check::Trial> trials_of(std::string_view input, std::string_view c, std::string_view formula) {
  const std::string text = fmt::format(
      "tensor A[b, k, m] {0} strided 11\ntensor B[n, k] {0} strided\ntensor C{1}\n{2}compute C = {3}\n"
      "size b = 2\nsize m = 7\nsize n = 9\nsize k = 13\n",
      input, c,
      formula.find("bias") != std::string_view::npos ? "tensor bias[n] bf16\nscalar alpha = 0.3\n" : "",
      formula);
  const Result<Schedule> schedule = read_schedule(text);
  if (!schedule) throw std::runtime_error(schedule.error().message());
  const Workload& workload = schedule->workload;
  return check::plan_trials(workload, ir::sample_arguments(workload, workload.sample_sizes()), {5, true});
}

std::vector<std::byte> bytes_of_tensor(const check::Trial& trial, int tensor) {
  std::vector<std::byte> bytes(trial.span(tensor) * bytes_of(trial.workload().tensors[tensor].type));
  trial.fill(tensor, 0, bytes);
  return bytes;
}

TEST(DeviceRules, MakeTheSameInputs) {
  for (const char* type : {"f32", "tf32", "f16", "bf16"}) {
    for (const check::Trial& trial : trials_of(type, "[b, m, n] f16 strided 12", "A @ B + C")) {
      for (const int tensor : {kTensorA, kTensorB, kTensorC}) {
        const device::Recipe recipe = recipe_of(trial, tensor);
        for (std::int64_t offset = 0; offset < trial.span(tensor); ++offset) {
          ASSERT_EQ(device::is_padding(recipe, offset), !trial.position_of(tensor, offset));
          ASSERT_EQ(device::input_value(recipe, offset), trial.value(tensor, offset))
              << type << " " << offset;
        }
      }
    }
  }
}

void expect_same_verdicts(const check::Trial& trial) {
  std::vector<std::vector<std::byte>> tensors;
  std::vector<device::Bits> addresses;
  addresses.reserve(trial.workload().tensors.size());
  for (int tensor = 0; tensor < std::ssize(trial.workload().tensors); ++tensor) {
    addresses.push_back(
        reinterpret_cast<device::Bits>(tensors.emplace_back(bytes_of_tensor(trial, tensor)).data()));
  }
  const std::vector<device::Operation> formula = formula_of(trial, addresses);
  device::Judgement job = judgement_of(trial, addresses, 0);
  job.rules.formula = formula.data();
  job.rules.operations = static_cast<int>(formula.size());

  const Tensor& c = trial.workload().tensors[kTensorC];
  check::Reference reference(trial);
  for (const check::Position& at : check::sample_positions(trial.arguments().sizes, 1000, 0)) {
    const device::Place place{at[Axis::B], at[c.axes[1]], at[c.axes[2]]};
    const check::Product product = reference.product(at);
    double sum = 0;
    for (int k = 0; k < job.depth; ++k)
      sum += static_cast<double>(read(job.left, place, k)) * read(job.right, place, k);
    if (std::isfinite(sum)) {
      ASSERT_NEAR(sum, product.sum, 1e-9);
    }

    const check::Expected wanted = check::apply_formula(trial, at, product);
    const device::Expected got = device::expect(job.rules, place, {product.sum, product.magnitude});
    if (std::isfinite(wanted.value) && std::isfinite(wanted.tolerance)) {
      ASSERT_NEAR(got.value, wanted.value, 1e-12 * wanted.magnitude);
      ASSERT_NEAR(got.tolerance, wanted.tolerance, 1e-9 * wanted.tolerance);
      ASSERT_DOUBLE_EQ(got.magnitude, wanted.magnitude);
    }
    for (const double off : {0.0, 1e-7, -1e-5, 1e-3, -0.1, double{NAN}, double{INFINITY}}) {
      const float stored = round_to(stored_as(c.type), static_cast<float>(wanted.value + off));
      ASSERT_EQ(device::is_acceptable(got, job.c.element, stored), check::accepts(wanted, c.type, stored));
    }
  }
}

TEST(DeviceRules, GiveTheSameVerdicts) {
  for (const char* formula : {"A @ B", "relu(A @ B + bias) * alpha", "C - (gelu(alpha * (A @ B)) + bias)",
                              "silu(A @ B) * (C - 2)"}) {
    for (const char* input : {"f32", "tf32", "f16"}) {
      for (const char* c : {"[b, m, n] f32", "[b, n, m] bf16 strided 10"}) {
        SCOPED_TRACE(fmt::format("{} {} {}", formula, input, c));
        for (const check::Trial& trial : trials_of(input, c, formula)) expect_same_verdicts(trial);
      }
    }
  }
}

TEST(DeviceRules, TakeAFormulaNestedDeeperThanTheirStack) {
  std::string formula = "A @ B";
  for (int depth = 0; depth < 2 * device::kStackDepth; ++depth) formula = fmt::format("C - ({})", formula);
  expect_same_verdicts(trials_of("f16", "[b, m, n] f32", formula).front());
}

TEST(DeviceRules, NameAWrongElementByItsAxes) {
  const device::Findings findings{
      .wrong = 2, .first_wrong = 63 + (8 * 7) + 3, .expected = {5, 9, 0}, .got = 4};
  EXPECT_EQ(describe_wrong_element(trials_of("f16", "[b, n, m] f32", "A @ B")[1], findings),
            "on integer inputs, C[b=1, n=8, m=3] is 4 but should be 5 exactly (2 of 126 elements are wrong)");
}

}  // namespace
}  // namespace tilewright::gpu
