#pragma once

// Every call of cuBLAS. An exported benchmark holds the text of this namespace, so it is plain C++17.

#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "gpu/baseline_plan.h"

namespace tilewright::baseline {

constexpr std::uint64_t kCublasWorkspaceBytes = std::uint64_t{64} << 20;
constexpr int kCublasLtChoices = 8;
constexpr std::size_t kChoicesForParts = 3;

// Of a plan's buffers.
using Addresses = std::vector<void*>;

// One way to have cuBLAS compute a Gemm. It must not outlive its Cublas.
struct Choice {
  std::string name;
  std::function<bool(const Addresses&)> call;  // False if cuBLAS turns it down.
};

class Cublas {
 public:
  // `load` gives a function of libcublas or libcublasLt by its name, and returns only if there is one.
  Cublas(std::function<void*(const std::string&)> load, cudaStream_t stream, void* workspace)
      : load_(std::move(load)), stream_(stream), workspace_(workspace) {
    cublasHandle_t classic = nullptr;
    if (cublasCreate_v2(&classic) == CUBLAS_STATUS_SUCCESS) {
      classic_ = {classic, cublasDestroy_v2};
      cublasSetStream_v2(classic, stream);
      cublasSetWorkspace_v2(classic, workspace, kCublasWorkspaceBytes);
      cublasSetMathMode(classic, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    }
    cublasLtHandle_t light = nullptr;
    if (cublasLtCreate(&light) == CUBLAS_STATUS_SUCCESS) light_ = {light, cublasLtDestroy};
  }

  // cublasGemmEx and cublasLt's first choices, all summing in f32 or i32.
  [[nodiscard]] std::vector<Choice> choices(const Gemm& gemm) const {
    std::vector<Choice> all = gemm.parts.empty() ? choices_of_call(gemm, true) : choices_of_parts(gemm);
    for (Choice& choice : all) choice.name += gemm.remark;
    return all;
  }

 private:
  [[nodiscard]] std::vector<Choice> choices_of_call(const Gemm& gemm, bool is_aligned) const {
    std::vector<Choice> all =
        light_ && is_aligned && gemm.batches <= INT32_MAX ? light_choices(gemm) : std::vector<Choice>();
    if (classic_ && suits_classic(gemm)) {
      all.insert(all.begin(),
                 {gemm.batches == 1 ? "cublasGemmEx" : "cublasGemmStridedBatchedEx",
                  [this, gemm](const Addresses& buffers) { return call_classic(gemm, buffers); }});
    }
    return all;
  }

  // Every part's first choice, then every part's second, and so on.
  [[nodiscard]] std::vector<Choice> choices_of_parts(Gemm gemm) const {
    const std::vector<Part> parts = std::exchange(gemm.parts, {});
    bool is_aligned = true;
    for (const Part& part : parts) {
      for (const int buffer : {gemm.left.buffer, gemm.right.buffer, gemm.addend.buffer, gemm.result.buffer,
                               gemm.bias, gemm.left_scale, gemm.right_scale})
        is_aligned = is_aligned && (buffer == kNoBuffer || part.offsets[buffer] % 16 == 0);
    }
    // The parts differ in only one of m and n.
    const auto by_size = std::make_shared<std::map<std::int64_t, std::vector<Choice>>>();
    std::size_t count = kChoicesForParts;
    for (const Part& part : parts) {
      std::vector<Choice>& own = (*by_size)[part.m + part.n];
      gemm.m = part.m;
      gemm.n = part.n;
      if (own.empty()) own = choices_of_call(gemm, is_aligned);
      count = std::min(count, own.size());
    }
    std::vector<Choice> all;
    for (std::size_t i = 0; i < count; ++i) {
      const auto call = [parts, by_size, i](const Addresses& buffers) {
        for (const Part& part : parts) {
          Addresses shifted = buffers;
          for (std::size_t j = 0; j < part.offsets.size(); ++j)
            shifted[j] = static_cast<char*>(buffers[j]) + part.offsets[j];
          if (!by_size->at(part.m + part.n)[i].call(shifted)) return false;
        }
        return true;
      };
      all.push_back({std::to_string(parts.size()) + " calls of " + by_size->begin()->second[i].name, call});
    }
    return all;
  }

  template <typename Handle>
  using Shared = std::shared_ptr<std::remove_pointer_t<Handle>>;

  // C++ overloads these two, so decltype cannot name their types.
  using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                    const void*, const void*, cudaDataType, int, const void*, cudaDataType,
                                    int, const void*, void*, cudaDataType, int, cublasComputeType_t,
                                    cublasGemmAlgo_t);
  using BatchedEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                       const void*, const void*, cudaDataType, int, long long, const void*,
                                       cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                       long long, int, cublasComputeType_t, cublasGemmAlgo_t);

