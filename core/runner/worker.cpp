#include "runner/worker.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "runner/server.h"
#include "runner/service.h"

namespace tilewright {
namespace {

/// Some variables would have cuBLAS compute at another precision than the one it is asked for. And timing
/// queues its calls behind a kernel that waits for the host, so launches must not block.
void forget_cuda_overrides() {
  ::unsetenv("CUDA_LAUNCH_BLOCKING");
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    if (setting.starts_with("NVIDIA_TF32_OVERRIDE=") || setting.starts_with("CUBLAS_EMULAT")) {
      names.emplace_back(setting.substr(0, setting.find('=')));
    }
  }
  for (const std::string& name : names) ::unsetenv(name.c_str());
}

[[noreturn]] void serve_clients() {
  Service service;
  serve({{"devices", [](std::string_view, const Control&) { return encode(gpu::take_inventory()); }},
         {"compile", handler_of<Job<CompileOptions>>(std::bind_front(&Service::compile, &service))},
         {"check", handler_of<Job<CheckSettings>>(std::bind_front(&Service::check, &service))},
         {"bench", handler_of<Job<BenchOptions>>(std::bind_front(&Service::bench, &service))},
         {"trace", handler_of<Job<TraceOptions>>(std::bind_front(&Service::trace, &service))},
         {"profile", handler_of<Job<ProfileOptions>>(std::bind_front(&Service::profile, &service))}},
        [&] { service.close(); });
}

}  // namespace

std::optional<int> run_if_worker(int argc, const char* const* argv) {
  const std::vector<std::string_view> words(argv, argv + argc);
  if (words.size() < 2 || words[1] != "worker") return std::nullopt;
  const bool holds_card = words.size() == 4 && words[2] == "--card";
  const bool compiles = words.size() == 3 && words[2] == "--compiler";
  if ((words.size() > 2 && !holds_card && !compiles) || ::isatty(STDIN_FILENO) != 0) {
    std::fputs(
        "The worker takes no options, and speaks a binary protocol on its standard streams, which must not "
        "be a terminal. "
        "Other commands start it, here or behind a runner's prefix (without ssh's -t or srun's --pty).\n",
        stderr);
    return words.size() == 3 && words[2] == "--help" ? 0 : static_cast<int>(FailureKind::Refused);
  }
  // Ctrl-C reaches the whole process group. It is for the client to decide what stops.
  std::signal(SIGINT, SIG_IGN);
  forget_cuda_overrides();
  if (holds_card) serve_card(static_cast<int>(std::strtol(argv[3], nullptr, 10)));
  if (compiles) serve_compiler();
  serve_clients();
}

}  // namespace tilewright
