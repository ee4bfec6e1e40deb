#include "runner/compiler_pool.h"

#include <fmt/core.h>

#include "runner/server.h"
#include "support/interruption.h"

namespace tilewright {

void serve_compiler() {
  serve({{"compile", handler_of<gpu::Translation>([](const gpu::Translation& translation, const Control&) {
            return gpu::compile(translation);
          })}});
}

Result<std::unique_ptr<Channel>> CompilerPool::take() {
  for (const std::scoped_lock lock(mutex_); !idle_.empty();) {
    std::unique_ptr<Channel> child = std::move(idle_.back());
    idle_.pop_back();
    if (!child->is_over()) return child;
  }
  return Process::start({"/proc/self/exe", "worker", "--compiler"}).map([](Process&& process) {
    return std::make_unique<Channel>(std::move(process), "the process that runs NVRTC");
  });
}

Result<gpu::Binary> CompilerPool::compile(const gpu::Translation& translation, double seconds,
                                          const std::stop_token& stop) {
  Result<std::unique_ptr<Channel>> child = take();
  if (!child) return tl::unexpected(child.error());
  const Deadline deadline = deadline_in(seconds);
  const auto limit = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
  const Result<std::string> answer = (*child)->call("compile", encode(translation), {stop}, {.total = limit});
  if (!answer && stop.stop_requested()) return fail(FailureKind::Cancelled, "cancelled");
  if (!answer && std::chrono::steady_clock::now() >= deadline) {
    return fail(FailureKind::Refused,
                fmt::format("the kernel did not compile within {:g} s; unroll less, or allow longer with "
                            "--compile-timeout",
                            seconds));
  }
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(*child));
  return answer.and_then(decode<gpu::Binary>);
}

}  // namespace tilewright
