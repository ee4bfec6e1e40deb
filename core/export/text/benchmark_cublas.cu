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

using GemmFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                    const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                                    const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
using BatchedFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                       const void*, const void*, cudaDataType, int, long long, const void*,
                                       cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                       long long, int, cublasComputeType_t, cublasGemmAlgo_t);

constexpr size_t kCublasWorkspaceBytes = size_t{32} << 20;
constexpr float kOne = 1, kZero = 0;

// A tensor as a column-major matrix with these axes for its rows and columns.
struct Matrix {
  Matrix(const Case& problem, int index, int row_axis, int column_axis) : tensor(index) {
    const Layout& layout = problem.tensors[index];
    const int64_t sizes[] = {problem.sizes.b, problem.sizes.m, problem.sizes.n, problem.sizes.k};
    operation = layout.contiguous_axis == row_axis ? CUBLAS_OP_N : CUBLAS_OP_T;
    if (operation == CUBLAS_OP_T) std::swap(row_axis, column_axis);
    type = layout.type == f16 ? CUDA_R_16F : layout.type == bf16 ? CUDA_R_16BF : CUDA_R_32F;
    rows = sizes[row_axis];
    columns = sizes[column_axis];
    leading = std::max<int64_t>(layout.strides[column_axis], 1);
    batch_stride = layout.strides[kB];
  }
  int tensor;
  cublasOperation_t operation;
  cudaDataType type;
  int64_t rows, columns, leading, batch_stride;
};

// The plain product, summed in f32. cuBLAS writes columns, so a row-major C swaps the operands.
struct Product {
  explicit Product(const Case& problem)
      : rows(problem.tensors[2].contiguous_axis), columns(kM + kN - rows),
        left(problem, rows == kM ? 0 : 1, rows, kK), right(problem, rows == kM ? 1 : 0, kK, columns),
        out(problem, 2, rows, columns), depth(int(problem.sizes.k)), batch(int(problem.sizes.b)) {
    const Type type = problem.tensors[0].type;
    compute = type == f32 ? CUBLAS_COMPUTE_32F_PEDANTIC : type == tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  }
  int rows, columns;
  Matrix left, right, out;
  int depth, batch;
  cublasComputeType_t compute;
};

inline cudaError_t as_error(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorNotSupported;
}

inline Call gemm_ex(const Product& p, void* workspace, cudaStream_t stream) {
  TILEWRIGHT_LOAD("libcublas", cublasCreate_v2);
  TILEWRIGHT_LOAD("libcublas", cublasSetStream_v2);
  TILEWRIGHT_LOAD("libcublas", cublasSetWorkspace_v2);
  TILEWRIGHT_LOAD("libcublas", cublasSetMathMode);
  static const auto gemm = reinterpret_cast<GemmFunction*>(library_symbol("libcublas", "cublasGemmEx"));
  static const auto batched =
      reinterpret_cast<BatchedFunction*>(library_symbol("libcublas", "cublasGemmStridedBatchedEx"));
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) must(as_error(cublasCreate_v2(&handle)), "starting cuBLAS");
  cublasSetStream_v2(handle, stream);
  cublasSetWorkspace_v2(handle, workspace, kCublasWorkspaceBytes);
  cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  return [p](void* const* tensors, void*, cudaStream_t) {
    const Matrix &x = p.left, &y = p.right, &z = p.out;
    if (p.batch == 1) {
      return as_error(gemm(handle, x.operation, y.operation, int(z.rows), int(z.columns), p.depth, &kOne,
                           tensors[x.tensor], x.type, int(x.leading), tensors[y.tensor], y.type, int(y.leading),
                           &kZero, tensors[2], z.type, int(z.leading), p.compute, CUBLAS_GEMM_DEFAULT));
    }
    return as_error(batched(handle, x.operation, y.operation, int(z.rows), int(z.columns), p.depth, &kOne,
                            tensors[x.tensor], x.type, int(x.leading), x.batch_stride, tensors[y.tensor], y.type,
                            int(y.leading), y.batch_stride, &kZero, tensors[2], z.type, int(z.leading),
                            z.batch_stride, p.batch, p.compute, CUBLAS_GEMM_DEFAULT));
  };
}

// cublasGemmEx, and cuBLASLt's first eight choices among those that never sum in less than f32.
// The few descriptors made here last until the program ends.
inline std::vector<Call> cublas_calls(const Case& problem, void* workspace, cudaStream_t stream) {
  TILEWRIGHT_LOAD("libcublasLt", cublasLtCreate);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulDescCreate);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulDescSetAttribute);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatrixLayoutCreate);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatrixLayoutSetAttribute);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulPreferenceCreate);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulPreferenceSetAttribute);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmulAlgoGetHeuristic);
  TILEWRIGHT_LOAD("libcublasLt", cublasLtMatmul);
  static cublasLtHandle_t handle = nullptr;
  if (handle == nullptr) must(as_error(cublasLtCreate(&handle)), "starting cuBLASLt");
  const Product p(problem);
  const auto describe = [&](const Matrix& matrix) {
    cublasLtMatrixLayout_t layout = nullptr;
    cublasLtMatrixLayoutCreate(&layout, matrix.type, matrix.rows, matrix.columns, matrix.leading);
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &p.batch, sizeof p.batch);
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &matrix.batch_stride, 8);
    return layout;
  };
  const cublasLtMatrixLayout_t left = describe(p.left), right = describe(p.right), out = describe(p.out);
  cublasLtMatmulDesc_t matmul = nullptr;
  cublasLtMatmulDescCreate(&matmul, p.compute, CUDA_R_32F);
  cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSA, &p.left.operation, 4);
  cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSB, &p.right.operation, 4);
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatmulPreferenceCreate(&preference);
  const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, 4);
  cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kCublasWorkspaceBytes, 8);
  cublasLtMatmulHeuristicResult_t choices[8];
  int found = 0;
  cublasLtMatmulAlgoGetHeuristic(handle, matmul, left, right, out, out, preference, 8, choices, &found);

  std::vector<Call> calls{gemm_ex(p, workspace, stream)};
  for (int i = 0; i < found; ++i) {
    calls.push_back([=, algorithm = choices[i].algo](void* const* tensors, void*, cudaStream_t) {
      return as_error(cublasLtMatmul(handle, matmul, &kOne, tensors[p.left.tensor], left, tensors[p.right.tensor],
                                     right, &kZero, tensors[2], out, tensors[2], out, &algorithm, workspace,
                                     kCublasWorkspaceBytes, stream));
    });
  }
  // A batch that shares B, and whose rows follow one another, is also one tall product.
  const auto stacked = [&](const Layout& x) { return x.strides[kB] == problem.sizes.m * x.strides[kM] && x.contiguous_axis != kM; };
  if (p.batch > 1 && problem.tensors[1].strides[kB] == 0 && stacked(problem.tensors[0]) && stacked(problem.tensors[2])) {
    Case tall = problem;
    tall.sizes = {1, problem.sizes.b * problem.sizes.m, problem.sizes.n, problem.sizes.k};
    for (const Call& call : cublas_calls(tall, workspace, stream)) calls.push_back(call);
  }
  return calls;
}
