#pragma once

#include <string>
#include <vector>

#include "support/result.h"

namespace tilewright::gpu {

struct Binary {
  std::string cubin;
  std::string ptx;
  std::string log;

  bool operator==(const Binary&) const = default;
};

struct Translation {
  std::string source;
  std::string arch;  ///< "sm_90a"
  std::vector<std::string> options;
};

/// Compiles with NVRTC, unless the user's cache has the result. It needs no GPU, and any number of threads
/// may call it. Nothing stops it but the end of the process: see CompilerPool.
Result<Binary> compile(const Translation& translation);

}  // namespace tilewright::gpu
