#pragma once

#include <optional>
#include <vector>

#include "gpu/elementwise.h"
#include "ir/call.h"

namespace tilewright::gpu {

/// A grouped problem as a batch, for a cuBLAS that knows the routing: every group has the rows of the
/// largest.
class PaddedBatch {
 public:
  /// None if a tensor cannot be cut at any row, or if the padding would take too much memory.
  static std::optional<PaddedBatch> of(const Workload& grouped, const ir::Arguments& arguments);

  [[nodiscard]] const Workload& workload() const { return workload_; }
  /// They keep the ends.
  [[nodiscard]] const ir::Arguments& arguments() const { return arguments_; }

  /// Makes a plan for the batch one for the groups, by moving their rows into the batch and back.
  void surround(baseline::Plan& plan, ElementwiseKernels& kernels) const;

 private:
  struct Rows {
    GroupMove move;  ///< Less the buffer of the batch.
    std::int64_t bytes = 0;
    bool is_read = false;
    bool is_written = false;
  };

  void pad(int index, const Sizes& sizes);

  Workload workload_;
  ir::Arguments arguments_;
  int ends_ = 0;
  std::vector<Rows> rows_;
};

}  // namespace tilewright::gpu
