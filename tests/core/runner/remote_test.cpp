// Runners behind real servers on loopback: an sshd that each test starts, and the Slurm of
// scripts/test-slurm.

#include "runner/remote.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "jobs/jobs.h"
#include "jobs/sweep.h"
#include "runner/frame.h"
#include "support/file.h"
#include "testing/scratch_folder.h"
#include "testing/workers.h"

namespace tilewright {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

int free_port() {
  const Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  EXPECT_EQ(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), length), 0);
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length);
  return ntohs(address.sin_port);
}

void expect_simulates(Runner& runner) {
  // Long, and with every byte that a transport might take for its own.
  const std::string comment = "# ~. ~^Z \x7f é" + std::string(200000, 'x') + "\r\n";
  const Result<CheckOutcome> outcome = jobs::check(runner, {kTinySchedule + comment}, {CheckOn::Simulator});
  ASSERT_TRUE(outcome) << outcome.error().message();
  EXPECT_TRUE(outcome->ok) << outcome->failure;
}

/// Calls `disturb` with the id of the worker's process while it serves a call, which must then fail.
void expect_loss(Runner& runner, const std::function<void(int worker)>& disturb) {
  int worker = 0;
  const Control control{{}, [&](const std::string& stage) {
                          if (worker == 0 && std::isdigit(stage.front()) != 0)
                            disturb(worker = std::stoi(stage));
                        }};
  EXPECT_THAT(jobs::bench(runner, {"wait"}, {}, control).error().message(),
              HasSubstr("lost the worker of runner"));
  ASSERT_NE(worker, 0);
  EXPECT_TRUE(ends(worker));
  EXPECT_TRUE(jobs::bench(runner, {"hello"}));
}

class Ssh : public testing::Test {
 protected:
  void SetUp() override {
    const std::optional<std::string> sshd = find_program("sshd", {"/usr/sbin"});
    if (!sshd) GTEST_SKIP() << "needs openssh-server";
    if (::geteuid() == 0) std::filesystem::create_directories("/run/sshd");
    for (const char* key : {"host", "user"}) {
      ASSERT_EQ(
          run_process({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder_ / key}).value().status,
          0);
    }
    const int port = free_port();
    write("known_hosts", "* " + read_file(folder_ / "host.pub", 1000).value());
    write("banner", "Authorised use only\n");
    write("sshd_config",
          fmt::format("ListenAddress 127.0.0.1:{1}\nHostKey {0}/host\nAuthorizedKeysFile {0}/user.pub\n"
                      "PidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\n"
                      "DisableForwarding yes\nBanner {0}/banner\nSetEnv HOME={0} PATH={0}/bin\n"
                      "ForceCommand echo Welcome to the cluster; eval \"$SSH_ORIGINAL_COMMAND\"\n",
                      folder_.path(), port));
    write("ssh_config",
          fmt::format(
              "HostName 127.0.0.1\nPort {1}\nIdentityFile {0}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
              "UserKnownHostsFile {0}/known_hosts\nBatchMode yes\nKexAlgorithms curve25519-sha256\n",
              folder_.path(), port));
    // The far side has these programs alone, and so no installed Tilewright.
    std::filesystem::create_directory(folder_ / "bin");
    for (const std::string name : {"sh", "env", "cat", "wc", "mkdir", "chmod", "mv", "rm"}) {
      std::filesystem::create_symlink(find_program(name).value(), folder_ / ("bin/" + name));
    }
    server_.emplace(Process::start({*sshd, "-D", "-e", "-f", folder_ / "sshd_config"}).value());
    std::string log;
    while (log.find("Server listening") == std::string::npos)
      ASSERT_TRUE(server_->errors.read_some(log, 100ms)) << log;
  }

  void write(const std::string& name, const std::string& text) const {
    ASSERT_TRUE(save_file(folder_ / name, text));
  }

  /// It notes the id of the ssh client.
  [[nodiscard]] RunnerSpec far() const {
    return {"far",
            {"sh", "-c", R"(echo $$ > "$0"; exec "$@")", folder_ / "client", "ssh", "-F",
             folder_ / "ssh_config", "far"}};
  }

  [[nodiscard]] RunnerSpec far_mock() const {
    RunnerSpec spec = far();
    spec.prefix.insert(spec.prefix.end(), {"env", "PRETEND_CARDS=H100"});
    spec.program = test_worker();
    return spec;
  }

  void cut_connection() const { ::kill(std::stoi(read_file(folder_ / "client", 100).value()), SIGKILL); }

  ScratchFolder folder_;
  std::optional<Process> server_;
};

