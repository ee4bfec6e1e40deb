#pragma once

// The ways in which cuBLAS can compute a problem, as data. An exported benchmark holds the text of this
// namespace, so it is plain C++17.

#include <cstdint>
#include <string>
#include <vector>

namespace tilewright::baseline {

// A plan numbers its buffers: first the problem's tensors, then its own temporaries.
constexpr int kNoBuffer = -1;

// The values of cublasLtMatmulMatrixScale_t: a scale for the whole operand, for each of left's rows or
// right's columns, for each 128 of k in each of those, or for each 128 by 128.
enum class Scaling : std::uint8_t { Whole = 0, Lines = 3, Pieces = 4, Blocks = 5 };

struct Matrix {
  int buffer = kNoBuffer;
  int type = 0;  // A cudaDataType.
  bool transposed = false;
  std::int64_t leading = 1;
  std::int64_t batch_stride = 0;
};

enum class Activation : std::uint8_t { None, Relu, Gelu };

// One of several calls that make up a Gemm.
struct Part {
  std::int64_t m = 0, n = 0;
  std::vector<std::int64_t> offsets;  // Into each buffer, in bytes.
};

// Column-major: result (m by n) = activation(alpha op(left) op(right) + beta addend + bias).
struct Gemm {
  std::int64_t batches = 1, m = 0, n = 0, k = 0;
  Matrix left, right, addend, result;
  int arithmetic = 0;  // A cublasComputeType_t.
  float alpha = 1, beta = 0;
  int bias = kNoBuffer;  // One for each of the result's rows.
  Activation activation = Activation::None;
  int left_scale = kNoBuffer, right_scale = kNoBuffer;
  Scaling left_scaling = Scaling::Whole, right_scaling = Scaling::Whole;
  bool fast_accumulation = false;  // FP8 sums are never promoted.
  std::string remark;              // Follows the name of the algorithm.
  std::vector<Part> parts;         // If there are any, each is a call of one batch.
};

constexpr int kPassThreads = 256;

// A launch of an element-wise kernel, which takes the addresses of all its plan's buffers.
struct Pass {
  int kernel = 0;
  std::int64_t blocks = 0;  // With none, there is nothing to do.
};

struct Temporary {
  std::int64_t bytes = 0;
  bool is_prepared = false;    // It is made from constant tensors, once and untimed.
  int stands_for = kNoBuffer;  // A tensor with which it changes places among the buffers.
};

struct Plan {
  std::string kind;             // "plain", or what it adds to that: "padded copies, fused epilogue".
  bool is_whole = true;         // It computes the whole problem, so it may be the baseline.
  bool is_last_resort = false;  // It is tried only if no plan before it is whole and works.
  std::string label;            // If not empty, its time is reported under this name whichever plan wins.
  std::vector<Temporary> temporaries;
  Pass prepare, before, after;
  std::vector<Gemm> gemms;  // The ways to ask for the product between `before` and `after`.
  Pass gather, scatter;     // Before and after all else: they move the rows of groups into a batch, and back.
};

}  // namespace tilewright::baseline
