#include "gpu/toolkit/blas.h"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>

#include "gpu/timing_method.h"

#define TW_BLAS(library, name, ...) check_blas(TW_FUNCTION(library, name)(__VA_ARGS__), #name)

namespace tilewright::gpu {
namespace {

using timing_method::kCublasLtChoices;
using timing_method::kCublasWorkspaceBytes;

constexpr float kOne = 1;
constexpr std::int32_t kIntegerOne = 1;
constexpr float kZero = 0;  // an integer's too
// Headers before CUDA 12.9 lack these names.
constexpr int kLeftScaleMode = 31;
constexpr int kRightScaleMode = 32;
constexpr std::int32_t kOuterVectorScales = 3;
constexpr const char* kRemedy =
    "cuBLAS (libcublas.so) was not found beside NVRTC, so there is no baseline; add it to that toolkit, or "
    "set "
    "CUDAToolkit_ROOT to a whole one";

// C++ overloads these two, so decltype cannot name their types.
using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                  const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                                  const void*, void*, cudaDataType, int, cublasComputeType_t,
                                  cublasGemmAlgo_t);
using GemmStridedBatchedEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int,
                                                int, int, const void*, const void*, cudaDataType, int,
                                                long long, const void*, cudaDataType, int, long long,
                                                const void*, void*, cudaDataType, int, long long, int,
                                                cublasComputeType_t, cublasGemmAlgo_t);

const SharedLibrary& lt() {
  static const SharedLibrary library("cuBLAS", {toolkit().path_of("libcublasLt")}, kRemedy);
  return library;
}

const SharedLibrary& cublas() {
  lt();  // which cuBLAS needs, and may not find by itself
  static const SharedLibrary library("cuBLAS", {toolkit().path_of("libcublas")}, kRemedy);
  return library;
}

void check_blas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(FailureKind::Missing,
              fmt::format("{} failed: {}", call, TW_FUNCTION(cublas, cublasGetStatusString)(status)));
}

cudaDataType storage_of(DataType type) { return static_cast<cudaDataType>(info(type).blas.value); }

cublasComputeType_t compute_type_of(DataType input) {
  return static_cast<cublasComputeType_t>(arithmetic_of(input).value);
}

const void* alpha_of(const Gemm& gemm) {
  return is_integer(gemm.left.type) ? static_cast<const void*>(&kIntegerOne) : &kOne;
}

