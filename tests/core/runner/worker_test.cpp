// The real worker, where there is no GPU.

#include <gmock/gmock.h>
#include <sched.h>

#include "jobs/jobs.h"
#include "runner/build.h"
#include "support/file.h"
#include "testing/scratch_folder.h"
#include "testing/workers.h"

namespace tilewright {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Worker : public testing::Test {
 protected:
  Worker() { ::setenv("XDG_CACHE_HOME", cache_.path().c_str(), 1); }

  ScratchFolder cache_;
  Runner runner_{worker_without_gpu()};
};

TEST_F(Worker, SaysWhatIsMissing) {
  const gpu::Inventory inventory = jobs::devices(runner_).value();
  EXPECT_TRUE(inventory.cards.empty());
  ASSERT_NE(inventory.why_no_gpu, "");
  for (const gpu::Library& library : inventory.libraries)
    EXPECT_EQ(library.found, library.problem.empty()) << library.name;
  for (const Failure& failure :
       {jobs::bench(runner_, {kTinySchedule}).error(), jobs::profile(runner_, {kTinySchedule}).error(),
        jobs::check(runner_, {kTinySchedule}, {CheckOn::Gpu}).error()}) {
    EXPECT_EQ(failure.kind, FailureKind::Missing);
    EXPECT_EQ(failure.message(), inventory.why_no_gpu);
  }
}

TEST_F(Worker, ChecksOnTheSimulatorAndSaysWhy) {
  const CheckOutcome outcome =
      jobs::check(runner_, {kTinySchedule, {.sizes = {{std::nullopt, 33}}, .layout = "tt"}}).value();
  EXPECT_TRUE(outcome.ok) << outcome.failure;
  EXPECT_EQ(outcome.ran_on, "sim");
  EXPECT_EQ(outcome.sizes[Axis::M], 33);
  EXPECT_GT(outcome.relative_error, 0);
  EXPECT_LT(outcome.relative_error, outcome.bound);
  EXPECT_THAT(outcome.notes, Contains(HasSubstr("simulated, because")));
}

TEST_F(Worker, RefusesBadInputBeforeItMissesTheGpu) {
  const Failure misspelt = jobs::bench(runner_, {std::string(kTinySchedule) + "unrol(k)\n"}).error();
  EXPECT_EQ(misspelt.kind, FailureKind::Refused);
  EXPECT_EQ(misspelt.diagnostics.front().span.line, 12);
  EXPECT_THAT(jobs::compile(runner_, {kTinySchedule, {}, "sm_70"}).error().message(),
              HasSubstr("use one of sm_80"));
}

TEST_F(Worker, CompilesForEveryTarget) {
  for (const Target& target : all_targets()) {
    const Result<CompileReport> report =
        jobs::compile(runner_, {kTinySchedule, {}, std::string(target.name)}, {.ptx = true, .cubin = true});
    if (!report && report.error().kind == FailureKind::Missing) GTEST_SKIP() << report.error().message();
    ASSERT_TRUE(report) << report.error().message();
    const KernelReport& kernel = report->kernels.at(report->main_kernel);
    EXPECT_GT(kernel.registers, 0);
    EXPECT_THAT(kernel.grid, ElementsAre(3, 1, 1));
    EXPECT_THAT(kernel.block, ElementsAre(24, 8, 1));
    EXPECT_THAT(report->ptx.text, HasSubstr(".target " + std::string(target.name)));
    EXPECT_TRUE(report->cubin.starts_with("\177ELF"));
  }
}

TEST_F(Worker, ACancelledCompileFreesItsCore) {
  const std::string slow = read_file("tests/slow/compile.tw", 1 << 20).value();
  // With one core, the second compile would wait minutes for the first.
  Runner one_core({"local",
                   {"env", "CUDA_VISIBLE_DEVICES=", "taskset", "-c", std::to_string(::sched_getcpu())},
                   test_worker()});
  if (const auto probe = jobs::compile(one_core, {kTinySchedule}); !probe)
    GTEST_SKIP() << probe.error().message();
  std::stop_source source;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    source.request_stop();
  });
  EXPECT_EQ(jobs::compile(one_core, {slow}, {}, {source.get_token()}).error().kind, FailureKind::Cancelled);
  EXPECT_TRUE(jobs::compile(one_core, {kTinySchedule, {}, "sm_80"}));
}

TEST_F(Worker, NoBuiltInMakesPtxasSerialiseWgmma) {
  struct Point {
    const char* file;
    Overrides overrides;
  };
  // Stores of single halves straight from the accumulators, and the most accumulators that three warpgroups
  // take.
  for (const auto& [file, overrides] :
       {Point{"skinny", {{{1, 16, 8192, 2048}}, {{"k_slices", "8"}, {"k_blocks", "1"}}}},
        {"skinny", {{{1, 24, 4096, 512}}, {{"tile_m", "24"}, {"k_blocks", "1"}}, DataType::F16, "nn"}},
        {"one_wave", {{{1, 768, 7920, 1024}}, {{"warpgroups", "3"}, {"each", "2"}}}}}) {
    const std::string text =
        read_file(std::string("samples/builtin/hopper_") + file + ".tw", 1 << 20).value();
    const Result<CompileReport> report = jobs::compile(runner_, {text, overrides});
    if (!report && report.error().kind == FailureKind::Missing) GTEST_SKIP() << report.error().message();
    ASSERT_TRUE(report) << report.error().message();
    EXPECT_THAT(report->log, testing::Not(HasSubstr("serialized"))) << file;
  }
}

TEST(NewerCard, IsCompiledForAsItself) {
  EXPECT_EQ(own_architecture({0, "B300", 10, 3, "sm_103a"}), "sm_103a");
  EXPECT_EQ(own_architecture({0, "a later one", 12, 5, "sm_121"}), "sm_125");
  const gpu::Card h20{0, "NVIDIA H20", 9, 0, "sm_90a", 78};
  EXPECT_EQ(lower_request({kTinySchedule}, &h20).value().sm_count, 78);
  EXPECT_EQ(lower_request({kTinySchedule, {}, "sm_80"}, &h20).value().sm_count, 108);
}

TEST(OlderCard, GetsAPlainMessage) {
  const gpu::Card a100{0, "NVIDIA A100", 8, 0, "sm_80"};
  const Failure failure = lower_request({read_file("samples/tma_matmul.tw", 1 << 20).value()}, &a100).error();
  EXPECT_EQ(failure.kind, FailureKind::Missing);
  EXPECT_THAT(failure.message(), AllOf(HasSubstr("suits sm_90a"), HasSubstr("NVIDIA A100 (sm_80)")));
  EXPECT_THAT(require_support(a100, default_target()).error().message(),
              HasSubstr("code for sm_90a cannot run"));
  EXPECT_THAT(require_support({0, "Tesla T4", 7, 5}, default_target()).error().message(),
              HasSubstr("no code for this GPU, the Tesla T4 (sm_75)"));
  EXPECT_TRUE(require_support({0, "NVIDIA H100", 9, 0, "sm_90a"}, *find_target("sm_80")));
}

}  // namespace
}  // namespace tilewright
