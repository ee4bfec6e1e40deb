#include "gpu/loaded_kernels.h"

#include <optional>

#include "gpu/toolkit/module.h"

namespace tilewright::gpu {
namespace {

/// Makes a context current while it lasts.
class ContextScope {
 public:
  explicit ContextScope(CUcontext wanted) {
    CUcontext current = nullptr;
    TW_CU(cuCtxGetCurrent, &current);
    is_pushed_ = current != wanted;
    if (is_pushed_) TW_CU(cuCtxPushCurrent, wanted);
  }
  ~ContextScope() {
    CUcontext popped = nullptr;
    if (is_pushed_) TW_FUNCTION(driver, cuCtxPopCurrent)(&popped);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool is_pushed_ = false;
};

class PrimaryKernels final : public LoadedKernels {
 public:
  PrimaryKernels(const Card& card, const std::string& cubin, const std::vector<KernelShape>& kernels) {
    CUdevice device = 0;
    TW_CU(cuDeviceGet, &device, card.index);
    TW_CU(cuDevicePrimaryCtxRetain, &context_, device);
    const ContextScope scope(context_);
    residency_ = module_.emplace(card, cubin, kernels).residency();
  }

  [[nodiscard]] const std::vector<std::int64_t>& residency() const override { return residency_; }

  [[nodiscard]] Result<void> enqueue(const Script& script, const Addresses& addresses) const override {
    return in_context([&] {
      auto* const stream = reinterpret_cast<CUstream>(addresses.stream);
      if (script.zeroed_bytes > 0 && !addresses.is_workspace_zeroed)
        TW_CU(cuMemsetD8Async, addresses.workspace, 0, script.zeroed_bytes, stream);
      module_->enqueue(script,
                       {{addresses.tensors.begin(), addresses.tensors.end()},
                        addresses.workspace,
                        {addresses.scalars.begin(), addresses.scalars.end()}},
                       stream);
    });
  }

  [[nodiscard]] Result<void> launch(std::int64_t blocks, void** arguments,
                                    std::uint64_t stream) const override {
    return in_context([&] { module_->launch(blocks, arguments, reinterpret_cast<CUstream>(stream)); });
  }

  [[nodiscard]] Result<std::uint64_t> capture_of(std::uint64_t stream) const override {
    // The default stream cannot be captured.
    if (stream == 0) return 0;
    auto status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    // The header's name stands for another version, with other parameters, from CUDA 13 on.
    using Query = CUresult (*)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, void*, void*, void*);
    const Result<void> asked = in_context([&] {
      static const auto query = driver().get<Query>("cuStreamGetCaptureInfo_v2");
      check_driver(query(reinterpret_cast<CUstream>(stream), &status, &id, nullptr, nullptr, nullptr),
                   "cuStreamGetCaptureInfo");
    });
    if (!asked) return tl::unexpected(asked.error());
    return status == CU_STREAM_CAPTURE_STATUS_NONE ? 0 : id + 1;
  }

  [[nodiscard]] Result<void> wait_for(std::uint64_t stream) const override {
    return in_context([&] { TW_CU(cuStreamSynchronize, reinterpret_cast<CUstream>(stream)); });
  }

 private:
  template <typename Action>
  [[nodiscard]] Result<void> in_context(const Action& action) const {
    try {
      const ContextScope scope(context_);
      action();
      return {};
    } catch (const Error& error) {
      return fail(error.kind, error.what());
    }
  }

  CUcontext context_ = nullptr;
  std::optional<Module> module_;
  std::vector<std::int64_t> residency_;
};

}  // namespace

Result<std::unique_ptr<LoadedKernels>> LoadedKernels::load(const Card& card, const std::string& cubin,
                                                           const std::vector<KernelShape>& kernels) {
  return capture_error([&]() -> std::unique_ptr<LoadedKernels> {
    return std::make_unique<PrimaryKernels>(card, cubin, kernels);
  });
}

}  // namespace tilewright::gpu