cublasOperation_t operation_of(const GemmOperand& operand) {
  return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

void* pointer_to(const GemmOperand& operand, const Buffers& buffers) {
  return reinterpret_cast<void*>(buffers.tensors[operand.tensor]);
}

void call_gemm_ex(cublasHandle_t handle, const Gemm& gemm, const Buffers& buffers) {
  const auto& [batches, m, n, k, left, right, result, vector_scales, fast] = gemm;
  const DataType input = left.type;
  const DataType output = result.type;
  if (std::max({batches, m, n, k, left.leading, right.leading, result.leading}) > INT_MAX) {
    throw Error(FailureKind::Missing, "cublasGemmEx takes only 32-bit sizes");
  }
  const cudaDataType in = storage_of(input);
  if (batches == 1) {
    check_blas(cublas().get<GemmEx>("cublasGemmEx")(
                   handle, operation_of(left), operation_of(right), m, n, k, alpha_of(gemm),
                   pointer_to(left, buffers), in, left.leading, pointer_to(right, buffers), in, right.leading,
                   &kZero, pointer_to(result, buffers), storage_of(output), result.leading,
                   compute_type_of(input), CUBLAS_GEMM_DEFAULT),
               "cublasGemmEx");
    return;
  }
  check_blas(
      cublas().get<GemmStridedBatchedEx>("cublasGemmStridedBatchedEx")(
          handle, operation_of(left), operation_of(right), m, n, k, alpha_of(gemm), pointer_to(left, buffers),
          in, left.leading, left.batch_stride, pointer_to(right, buffers), in, right.leading,
          right.batch_stride, &kZero, pointer_to(result, buffers), storage_of(output), result.leading,
          result.batch_stride, batches, compute_type_of(input), CUBLAS_GEMM_DEFAULT),
      "cublasGemmStridedBatchedEx");
}

Owned<cublasLtMatrixLayout_t> describe_matrix(const GemmOperand& operand, std::int64_t rows,
                                              std::int64_t columns, std::int32_t batches) {
  if (operand.transposed) std::swap(rows, columns);
  cublasLtMatrixLayout_t layout = nullptr;
  TW_BLAS(lt, cublasLtMatrixLayoutCreate, &layout, storage_of(operand.type), rows, columns, operand.leading);
  auto owner = TW_OWN(lt, cublasLtMatrixLayoutDestroy, layout);
  if (batches > 1) {
    TW_BLAS(lt, cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches,
            sizeof batches);
    TW_BLAS(lt, cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
            &operand.batch_stride, sizeof operand.batch_stride);
  }
  return owner;
}

template <typename Value>
void set_attribute(cublasLtMatmulDesc_t product, int attribute, Value value) {
  TW_BLAS(lt, cublasLtMatmulDescSetAttribute, product, static_cast<cublasLtMatmulDescAttributes_t>(attribute),
          &value, sizeof value);
}

void set_scales(cublasLtMatmulDesc_t product, CUdeviceptr left, CUdeviceptr right) {
  set_attribute(product, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, left);
  set_attribute(product, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, right);
}

Owned<cublasLtMatmulDesc_t> describe_product(const Gemm& gemm) {
  cublasLtMatmulDesc_t product = nullptr;
  TW_BLAS(lt, cublasLtMatmulDescCreate, &product, compute_type_of(gemm.left.type),
          is_integer(gemm.left.type) ? CUDA_R_32I : CUDA_R_32F);
  auto owner = TW_OWN(lt, cublasLtMatmulDescDestroy, product);
  set_attribute<std::int32_t>(product, CUBLASLT_MATMUL_DESC_TRANSA, operation_of(gemm.left));
  set_attribute<std::int32_t>(product, CUBLASLT_MATMUL_DESC_TRANSB, operation_of(gemm.right));
  if (gemm.fast_accumulation) set_attribute<std::int8_t>(product, CUBLASLT_MATMUL_DESC_FAST_ACCUM, 1);
  if (gemm.has_vector_scales) {
    set_attribute(product, kLeftScaleMode, kOuterVectorScales);
    set_attribute(product, kRightScaleMode, kOuterVectorScales);
  }
  return owner;
}

struct LtProblem {
  explicit LtProblem(const Gemm& gemm)
      : product(describe_product(gemm)),
        left(describe_matrix(gemm.left, gemm.m, gemm.k, gemm.batches)),
        right(describe_matrix(gemm.right, gemm.k, gemm.n, gemm.batches)),
        result(describe_matrix(gemm.result, gemm.m, gemm.n, gemm.batches)) {}

  Owned<cublasLtMatmulDesc_t> product;
  Owned<cublasLtMatrixLayout_t> left;
  Owned<cublasLtMatrixLayout_t> right;
  Owned<cublasLtMatrixLayout_t> result;
};

std::vector<cublasLtMatmulHeuristicResult_t> ask_heuristic(cublasLtHandle_t handle,
                                                           const LtProblem& problem) {
  cublasLtMatmulPreference_t preference = nullptr;
  TW_BLAS(lt, cublasLtMatmulPreferenceCreate, &preference);
  const auto owner = TW_OWN(lt, cublasLtMatmulPreferenceDestroy, preference);
  TW_BLAS(lt, cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
          &kCublasWorkspaceBytes, sizeof kCublasWorkspaceBytes);
  // Otherwise some split-K algorithms add their partial sums in 16 bits.
  const std::uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  TW_BLAS(lt, cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
          &schemes, sizeof schemes);
  std::vector<cublasLtMatmulHeuristicResult_t> found(kCublasLtChoices);
  int count = 0;
  const cublasStatus_t status = TW_FUNCTION(lt, cublasLtMatmulAlgoGetHeuristic)(
      handle, problem.product.get(), problem.left.get(), problem.right.get(), problem.result.get(),
      problem.result.get(), preference, kCublasLtChoices, found.data(), &count);
  found.resize(status == CUBLAS_STATUS_SUCCESS ? count : 0);
  return found;
}

}  // namespace

