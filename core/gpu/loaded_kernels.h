#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gpu/inventory.h"
#include "gpu/script.h"

namespace tilewright::gpu {

/// Where one call's data lies, and where it is queued.
struct Addresses {
  std::span<const std::uint64_t> tensors;
  std::span<const float> scalars;
  std::uint64_t workspace = 0;
  bool is_workspace_zeroed = false;  ///< If not, the call first clears what the script wants zeroed.
  std::uint64_t stream = 0;          ///< A CUstream.
};

/// A schedule's kernels in a process that belongs to somebody else: they lie in the card's primary context,
/// and the thread's current context is left as it was. Any number of threads may use them at once.
class LoadedKernels {
 public:
  /// Fails as Missing if the card has too little shared memory for them.
  static Result<std::unique_ptr<LoadedKernels>> load(const Card& card, const std::string& cubin,
                                                     const std::vector<KernelShape>& kernels);
  virtual ~LoadedKernels() = default;

  /// How many clusters, or lone blocks, of each kernel the card holds.
  [[nodiscard]] virtual const std::vector<std::int64_t>& residency() const = 0;

  /// It allocates nothing on the card and never waits, so a CUDA graph can capture it.
  [[nodiscard]] virtual Result<void> enqueue(const Script& script, const Addresses& addresses) const = 0;
  /// Launches the first kernel by itself, on arguments as cuLaunchKernel takes them.
  [[nodiscard]] virtual Result<void> launch(std::int64_t blocks, void** arguments,
                                            std::uint64_t stream) const = 0;
  /// Tells apart the graphs that are captured from a stream; 0 if none is now.
  [[nodiscard]] virtual Result<std::uint64_t> capture_of(std::uint64_t stream) const = 0;
  [[nodiscard]] virtual Result<void> wait_for(std::uint64_t stream) const = 0;
};

}  // namespace tilewright::gpu