  // Alpha or beta, in the type in which cuBLAS applies it.
  class Factor {
   public:
    Factor(const Gemm& gemm, float value)
        : real_(value), integer_(has_integer_factors(gemm) ? static_cast<std::int32_t>(value) : 0) {}
    // Zero is the same in both.
    [[nodiscard]] const void* address() const {
      return integer_ != 0 ? static_cast<const void*>(&integer_) : &real_;
    }

   private:
    float real_;
    std::int32_t integer_;
  };

  static bool has_integer_factors(const Gemm& gemm) {
    return gemm.arithmetic == CUBLAS_COMPUTE_32I && gemm.result.type == CUDA_R_32I;
  }
  static cudaDataType type_of(const Matrix& matrix) { return static_cast<cudaDataType>(matrix.type); }
  static cublasOperation_t operation_of(const Matrix& matrix) {
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  static bool suits_classic(const Gemm& g) {
    const bool is_fp8 = g.left.type == CUDA_R_8F_E4M3 || g.left.type == CUDA_R_8F_E5M2;
    const bool has_its_factors = g.arithmetic != CUBLAS_COMPUTE_32I || has_integer_factors(g);
    return !is_fp8 && has_its_factors && g.addend.buffer == g.result.buffer && g.bias == kNoBuffer &&
           g.activation == Activation::None &&
           std::max({g.batches, g.m, g.n, g.k, g.left.leading, g.right.leading, g.result.leading}) <=
               INT32_MAX;
  }

  [[nodiscard]] bool call_classic(const Gemm& g, const Addresses& buffers) const {
    const Matrix& x = g.left;
    const Matrix& y = g.right;
    const Matrix& z = g.result;
    const Factor alpha(g, g.alpha);
    const Factor beta(g, g.beta);
    const auto arithmetic = static_cast<cublasComputeType_t>(g.arithmetic);
    const auto narrow = [](std::int64_t size) { return static_cast<int>(size); };
    const cublasStatus_t status =
        g.batches == 1
            ? gemm_ex_(classic_.get(), operation_of(x), operation_of(y), narrow(g.m), narrow(g.n),
                       narrow(g.k), alpha.address(), buffers[x.buffer], type_of(x), narrow(x.leading),
                       buffers[y.buffer], type_of(y), narrow(y.leading), beta.address(), buffers[z.buffer],
                       type_of(z), narrow(z.leading), arithmetic, CUBLAS_GEMM_DEFAULT)
            : batched_ex_(classic_.get(), operation_of(x), operation_of(y), narrow(g.m), narrow(g.n),
                          narrow(g.k), alpha.address(), buffers[x.buffer], type_of(x), narrow(x.leading),
                          x.batch_stride, buffers[y.buffer], type_of(y), narrow(y.leading), y.batch_stride,
                          beta.address(), buffers[z.buffer], type_of(z), narrow(z.leading), z.batch_stride,
                          narrow(g.batches), arithmetic, CUBLAS_GEMM_DEFAULT);
    return status == CUBLAS_STATUS_SUCCESS;
  }

  [[nodiscard]] Shared<cublasLtMatrixLayout_t> layout_of(const Matrix& matrix, std::int64_t rows,
                                                         std::int64_t columns, std::int32_t batches) const {
    if (matrix.transposed) std::swap(rows, columns);
    cublasLtMatrixLayout_t layout = nullptr;
    if (cublasLtMatrixLayoutCreate(&layout, type_of(matrix), rows, columns, matrix.leading) !=
        CUBLAS_STATUS_SUCCESS)
      return nullptr;
    if (batches > 1) {
      cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches, sizeof batches);
      cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                       &matrix.batch_stride, sizeof matrix.batch_stride);
    }
    return {layout, cublasLtMatrixLayoutDestroy};
  }

  template <typename Value>
  bool set(cublasLtMatmulDesc_t product, int attribute, Value value) const {
    return cublasLtMatmulDescSetAttribute(product, static_cast<cublasLtMatmulDescAttributes_t>(attribute),
                                          static_cast<const void*>(&value),
                                          sizeof value) == CUBLAS_STATUS_SUCCESS;
  }

  // Null if this cuBLAS lacks the mode.
  [[nodiscard]] Shared<cublasLtMatmulDesc_t> product_of(const Gemm& g) const {
    // Headers before CUDA 12.9 have no names for these.
    constexpr int kLeftScaleMode = 31;
    constexpr int kRightScaleMode = 32;
    cublasLtMatmulDesc_t product = nullptr;
    if (cublasLtMatmulDescCreate(&product, static_cast<cublasComputeType_t>(g.arithmetic),
                                 has_integer_factors(g) ? CUDA_R_32I : CUDA_R_32F) != CUBLAS_STATUS_SUCCESS)
      return nullptr;
    const Shared<cublasLtMatmulDesc_t> owner(product, cublasLtMatmulDescDestroy);
    std::uint32_t epilogue = g.bias != kNoBuffer ? CUBLASLT_EPILOGUE_BIAS : 0;
    if (g.activation == Activation::Relu) epilogue |= CUBLASLT_EPILOGUE_RELU;
    if (g.activation == Activation::Gelu) epilogue |= CUBLASLT_EPILOGUE_GELU;
    const bool ok = set<std::int32_t>(product, CUBLASLT_MATMUL_DESC_TRANSA, operation_of(g.left)) &&
                    set<std::int32_t>(product, CUBLASLT_MATMUL_DESC_TRANSB, operation_of(g.right)) &&
                    (epilogue == 0 || set(product, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)) &&
                    (!g.fast_accumulation || set<std::int8_t>(product, CUBLASLT_MATMUL_DESC_FAST_ACCUM, 1)) &&
                    (g.left_scaling == Scaling::Whole ||
                     (set(product, kLeftScaleMode, static_cast<std::int32_t>(g.left_scaling)) &&
                      set(product, kRightScaleMode, static_cast<std::int32_t>(g.right_scaling))));
    return ok ? owner : nullptr;
  }

  void point_at(cublasLtMatmulDesc_t product, const Gemm& g,
                const std::function<void*(int buffer)>& address) const {
    if (g.bias != kNoBuffer) set(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, address(g.bias));
    if (g.left_scale != kNoBuffer) set(product, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, address(g.left_scale));
    if (g.right_scale != kNoBuffer)
      set(product, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, address(g.right_scale));
  }

  // Null if it cannot be made.
  [[nodiscard]] Shared<cublasLtMatmulPreference_t> preference() const {
    cublasLtMatmulPreference_t made = nullptr;
    if (cublasLtMatmulPreferenceCreate(&made) != CUBLAS_STATUS_SUCCESS) return nullptr;
    cublasLtMatmulPreferenceSetAttribute(made, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &kCublasWorkspaceBytes, sizeof kCublasWorkspaceBytes);
    // Otherwise some split-K algorithms add their partial sums in 16 bits.
    const std::uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    cublasLtMatmulPreferenceSetAttribute(made, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes,
                                         sizeof schemes);
    return {made, cublasLtMatmulPreferenceDestroy};
  }

  [[nodiscard]] std::vector<Choice> light_choices(const Gemm& g) const {
    const auto batches = static_cast<std::int32_t>(g.batches);
    const auto product = product_of(g);
    const auto left = layout_of(g.left, g.m, g.k, batches);
    const auto right = layout_of(g.right, g.k, g.n, batches);
    const auto result = layout_of(g.result, g.m, g.n, batches);
    const auto addend = g.addend.buffer == g.result.buffer ? result : layout_of(g.addend, g.m, g.n, batches);
    const auto wishes = preference();
    if (!product || !left || !right || !result || !addend || !wishes) return {};
    // The heuristic looks only at whether there are such pointers, and at their alignment.
    point_at(product.get(), g, [this](int) { return workspace_; });
    std::vector<cublasLtMatmulHeuristicResult_t> found(kCublasLtChoices);
    int count = 0;
    if (cublasLtMatmulAlgoGetHeuristic(light_.get(), product.get(), left.get(), right.get(), addend.get(),
                                       result.get(), wishes.get(), kCublasLtChoices, found.data(),
                                       &count) != CUBLAS_STATUS_SUCCESS)
      return {};
    std::vector<Choice> all;
    for (int i = 0; i < count; ++i) {
      const auto call = [this, g, product, left, right, addend, result,
                         algorithm = found[i].algo](const Addresses& buffers) {
        const auto address = [&](int buffer) { return buffer == kNoBuffer ? nullptr : buffers[buffer]; };
        point_at(product.get(), g, address);
        return cublasLtMatmul(light_.get(), product.get(), Factor(g, g.alpha).address(),
                              address(g.left.buffer), left.get(), address(g.right.buffer), right.get(),
                              Factor(g, g.beta).address(), address(g.addend.buffer), addend.get(),
                              address(g.result.buffer), result.get(), &algorithm, workspace_,
                              kCublasWorkspaceBytes, stream_) == CUBLAS_STATUS_SUCCESS;
      };
      all.push_back({"cublasLt choice " + std::to_string(i + 1) + " of " + std::to_string(count), call});
    }
    return all;
  }

  std::function<void*(const std::string&)> load_;
  cudaStream_t stream_;
  void* workspace_;
  Shared<cublasHandle_t> classic_;
  Shared<cublasLtHandle_t> light_;
  GemmEx gemm_ex_ = reinterpret_cast<GemmEx>(load_("cublasGemmEx"));
  BatchedEx batched_ex_ = reinterpret_cast<BatchedEx>(load_("cublasGemmStridedBatchedEx"));

  // Nothing of cuBLAS is linked: in this class, its functions' names stand for pointers to them.
  // NOLINTBEGIN(readability-identifier-naming,*-macro-parentheses)
