#include "runner/encoding.h"

#include <gtest/gtest.h>

#include "check/plan.h"
#include "schedule/problem.h"
#include "schedule/schedule.h"

namespace tilewright {
namespace {

// The process that holds the card makes the inputs and the reference from what it is sent.
TEST(Encoding, ACardsProcessChecksTheProblemThatWasCompiled) {
  for (const EmbeddedFile& problem : builtin_problems()) {
    std::string text = std::string(problem.text) + "size m = 40\nsize n = 200\nsize k = 300\n";
    if (text.find("group m") != std::string::npos) text += "size b = 3\n";
    const Workload sent = read_schedule(text).value().workload;
    const ir::Arguments arguments = ir::sample_arguments(sent, sent.sample_sizes());
    const Workload received = decode<gpu::Script>(encode(gpu::Script{sent, arguments})).value().workload;
    EXPECT_EQ(formula_text(received, received.formula), formula_text(sent, sent.formula));
    const check::Trial here = check::plan_trials(sent, arguments, 0, {}).front();
    const check::Trial there = check::plan_trials(received, arguments, 0, {}).front();
    for (int tensor = 0; tensor < std::ssize(sent.tensors); ++tensor) {
      EXPECT_EQ(there.span(tensor), here.span(tensor)) << text;
      EXPECT_EQ(there.recipe(tensor).contents, here.recipe(tensor).contents) << text;
    }
  }
}

}  // namespace
}  // namespace tilewright