struct Blas::Handles {
  CUstream stream = nullptr;
  Memory workspace;
  Owned<cublasHandle_t> classic{nullptr, nullptr};
  Owned<cublasLtHandle_t> light{nullptr, nullptr};
};

Library describe_cublas() {
  Library library = cublas().describe();
  if (library.found && lt().found()) {
    const std::size_t version = TW_FUNCTION(lt, cublasLtGetVersion)();
    library.version = fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  }
  return library;
}

Blas::Blas(const Context& context) : handles_(new Handles{context.stream(), Memory(kCublasWorkspaceBytes)}) {
  cublasHandle_t classic = nullptr;
  TW_BLAS(cublas, cublasCreate, &classic);
  handles_->classic = TW_OWN(cublas, cublasDestroy, classic);
  TW_BLAS(cublas, cublasSetStream, classic, context.stream());
  TW_BLAS(cublas, cublasSetWorkspace, classic, reinterpret_cast<void*>(handles_->workspace.address()),
          kCublasWorkspaceBytes);
  TW_BLAS(cublas, cublasSetMathMode, classic, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  cublasLtHandle_t light = nullptr;
  TW_BLAS(lt, cublasLtCreate, &light);
  handles_->light = TW_OWN(lt, cublasLtDestroy, light);
}

Blas::~Blas() = default;

std::vector<BlasChoice> Blas::choices(const Gemm& gemm) const {
  const Handles* handles = handles_.get();
  const bool is_fp8 = bits_of(gemm.left.type) == 8 && !is_integer(gemm.left.type);
  std::vector<BlasChoice> choices;
  if (!is_fp8) {
    choices.push_back({gemm.batches == 1 ? "cublasGemmEx" : "cublasGemmStridedBatchedEx",
                       [=](const Buffers& buffers) { call_gemm_ex(handles->classic.get(), gemm, buffers); }});
  }
  if (gemm.batches > INT_MAX) return choices;
  const auto problem = std::make_shared<const LtProblem>(gemm);
  // The heuristic looks only at whether there are scales, and at their alignment.
  if (gemm.left.scale)
    set_scales(problem->product.get(), handles->workspace.address(), handles->workspace.address());
  const std::string mode = mode_of(gemm);
  const std::vector<cublasLtMatmulHeuristicResult_t> found = ask_heuristic(handles->light.get(), *problem);
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto call = [=, algorithm = found[i].algo](const Buffers& buffers) {
      void* result = pointer_to(gemm.result, buffers);
      if (gemm.left.scale && gemm.right.scale)
        set_scales(problem->product.get(), buffers.tensors[*gemm.left.scale],
                   buffers.tensors[*gemm.right.scale]);
      TW_BLAS(lt, cublasLtMatmul, handles->light.get(), problem->product.get(), alpha_of(gemm),
              pointer_to(gemm.left, buffers), problem->left.get(), pointer_to(gemm.right, buffers),
              problem->right.get(), &kZero, result, problem->result.get(), result, problem->result.get(),
              &algorithm, reinterpret_cast<void*>(handles->workspace.address()), kCublasWorkspaceBytes,
              handles->stream);
    };
    choices.push_back({fmt::format("cublasLt choice {} of {}{}", i + 1, found.size(), mode), call});
  }
  return choices;
}

}  // namespace tilewright::gpu