TEST_F(Ssh, AMissingOrOldWorkerIsReplacedByACopy) {
  Runner runner(far());
  EXPECT_THAT(jobs::devices(runner).error().message(),
              AllOf(HasSubstr("not found"), HasSubstr("runners copy far")));
  EXPECT_TRUE(runner.needs_copy());

  write("bin/tilewright-cli", "#!/bin/sh\necho 'TILEWRIGHT WORKER 0.0.1, protocol 0'; cat\n");
  std::filesystem::permissions(folder_ / "bin/tilewright-cli", std::filesystem::perms::owner_all);
  EXPECT_THAT(jobs::devices(runner).error().message(),
              AllOf(HasSubstr("is Tilewright 0.0.1"), HasSubstr("runners copy far")));

  const Result<void> copied = copy_worker(far(), {}, test_worker());
  ASSERT_TRUE(copied) << copied.error().message();
  expect_simulates(runner);
  EXPECT_FALSE(runner.needs_copy());
}

TEST_F(Ssh, ADroppedConnectionOrAKilledWorkerLeavesNothingBehind) {
  Runner runner(far_mock());
  expect_loss(runner, [&](int) { cut_connection(); });
  expect_loss(runner, [](int worker) { ::kill(worker, SIGKILL); });
}

TEST_F(Ssh, ASweepGoesOnAfterADroppedConnection) {
  Runner runner(far_mock());
  const jobs::Sweep sweep =
      jobs::sweep(runner, {{{"a"}}, {{"b"}}, {{"c"}}}, {}, [&](std::size_t index, const jobs::ResultRow&) {
        if (index == 0) cut_connection();
      });
  EXPECT_FALSE(sweep.stopped) << sweep.stopped->message();
  EXPECT_EQ(sweep.results.rows.size(), 3U);
}

TEST_F(Ssh, ARefusedLoginOrATerminalIsExplained) {
  RunnerSpec terminal = far_mock();
  terminal.prefix.insert(terminal.prefix.begin() + 5, "-tt");
  Runner on_terminal(terminal);
  EXPECT_THAT(jobs::devices(on_terminal).error().message(), HasSubstr("ssh's -t"));

  write("user.pub", "");
  Runner runner(far());
  EXPECT_THAT(jobs::devices(runner).error().message(), HasSubstr("Permission denied"));
  EXPECT_FALSE(runner.needs_copy());
  EXPECT_THAT(copy_worker(far(), {}, test_worker()).error().message(), HasSubstr("Permission denied"));
}

TEST(Prefixes, SrunStartsOneTask) {
  EXPECT_THAT(
      behind_prefix({"ssh", "login", "/usr/bin/srun", "--gpus=1"}, {"true"}),
      testing::ElementsAre("ssh", "login", "/usr/bin/srun", "--nodes=1", "--ntasks=1", "--gpus=1", "true"));
}

class Slurm : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("TILEWRIGHT_TEST_SLURM") == nullptr) GTEST_SKIP() << "run scripts/test-slurm";
  }

  void TearDown() override {
    if (IsSkipped()) return;
    const auto queue = [] { return run_process({"squeue", "--noheader"}).value().output; };
    for (int look = 0; look < 100 && !queue().empty(); ++look) std::this_thread::sleep_for(200ms);
    EXPECT_EQ(queue(), "") << "a job was left behind";
  }

  static RunnerSpec mock() {
    return {"cluster", {"srun", "--exclusive", "env", "PRETEND_CARDS=H100"}, test_worker()};
  }
};

TEST_F(Slurm, TheWorkerSimulates) {
  for (const std::vector<std::string>& prefix :
       {std::vector<std::string>{"srun"}, {"srun", "--unbuffered"}}) {
    Runner runner({"cluster", prefix, test_worker()});
    expect_simulates(runner);
  }
}

TEST_F(Slurm, ACancelledJobOrAKilledWorkerCostsOneResult) {
  Runner runner(mock());
  expect_loss(runner, [](int) { EXPECT_EQ(run_process({"scancel", "--me"}).value().status, 0); });
  expect_loss(runner, [](int worker) { ::kill(worker, SIGKILL); });
}

TEST_F(Slurm, AQueuedJobIsReportedAndCanBeCancelled) {
  Runner first(mock());
  ASSERT_TRUE(jobs::devices(first));
  Runner second(mock());
  const std::stop_source source;
  const Control control{source.get_token(), [&](const std::string& stage) {
                          if (stage.find("queued") != std::string::npos) source.request_stop();
                        }};
  EXPECT_EQ(jobs::devices(second, control).error().kind, FailureKind::Cancelled);
}

}  // namespace
}  // namespace tilewright
