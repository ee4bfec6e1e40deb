#pragma once

// A workload's product as cuBLAS takes it.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "check/trial.h"
#include "ir/call.h"

namespace tilewright::gpu {

struct GemmOperand {
  int tensor = 0;
  DataType type = DataType::F32;
  bool transposed = false;
  std::int64_t leading = 1;
  std::int64_t batch_stride = 0;
  std::optional<int> scale;  ///< The f32 tensor that scales it.
};

/// Column-major: result (m by n) = op(left) · op(right).
struct Gemm {
  std::int64_t batches = 1;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  GemmOperand left;
  GemmOperand right;
  GemmOperand result;
  bool has_vector_scales =
      false;  ///< One for each of left's rows and right's columns; otherwise one for each operand.
  bool fast_accumulation = false;  ///< FP8 sums are never promoted.
};

/// What cuBLAS is asked to compute in place of a workload: the product, with its scales at most.
struct BaselineProblem {
  Workload workload;
  ir::Arguments arguments;
  /// For each of its tensors, the one of ours whose memory it can use.
  std::vector<std::optional<int>> ours;
  bool fast_accumulation = false;
  std::string differences;  ///< Sentences on how it differs from our problem; empty if it does not.
};

/// Whether a kernel with that ir::Program::promotion_depth is like cuBLASLt's fast accumulation.
bool is_fast_accumulation(std::int64_t promotion_depth);

/// The nearest to ours first. The others are for when cuBLAS refuses that.
std::vector<BaselineProblem> baseline_problems(const Workload& workload, const ir::Arguments& arguments,
                                               std::int64_t promotion_depth);

/// The ways to ask for it. A batch that shares an operand may also be one larger product.
std::vector<Gemm> gemms_of(const BaselineProblem& problem);

/// The check that cuBLAS must pass on it.
std::vector<check::Trial> trials_for(const BaselineProblem& problem);

/// The cublasComputeType_t for those operands.
Enumerator arithmetic_of(DataType input);

/// Of FP8, as the end of a phrase: ", with promotion and per-tensor scales". Empty for other types.
std::string mode_of(const Gemm& gemm);

}  // namespace tilewright::gpu
