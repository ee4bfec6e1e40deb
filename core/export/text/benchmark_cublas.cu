struct Matrix {
  int tensor;
  cudaDataType type;
  cublasOperation_t operation;
  int64_t leading, batch_stride;
  int scale;  // The tensor that scales it, or -1.
};

// Column-major: result (m by n) = op(left) op(right).
struct Gemm {
  int64_t batches, m, n, k;
  Matrix left, right, result;
  cublasComputeType_t arithmetic;
  bool has_vector_scales, fast_accumulation;
};

// What cuBLAS computes in place of a case.
struct Baseline {
  const char* remark;  // Its mode, and how it differs from the case.
  Problem problem;
  std::vector<Gemm> gemms;  // The ways to ask for it.
};

// cuBLAS is loaded here, so that this file builds with no -l option.
inline void* library_symbol(const char* library, const char* name) {
  const std::string file = std::string(library) + ".so." + std::to_string(CUBLAS_VER_MAJOR);
  void* handle = dlopen(file.c_str(), RTLD_NOW);
  if (handle == nullptr) handle = dlopen(("/usr/local/cuda/lib64/" + file).c_str(), RTLD_NOW);
  void* symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol != nullptr) return symbol;
  std::fprintf(stderr, "cannot load %s from %s; add its folder to LD_LIBRARY_PATH\n", name, file.c_str());
  std::exit(3);
}

#define TILEWRIGHT_LOAD(library, name) \
  static const auto name = reinterpret_cast<decltype(&::name)>(library_symbol(library, #name))

// C++ overloads these two, so decltype cannot name their types.
using GemmFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                    const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                                    const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
using BatchedFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                       const void*, const void*, cudaDataType, int, long long, const void*,
                                       cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                       long long, int, cublasComputeType_t, cublasGemmAlgo_t);

constexpr float kOne = 1, kZero = 0;
constexpr int32_t kIntegerOne = 1;

inline bool is_integer(const Gemm& gemm) { return gemm.arithmetic == CUBLAS_COMPUTE_32I; }
inline const void* one_for(const Gemm& gemm) { return is_integer(gemm) ? static_cast<const void*>(&kIntegerOne) : &kOne; }
inline cudaError_t as_error(cublasStatus_t status) { return status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorNotSupported; }

inline Call gemm_ex(const Gemm& g, void* workspace) {
  TILEWRIGHT_LOAD("libcublas", cublasCreate_v2);
  TILEWRIGHT_LOAD("libcublas", cublasSetStream_v2);
  TILEWRIGHT_LOAD("libcublas", cublasSetWorkspace_v2);
  TILEWRIGHT_LOAD("libcublas", cublasSetMathMode);
  static const auto gemm = reinterpret_cast<GemmFunction*>(library_symbol("libcublas", "cublasGemmEx"));
  static const auto batched =
      reinterpret_cast<BatchedFunction*>(library_symbol("libcublas", "cublasGemmStridedBatchedEx"));
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) must(as_error(cublasCreate_v2(&handle)), "starting cuBLAS");
  cublasSetStream_v2(handle, kStream);
  cublasSetWorkspace_v2(handle, workspace, kCublasWorkspaceBytes);
  cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  return [g](void* const* tensors, const float*) {
    const Matrix &x = g.left, &y = g.right, &z = g.result;
    if (std::max({g.batches, g.m, g.n, g.k, x.leading, y.leading, z.leading}) > INT32_MAX) return cudaErrorNotSupported;
    if (g.batches == 1) {
      return as_error(gemm(handle, x.operation, y.operation, int(g.m), int(g.n), int(g.k), one_for(g), tensors[x.tensor],
                           x.type, int(x.leading), tensors[y.tensor], y.type, int(y.leading), &kZero, tensors[z.tensor],
                           z.type, int(z.leading), g.arithmetic, CUBLAS_GEMM_DEFAULT));
    }
    return as_error(batched(handle, x.operation, y.operation, int(g.m), int(g.n), int(g.k), one_for(g), tensors[x.tensor],
                            x.type, int(x.leading), x.batch_stride, tensors[y.tensor], y.type, int(y.leading),
                            y.batch_stride, &kZero, tensors[z.tensor], z.type, int(z.leading), z.batch_stride,
                            int(g.batches), g.arithmetic, CUBLAS_GEMM_DEFAULT));
  };
}

