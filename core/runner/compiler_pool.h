#pragma once

// NVRTC seldom looks whether it was cancelled, and ptxas never does. So the worker compiles in children, and
// ends the one whose compile is no longer wanted.

#include <memory>
#include <mutex>
#include <vector>

#include "gpu/compiler.h"
#include "runner/channel.h"

namespace tilewright {

/// The child's side: `PROGRAM worker --compiler`.
[[noreturn]] void serve_compiler();

/// The worker's side. Each thread that calls at once gets a child, which is kept for later calls.
class CompilerPool {
 public:
  /// Is refused if it takes longer than `seconds`.
  Result<gpu::Binary> compile(const gpu::Translation& translation, double seconds,
                              const std::stop_token& stop);

 private:
  Result<std::unique_ptr<Channel>> take();

  std::mutex mutex_;
  std::vector<std::unique_ptr<Channel>> idle_;
};

}  // namespace tilewright