#define TW_CUBLAS_FUNCTION(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(load_(#name))
  TW_CUBLAS_FUNCTION(cublasCreate_v2);
  TW_CUBLAS_FUNCTION(cublasDestroy_v2);
  TW_CUBLAS_FUNCTION(cublasSetStream_v2);
  TW_CUBLAS_FUNCTION(cublasSetWorkspace_v2);
  TW_CUBLAS_FUNCTION(cublasSetMathMode);
  TW_CUBLAS_FUNCTION(cublasLtCreate);
  TW_CUBLAS_FUNCTION(cublasLtDestroy);
  TW_CUBLAS_FUNCTION(cublasLtMatrixLayoutCreate);
  TW_CUBLAS_FUNCTION(cublasLtMatrixLayoutDestroy);
  TW_CUBLAS_FUNCTION(cublasLtMatrixLayoutSetAttribute);
  TW_CUBLAS_FUNCTION(cublasLtMatmulDescCreate);
  TW_CUBLAS_FUNCTION(cublasLtMatmulDescDestroy);
  TW_CUBLAS_FUNCTION(cublasLtMatmulDescSetAttribute);
  TW_CUBLAS_FUNCTION(cublasLtMatmulPreferenceCreate);
  TW_CUBLAS_FUNCTION(cublasLtMatmulPreferenceDestroy);
  TW_CUBLAS_FUNCTION(cublasLtMatmulPreferenceSetAttribute);
  TW_CUBLAS_FUNCTION(cublasLtMatmulAlgoGetHeuristic);
  TW_CUBLAS_FUNCTION(cublasLtMatmul);
#undef TW_CUBLAS_FUNCTION
  // NOLINTEND(readability-identifier-naming,*-macro-parentheses)
};

}  // namespace tilewright::baseline