template <typename Value>
bool set_attribute(cublasLtMatmulDesc_t matmul, int attribute, Value value) {
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulDescSetAttribute);
  return !cublasLtMatmulDescSetAttribute(matmul, cublasLtMatmulDescAttributes_t(attribute), &value, sizeof value);
}

inline void set_scales(cublasLtMatmulDesc_t matmul, const void* left, const void* right) {
  set_attribute(matmul, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, left);
  set_attribute(matmul, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, right);
}

// cuBLASLt's first choices among those that never add partial sums in less than 32 bits. The few descriptors made
// here last until the program ends.
inline std::vector<Call> cublas_lt_choices(const Gemm& g, void* workspace) {
  TILEWRIGHT_LOAD("libcublasLt", cublasLtCreate);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulDescCreate);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatrixLayoutCreate);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatrixLayoutSetAttribute);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulPreferenceCreate);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulPreferenceSetAttribute);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulAlgoGetHeuristic);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmul);
  static cublasLtHandle_t handle = nullptr;
  if (handle == nullptr) must(as_error(cublasLtCreate(&handle)), "starting cuBLASLt");
  if (g.batches > INT32_MAX) return {};
  const auto describe = [batches = int32_t(g.batches)](const Matrix& matrix, int64_t rows, int64_t columns) {
    if (matrix.operation == CUBLAS_OP_T) std::swap(rows, columns);
    cublasLtMatrixLayout_t layout = nullptr;
    cublasLtMatrixLayoutCreate(&layout, matrix.type, rows, columns, matrix.leading);
    if (batches == 1) return layout;
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches, sizeof batches);
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &matrix.batch_stride, 8);
    return layout;
  };
  const cublasLtMatrixLayout_t left = describe(g.left, g.m, g.k), right = describe(g.right, g.k, g.n),
                               result = describe(g.result, g.m, g.n);
  cublasLtMatmulDesc_t matmul = nullptr;
  cublasLtMatmulDescCreate(&matmul, g.arithmetic, is_integer(g) ? CUDA_R_32I : CUDA_R_32F);
  set_attribute<int32_t>(matmul, CUBLASLT_MATMUL_DESC_TRANSA, g.left.operation);
  set_attribute<int32_t>(matmul, CUBLASLT_MATMUL_DESC_TRANSB, g.right.operation);
  if (g.fast_accumulation) set_attribute<int8_t>(matmul, CUBLASLT_MATMUL_DESC_FAST_ACCUM, 1);
  // Headers before CUDA 12.9 have no names for these.
  constexpr int32_t kLeftScaleMode = 31, kRightScaleMode = 32, kOuterVector = 3;
  if (g.has_vector_scales &&
      !(set_attribute(matmul, kLeftScaleMode, kOuterVector) && set_attribute(matmul, kRightScaleMode, kOuterVector))) {
    return {};
  }
  // The heuristic looks only at whether there are scales, and at their alignment.
  if (g.left.scale >= 0) set_scales(matmul, workspace, workspace);

  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatmulPreferenceCreate(&preference);
  const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, 4);
  cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kCublasWorkspaceBytes, 8);
  cublasLtMatmulHeuristicResult_t choices[kCublasLtChoices];
  int found = 0;
  if (cublasLtMatmulAlgoGetHeuristic(handle, matmul, left, right, result, result, preference, kCublasLtChoices, choices, &found)) {
    return {};
  }
  std::vector<Call> calls;
  for (int i = 0; i < found; ++i) {
    calls.push_back([=, algorithm = choices[i].algo](void* const* tensors, const float*) {
      if (g.left.scale >= 0) set_scales(matmul, tensors[g.left.scale], tensors[g.right.scale]);
      void* const out = tensors[g.result.tensor];
      return as_error(cublasLtMatmul(handle, matmul, one_for(g), tensors[g.left.tensor], left, tensors[g.right.tensor], right,
                                     &kZero, out, result, out, result, &algorithm, workspace, kCublasWorkspaceBytes, kStream));
    });
  }
  return calls;
}

inline std::vector<Call> cublas_calls(const Baseline& baseline, void* workspace) {
  std::vector<Call> calls;
  for (const Gemm& gemm : baseline.gemms) {
    for (const Call& call : cublas_lt_choices(gemm, workspace)) calls.push_back(call);
    // Only cuBLASLt has modes for 8-bit floats.
    const bool is_fp8 = baseline.problem.tensors[0].format.bits == 8 && !is_integer(gemm);
    if (!is_fp8) calls.push_back(gemm_ex(gemm, workspace));
  }
  return calls;
}
