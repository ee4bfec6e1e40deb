#include "cli/interrupt.h"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "cli/output.h"

namespace tilewright::cli {
namespace {

sem_t interrupted;
std::atomic<bool> command_listens = false;

std::stop_token watch_signals() {
  static const std::stop_token token = [] {
    const std::stop_source source;
    ::sem_init(&interrupted, 0, 0);
    // Requesting a stop runs callbacks, which a signal handler may not do.
    std::thread([stop = source]() mutable {
      while (::sem_wait(&interrupted) != 0) continue;
      // `timeout` signals both the process and its group, which must not count as a second Ctrl-C.
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
      if (!command_listens) ::_exit(report({interruption(), {}}, true));
      stop.request_stop();
    }).detach();
    struct sigaction action = {};
    action.sa_handler = [](int) { ::sem_post(&interrupted); };
    action.sa_flags = SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
    return source.get_token();
  }();
  return token;
}

}  // namespace

Control interruptible() {
  command_listens = true;
  return {watch_signals(), [](const std::string& stage) { show_progress(stage); }};
}

void answer_interrupts_in_json() { watch_signals(); }

}  // namespace tilewright::cli
