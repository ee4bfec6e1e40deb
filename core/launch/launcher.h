#pragma once

// Runs finished kernels on the caller's own memory, in the caller's process. It chooses among them as an
// exported launcher does.

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "export/router.h"
#include "gpu/loaded_kernels.h"
#include "ir/packing.h"
#include "target/card.h"

namespace tilewright::launch {

/// In place of a card's index.
inline constexpr int kSimulator = -1;

/// One kernel, with all worked out that does not depend on the data's addresses. Its Launcher must outlive
/// it.
class PlannedCall {
 public:
  /// `kernels` is null on the simulator.
  PlannedCall(const ScheduledProgram& entry, gpu::Script script, const gpu::LoadedKernels* kernels);

  [[nodiscard]] std::int64_t workspace_bytes() const { return workspace_bytes_; }
  /// As in ir::Plan.
  [[nodiscard]] std::int64_t zeroed_bytes() const { return script_.zeroed_bytes; }
  [[nodiscard]] bool is_last_resort() const { return entry_->fallback; }
  [[nodiscard]] const gpu::LoadedKernels& kernels() const;

  /// Has the call read a packed copy of that tensor. It is given the copy,
  void take_packed(int tensor, const PackedTensor& copy) { bytes_[tensor] = copy.bytes; }
  /// or it makes one in its workspace. `packer` is null on the simulator.
  void pack_each_time(int tensor, const PackedTensor& copy, const gpu::LoadedKernels* packer);

  /// Both refuse a result that shares memory with an input.
  [[nodiscard]] Result<void> enqueue(const gpu::Addresses& addresses) const;
  [[nodiscard]] Result<void> simulate(const gpu::Addresses& addresses, const std::stop_token& stop) const;

 private:
  struct Copy {
    int tensor = 0;
    PackedTensor packed;
    std::int64_t offset = 0;  ///< In the workspace.
  };

  [[nodiscard]] Result<void> check(const gpu::Addresses& addresses) const;

  const ScheduledProgram* entry_;
  gpu::Script script_;
  const gpu::LoadedKernels* kernels_;
  std::vector<std::uint64_t> bytes_;  ///< Of each tensor, from its first element to its last.
  std::int64_t workspace_bytes_;
  std::vector<Copy> copies_;
  const gpu::LoadedKernels* packer_ = nullptr;
};

/// Any number of threads may use it at once.
class Launcher {
 public:
  /// The schedules must compute the same thing. One that names no architecture is made for `card`.
  static Result<std::unique_ptr<Launcher>> open(const std::vector<std::string>& schedules,
                                                const CardSpec& card);

  [[nodiscard]] const Workload& workload() const { return *workload_; }
  /// The sizes that every schedule has compiled in.
  [[nodiscard]] PerAxis<std::optional<std::int64_t>> fixed_sizes() const;

  /// Compiles and loads the schedules that the card can run, so that no later call has to.
  Result<void> prepare(int device);

  /// `alignments` has, for each tensor, a power of two that divides its address. The tensors in `packed` come
  /// as pack() left them; the call packs any others that need it, each time.
  Result<PlannedCall> plan(int device, const ir::Arguments& arguments, std::span<const int> alignments,
                           std::span<const int> packed = {});

  /// The copy of a constant tensor that the kernels read, or nothing if they read the tensor itself. It
  /// depends only on the tensor's own sizes and strides.
  [[nodiscard]] std::optional<PackedTensor> packed_copy(const ir::Arguments& arguments, int tensor) const;
  /// Makes it in that stream, and waits for it unless the stream is being captured.
  Result<void> pack(int device, const PackedTensor& copy, std::uint64_t declared, std::uint64_t packed,
                    std::uint64_t stream);

 private:
  using Loaded = Result<std::unique_ptr<gpu::LoadedKernels>>;

  /// In place of a program's index.
  static constexpr std::size_t kPacker = SIZE_MAX;

  explicit Launcher(std::vector<ScheduledProgram> programs);
  Result<const gpu::LoadedKernels*> loaded(const gpu::Card& card, std::size_t program);
  Result<PlannedCall> plan_one(const gpu::Card* card, std::size_t program, ir::Arguments arguments,
                               std::span<const int> alignments);

  Result<void> add_packing(PlannedCall& call, const gpu::Card* card, const ir::Arguments& arguments,
                           std::span<const int> packed);

  std::vector<ScheduledProgram> programs_;
  const Workload* workload_;
  bool reads_packed_;
  Router router_;
  std::mutex mutex_;
  std::map<std::pair<int, std::size_t>, Loaded> loaded_;  ///< By card and program.
};

}  // namespace tilewright::launch
