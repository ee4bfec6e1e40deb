#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gpu/toolkit/driver.h"

namespace tilewright::gpu {

/// Queues something on the context's stream.
using Work = std::function<void()>;

/// Where one call's tensors and workspace lie.
struct Buffers {
  std::vector<CUdeviceptr> tensors;
  CUdeviceptr workspace = 0;
  std::vector<float> scalars;
};

/// Queues one call of a schedule, or of cuBLAS.
using Call = std::function<void(const Buffers&)>;

/// Memory on the card, with `guard` further bytes on either side.
class Memory {
 public:
  Memory() = default;
  explicit Memory(std::int64_t bytes, std::int64_t guard = 0);

  [[nodiscard]] CUdeviceptr address() const { return reinterpret_cast<CUdeviceptr>(start_.get()) + guard_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  [[nodiscard]] std::int64_t guard() const { return guard_; }

 private:
  Owned<void*> start_{nullptr, nullptr};
  std::int64_t bytes_ = 0;
  std::int64_t guard_ = 0;
};

std::int64_t free_memory();

/// A card's primary context, one stream, and the kernels that check and time others. It lasts as long as the
/// process.
class Context {
 public:
  explicit Context(Card card);

  [[nodiscard]] const Card& card() const { return card_; }
  [[nodiscard]] CUdevice device() const { return device_; }
  [[nodiscard]] CUcontext handle() const { return handle_; }
  [[nodiscard]] CUstream stream() const { return stream_; }
  void make_current() const;

  /// Memory between guard zones of poison.
  [[nodiscard]] Memory guarded(std::int64_t bytes) const;
  void set_bytes(CUdeviceptr address, std::int64_t count, unsigned char value) const;
  /// These two wait for the stream first, and for the copy.
  void upload(CUdeviceptr to, const void* from, std::size_t bytes) const;
  void download(void* to, CUdeviceptr from, std::size_t bytes) const;

  /// Queues one of those kernels, on enough threads for that many items.
  template <typename... Arguments>
  void launch(const std::string& kernel, std::int64_t items, Arguments... arguments) {
    void* addresses[] = {static_cast<void*>(&arguments)...};
    launch_helper(kernel, items, addresses);
  }

  /// Queues reads that push everything else out of L2.
  void evict_l2();

  /// Waits for the stream. Work that outlasts `seconds` has hung, which is a FailureKind::Wrong.
  void wait(double seconds) const;

 private:
  void launch_helper(const std::string& kernel, std::int64_t items, void** arguments);

  Card card_;
  CUdevice device_ = 0;
  CUcontext handle_ = nullptr;
  CUstream stream_ = nullptr;
  std::map<std::string, CUfunction> helpers_;
  Memory eviction_;
  std::int64_t guard_bytes_;
};

}  // namespace tilewright::gpu
