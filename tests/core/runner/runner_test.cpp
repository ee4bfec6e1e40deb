#include "runner/runner.h"

#include <gmock/gmock.h>

#include "jobs/jobs.h"
#include "runner/frame.h"
#include "testing/workers.h"

namespace tilewright {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// A mock worker behind a shell script, in which "$@" starts it.
RunnerSpec behind(const std::string& script) {
  RunnerSpec spec = pretending("H100");
  spec.prefix.insert(spec.prefix.end(), {"sh", "-c", script, "sh"});
  return spec;
}

std::string failure_behind(const std::string& script) {
  Runner runner(behind(script));
  const Result<Measurement> result = jobs::bench(runner, {"hello"});
  if (result) return "no failure";
  EXPECT_EQ(result.error().kind, FailureKind::Internal);
  EXPECT_EQ(runner.losses(), 1);
  return result.error().message();
}

int process_of(Runner& runner) { return std::stoi(jobs::bench(runner, {"hello"}).value().knobs.at("place")); }

TEST(Frames, SurviveBeingCutAnywhere) {
  const std::string body("a\n\0b", 4);
  std::string arrived;
  std::vector<Frame> frames;
  for (const char byte : write_frame({Frame::Kind::Answer, 7, body}) + write_frame({})) {
    arrived += byte;
    if (const std::optional<Frame> frame = take_frame(arrived).value()) frames.push_back(*frame);
  }
  ASSERT_EQ(frames.size(), 2U);
  EXPECT_EQ(std::tuple(frames[0].kind, frames[0].id, frames[0].body),
            std::tuple(Frame::Kind::Answer, 7U, body));
  EXPECT_EQ(arrived, "");
}

TEST(Runner, GivesEachThreadItsOwnAnswer) {
  Runner runner(pretending("H100"));
  std::vector<std::jthread> threads;
  for (char letter = 'a'; letter <= 'p'; ++letter) {
    threads.emplace_back([&runner, text = std::string(100000, letter) + '\xff'] {
      EXPECT_TRUE(jobs::bench(runner, {text}).value().knobs.at("text") == text);
    });
  }
}

TEST(Runner, ARefusalArrivesWithItsPlace) {
  Runner runner(pretending("H100"));
  const Failure failure = jobs::bench(runner, {"refuse"}).error();
  EXPECT_EQ(failure.kind, FailureKind::Refused);
  EXPECT_EQ(failure.diagnostics.front().span, (Span{3, 1, 4}));
  EXPECT_EQ(runner.losses(), 0);
}

TEST(Runner, ACancelledCallLeavesTheWorkerInUse) {
  Runner runner(pretending("H100"));
  const int process = process_of(runner);
  const std::stop_source source;
  const Control control{source.get_token(), [&](const std::string&) { source.request_stop(); }};
  EXPECT_EQ(jobs::bench(runner, {"wait"}, {}, control).error().kind, FailureKind::Cancelled);
  EXPECT_EQ(process_of(runner), process);
}

TEST(Runner, AWorkerThatNeverGreetsCanBeCancelled) {
  Runner runner(behind("echo 'srun: job 17 queued and waiting' >&2; exec sleep 100"));
  const std::stop_source source;
  const Control control{source.get_token(), [&](const std::string& stage) {
                          if (stage == "srun: job 17 queued and waiting") source.request_stop();
                        }};
  EXPECT_EQ(jobs::devices(runner, control).error().kind, FailureKind::Cancelled);
}

TEST(Runner, AKilledWorkerCostsOneResult) {
  Runner runner(pretending("H100"));
  EXPECT_THAT(jobs::bench(runner, {"die"}).error().message(),
              HasSubstr("lost the worker of runner mock: it ended on signal 9"));
  EXPECT_TRUE(jobs::bench(runner, {"hello"}));
}

TEST(Runner, TheWorkerEndsWithIt) {
  auto runner = std::make_unique<Runner>(pretending("H100"));
  const int process = process_of(*runner);
  runner.reset();
  EXPECT_TRUE(ends(process));
}

TEST(Runner, BannersAndALibrarysOutputDoNoHarm) {
  Runner runner(behind(R"(printf 'Welcome!\n\033[1mNo newline'; head -c 200000 /dev/zero >&2; exec "$@")"));
  EXPECT_TRUE(jobs::bench(runner, {"print"}));
  EXPECT_TRUE(jobs::bench(runner, {"hello"}));
}

TEST(Runner, SaysWhatWentWrongOnTheWay) {
  EXPECT_THAT(
      failure_behind("echo 'Permission denied (publickey).' >&2; exit 255"),
      AllOf(HasSubstr("runner mock did not start"), HasSubstr("status 255, saying: Permission denied")));
  EXPECT_THAT(failure_behind("echo 'TILEWRIGHT WORKER 9.0.0, protocol 12'; cat"),
              HasSubstr("is Tilewright 9.0.0, protocol 12, but this is " + worker_version()));
  const std::string greeting = std::string(kHandshakeMark) + worker_version();
  EXPECT_THAT(failure_behind("echo '" + greeting + "'; echo 'Broadcast message from root'; cat"),
              HasSubstr("something other than Tilewright's protocol"));
  EXPECT_THAT(failure_behind("printf '" + greeting + "\\r\\n'; cat"), HasSubstr("leave out ssh's -t"));
  EXPECT_THAT(failure_behind("exec yes"), HasSubstr("no greeting"));

  Runner absent({"far", {"no-such-launcher"}});
  EXPECT_THAT(jobs::devices(absent).error().message(), HasSubstr("cannot start no-such-launcher"));
}

}  // namespace
}  // namespace tilewright
