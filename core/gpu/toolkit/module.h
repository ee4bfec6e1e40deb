#pragma once

#include "gpu/script.h"
#include "gpu/toolkit/context.h"

namespace tilewright::gpu {

/// A schedule's kernels, loaded on the card.
class Module {
 public:
  /// The card's context must be current, here and in each call.
  Module(Card card, const std::string& cubin, std::vector<KernelShape> shapes);

  [[nodiscard]] std::vector<std::int64_t> residency() const;

  void enqueue(const Script& script, const Buffers& buffers, CUstream stream) const;
  /// Launches its first kernel by itself.
  void launch(std::int64_t blocks, void** arguments, CUstream stream) const;

 private:
  Card card_;
  Owned<CUmodule> module_{nullptr, nullptr};
  std::vector<KernelShape> shapes_;
  std::vector<CUfunction> functions_;
};

/// A script's workspace as a first call finds it: zeros where the plan promises them, and poison elsewhere.
Memory make_workspace(const Context& context, const Script& script);

}  // namespace tilewright::gpu
