// Two products and further results, through schedules that were written for one of each.

#include "generator/gated.h"

#include <gmock/gmock.h>

#include "compiler/files.h"
#include "cuda/emit.h"
#include "generator/simulation.h"
#include "lower/lower.h"
#include "schedule/problem.h"
#include "simulate/simulate.h"

namespace tilewright {
namespace {

using generator::GatedCase;
using ::testing::AllOf;
using ::testing::HasSubstr;

Lowered lowered_case(const std::string& name) {
  const std::vector<GatedCase> all = generator::gated_cases();
  const GatedCase& found = *std::ranges::find(all, name, &GatedCase::name);
  return lower(read_schedule(found.text, found.overrides).value(), default_target()).value();
}

std::string fault_in(const ir::Program& program) {
  const ir::Arguments arguments = ir::sample_arguments(program.workload, program.workload.sample_sizes());
  return simulate::check(program, arguments, {}).value().fault.value_or(check::Fault{}).message;
}

TEST(GatedKernels, AreRightInTheBuiltInSchedules) {
  for (const GatedCase& each : generator::gated_cases())
    EXPECT_EQ(generator::simulation_failure(each.text, default_target(), each.overrides), "") << each.name;
}

TEST(GatedKernels, OneInstructionMakesBothProductsWhereTheirTilesLieAlike) {
  const auto cuda_of = [](const char* name) { return emit_cuda(lowered_case(name).program).listing.text; };
  EXPECT_THAT(cuda_of("cooperative"), HasSubstr("m64n256k16"));
  EXPECT_THAT(cuda_of("transposed"), HasSubstr("m64n128k16"));
  EXPECT_THAT(cuda_of("block_scales"), HasSubstr("m64n128k32"));
  EXPECT_THAT(cuda_of("two_layouts"), HasSubstr("m64n64k16"));
}

TEST(GatedKernels, TheNestShowsTheTwinAndTheGate) {
  EXPECT_THAT(lowered_case("cooperative").nest.text,
              AllOf(HasSubstr("copy Us[fill_slot][ni, "), HasSubstr("acc = local f32[2 products]"),
                    HasSubstr("one wgmma for both"), HasSubstr("= silu(acc[0][mi, ni]) * acc[1][mi, ni]")));
}

TEST(GatedKernels, TheReportedErrorIsThatOfC) {
  const std::string text =
      "tensor A[m, k] f32\ntensor B[n, k] f32\ntensor C[m, n] f32\ntensor D[m, n] bf16\ncompute C = A @ B\n"
      "compute D = A @ B\nsize m = 3\nsize n = 5\nsize k = 8\n";
  const ir::Program program = lower(read_schedule(text).value(), default_target()).value().program;
  const ir::Arguments arguments = ir::sample_arguments(program.workload, program.workload.sample_sizes());
  EXPECT_LT(simulate::check(program, arguments).value().relative_error, 1e-6);
}

TEST(GatedKernels, TheGateComesAfterTheSumsAreWhole) {
  const std::string text =
      find_problem("gated").value().text +
      "size m = 3\nsize n = 5\nsize k = 40\nko, ki = split(k, 8)\nreorder(ko, m, n, ki)\n"
      "bind(ko, blockIdx.x)\n";
  EXPECT_EQ(generator::simulation_failure(text), "");
  EXPECT_THAT(lower(read_schedule(text).value(), default_target()).value().nest.text,
              HasSubstr("silu(sum(partials[part, m, n] over part)) * sum(partials_U[part, m, n] over part)"));
}

TEST(GatedKernels, ATileThatIsTooLargeForBothIsRefusedWithAWayOut) {
  const std::string text =
      write_problem(sample("hopper_persistent"), find_problem("gated").value().text).value();
  EXPECT_THAT(generator::simulation_failure(text),
              HasSubstr("halve the tile along n, since U is staged with B"));
}

TEST(GatedKernels, TheCheckFailsAKernelThatSwapsGateAndUp) {
  ir::Program program = lowered_case("threads").program;
  std::vector<Formula>& factors = program.workload.formula.operands;
  std::swap(factors[0].operands[0], factors[1]);
  EXPECT_THAT(fault_in(program), HasSubstr("on random inputs, C[m=0, n="));
}

TEST(GatedKernels, TheCheckFailsAWrongFurtherResultByItsName) {
  ir::Program program = lowered_case("mma").program;
  program.workload.further_results.back().formula.kind = Formula::Kind::Subtract;
  EXPECT_THAT(fault_in(program), HasSubstr("on random inputs, H[m=0, n="));
}

}  // namespace
}  // namespace tilewright
