#pragma once

// Generates the kernels that a baseline runs around cuBLAS: copies, conversions and epilogues.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/helpers.h"
#include "gpu/baseline_plan.h"
#include "ir/workload.h"

namespace tilewright::gpu {

/// One of a plan's buffers. It starts on a multiple of 16 bytes.
struct Array {
  DataType type = DataType::F32;
  std::vector<Axis> axes;  ///< The last is contiguous.
  Sizes extents;           ///< At least the problem's sizes.
  Sizes strides;           ///< In elements; 0 for the axes that it lacks.
  bool constant = false;
  Sizes blocks{{1, 1, 1, 1}};  ///< As a Tensor's.
  /// Of a part of another array, which has no buffer of its own: that array, and the elements before it
  /// there.
  int whole = baseline::kNoBuffer;
  std::int64_t offset = 0;

  /// Whether it has an addressable element for each place.
  [[nodiscard]] bool is_direct() const { return blocks == Sizes{{1, 1, 1, 1}} && !is_packed(type); }
  /// The elements from its first to its last.
  [[nodiscard]] std::int64_t span() const;
};

/// Each element of an array becomes the formula's value at its place, or 0 beyond the problem's sizes.
struct Assignment {
  int to = 0;
  Formula value;               ///< With no scalar and no product. Its tensors are arrays.
  std::optional<Sizes> sizes;  ///< In place of the problem's.
};

/// Copies each group's rows between a tensor and a batch with as many rows for every group.
struct GroupMove {
  struct Strides {
    std::int64_t group = 0, row = 0, other = 0;  ///< In bytes.
  };
  int flat = 0, padded = 0;                       ///< The buffers.
  std::int64_t groups = 1, rows = 1, others = 1;  ///< Of the batch.
  int unit = 1;                                   ///< The bytes of each.
  bool rows_are_last = false;
  Strides flat_strides, padded_strides;
};

/// The device functions that all such kernels call.
std::string_view elementwise_library();

/// Collects kernels into one text.
class ElementwiseKernels {
 public:
  ElementwiseKernels(std::string_view name, const Sizes& sizes);

  /// Those of the problem, for the kernels that follow.
  void set_sizes(const Sizes& sizes) { sizes_ = sizes; }

  /// One kernel for all the assignments, none of which reads what another writes. Its parameters are the
  /// arrays that have buffers.
  baseline::Pass add(const std::vector<Array>& arrays, const std::vector<Assignment>& assignments);

  /// One kernel of that many buffers, of which `ends` has those of the groups.
  baseline::Pass add_moves(int buffers, int ends, const std::vector<GroupMove>& moves, bool into_batch);

  [[nodiscard]] const std::vector<std::string>& symbols() const { return symbols_; }
  [[nodiscard]] std::string source() const;

 private:
  std::string expression_of(const std::vector<Array>& arrays, const Formula& part);
  std::int64_t write(const std::vector<Array>& arrays, const Assignment& assignment,
                     std::int64_t first_block);

  std::string name_;
  Sizes sizes_;
  cuda::Helpers helpers_;
  std::vector<std::string> symbols_;
  std::string kernels_;
};

}  // namespace tilewright::gpu
