// The rest of this file checks the launchers above and times them beside cuBLAS.

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace tilewright_benchmark {

enum Type { f32, tf32, f16, bf16 };
enum Axis { kB, kM, kN, kK };
enum Operation { kProduct, kNumber, kTensor, kAdd, kSubtract, kMultiply, kRelu, kGelu, kSilu };

struct Layout {
  Type type;
  int contiguous_axis;
  int64_t strides[4];  // Along b, m, n and k, in elements; 0 for an axis that the tensor lacks.
  int64_t elements;
  size_t bytes() const { return size_t(elements) * (type == f16 || type == bf16 ? 2 : 4); }
};

struct Term {
  Operation operation;
  int tensor = 0;
  double number = 0;
};

struct Sizes {
  int64_t b, m, n, k;
};

using Call = std::function<cudaError_t(void* const* tensors, void* workspace, cudaStream_t stream)>;

struct Case {
  const char* label;
  int64_t count;
  Sizes sizes;
  std::vector<Layout> tensors;  // A, B, C, and those of the epilogue.
  std::vector<Term> formula;    // In postfix order.
  double error_bound;           // Of the product, relative to the sum of |a b|.
  size_t workspace_bytes;
  Call call;
};

inline void must(cudaError_t error, const char* doing) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s: %s\n", doing, cudaGetErrorString(error));
  std::exit(1);
}

// All work goes to one stream, as in bench: once a second has been used, every launch takes longer.
inline void copy_now(void* to, const void* from, size_t bytes) {
  must(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread), "copying");
  must(cudaStreamSynchronize(cudaStreamPerThread), "copying");
}

inline std::shared_ptr<void> allocate(size_t bytes, int fill) {
  void* memory = nullptr;
  must(cudaMalloc(&memory, bytes + 16), "allocating");
  must(cudaMemsetAsync(memory, fill, bytes, cudaStreamPerThread), "clearing memory");
  must(cudaStreamSynchronize(cudaStreamPerThread), "clearing memory");
  return {memory, cudaFree};
}

template <typename T>
std::shared_ptr<void> upload(const std::vector<T>& values) {
  auto memory = allocate(values.size() * sizeof(T), 0);
  copy_now(memory.get(), values.data(), values.size() * sizeof(T));
  return memory;
}

__device__ inline uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

__device__ inline float rounded(Type type, float value) {
  return type == f16 ? float(__half(value)) : type == bf16 ? float(__nv_bfloat16(value)) : value;
}

__global__ void randomize(void* data, Layout layout, uint64_t seed, bool integers) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < layout.elements; i += gridDim.x * blockDim.x) {
    const uint64_t bits = scramble(scramble(seed) + i);
    const float size = integers ? float(1 + (bits >> 63)) : 0.0625f + 0.9375f * 0x1p-24f * float(bits >> 40);
    const float value = bits & 1 ? size : -size;
    if (layout.type == f16) static_cast<__half*>(data)[i] = value;
    else if (layout.type == bf16) static_cast<__nv_bfloat16*>(data)[i] = value;
    else static_cast<float*>(data)[i] = value;
  }
}

// One set of tensors, all random.
struct Tensors {
  Tensors(const Case& problem, uint64_t seed, bool integers) {
    const auto room = [](const Layout& layout) { return (layout.bytes() + 1023) / 1024 * 1024; };
    size_t bytes = 0;
    for (const Layout& layout : problem.tensors) bytes += room(layout);
    memory = allocate(bytes, 0);
    char* next = static_cast<char*>(memory.get());
    for (const Layout& layout : problem.tensors) {
      pointers.push_back(next);
      next += room(layout);
      randomize<<<1024, 256, 0, cudaStreamPerThread>>>(pointers.back(), layout, seed * 1000 + pointers.size(), integers);
    }
    must(cudaStreamSynchronize(cudaStreamPerThread), "making inputs");
  }
  std::shared_ptr<void> memory;
  std::vector<void*> pointers;
};

struct View {
  const void* data;
  Layout layout;

  __device__ double at(int64_t b, int64_t m, int64_t n, int64_t k) const {
    const int64_t* strides = layout.strides;
    const int64_t i = b * strides[kB] + m * strides[kM] + n * strides[kN] + k * strides[kK];
    if (layout.type == f16) return float(static_cast<const __half*>(data)[i]);
    if (layout.type == bf16) return float(static_cast<const __nv_bfloat16*>(data)[i]);
    return static_cast<const float*>(data)[i];
  }
};

// A float64 value, and how far a kernel that works in f32 may be from it.
struct Bounded {
  double value, slack;
};

__device__ inline Bounded apply(const Term* terms, int count, const View* inputs, Bounded product, int64_t b,
                                int64_t m, int64_t n) {
  // For each warp, two pending operands at each of 64 levels of brackets.
  __shared__ Bounded stacks[8][140];
  Bounded* stack = stacks[threadIdx.x / 32];
  int top = -1;
  for (const Term* term = terms; term < terms + count; ++term) {
    const Operation operation = term->operation;
    if (operation == kProduct) stack[++top] = product;
    if (operation == kNumber) stack[++top] = {term->number, 0};
    if (operation == kTensor) stack[++top] = {inputs[term->tensor].at(b, m, n, 0), 0};
    if (operation <= kTensor) continue;
    const Bounded y = operation <= kMultiply ? stack[top--] : Bounded{};
    const double x = stack[top].value, slack = stack[top].slack;
    const double approximation = fabs(x) * (inputs[2].layout.type >= f16 ? 0x1p-10 : 0x1p-19);
    Bounded& result = stack[top];
    if (operation == kAdd) result = {x + y.value, slack + y.slack};
    if (operation == kSubtract) result = {x - y.value, slack + y.slack};
    if (operation == kMultiply) result = {x * y.value, slack * (fabs(y.value) + y.slack) + y.slack * fabs(x)};
    if (operation == kRelu) result = {x < 0 ? 0 : x, slack};
    if (operation == kGelu) result.value = 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
    if (operation == kSilu) result.value = x / (1 + exp(-x));
    if (operation >= kGelu) result.slack = 1.2 * slack + approximation;
    result.slack += fabs(result.value) * 0x1p-23;
  }
  return stack[0];
}

// One warp for each compared element; all elements are looked at for the NaN that C started as.
__global__ void count_wrong(Sizes sizes, const View* inputs, View output, const Term* terms, int term_count,
                            double bound, int64_t samples, unsigned long long* wrong) {
  const int64_t elements = sizes.b * sizes.m * sizes.n;
  const int64_t thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
  for (int64_t i = thread; i < elements; i += threads) {
    if (isnan(output.at(i / sizes.n / sizes.m, i / sizes.n % sizes.m, i % sizes.n, 0))) atomicAdd(wrong, 1);
  }
  for (int64_t sample = thread / 32; sample < samples; sample += threads / 32) {
    const int64_t i = elements - 1 - (samples == elements ? sample : int64_t(scramble(sample) % elements));
    const int64_t b = i / sizes.n / sizes.m, m = i / sizes.n % sizes.m, n = i % sizes.n;
    double sum = 0, magnitude = 0;
    for (int64_t k = thread % 32; k < sizes.k; k += 32) {
      const double product = inputs[0].at(b, m, 0, k) * inputs[1].at(b, 0, n, k);
      sum += product;
      magnitude += fabs(product);
    }
    for (int lane = 16; lane > 0; lane /= 2) {
      sum += __shfl_xor_sync(~0u, sum, lane);
      magnitude += __shfl_xor_sync(~0u, magnitude, lane);
    }
    if (thread % 32 != 0) continue;
    const Bounded expected = apply(terms, term_count, inputs, {sum, bound * magnitude}, b, m, n);
    const double got = output.at(b, m, n, 0);
    if (got < rounded(output.layout.type, float(expected.value - expected.slack)) ||
        got > rounded(output.layout.type, float(expected.value + expected.slack))) {
      atomicAdd(wrong, 1);
    }
  }
}

// Two calls on one workspace: random reals within the bound, then small integers, whose sum must be exact.
inline bool is_right(const Case& problem, void* workspace, cudaStream_t stream) {
  const bool reads_c = std::any_of(problem.formula.begin(), problem.formula.end(),
                                   [](const Term& term) { return term.operation == kTensor && term.tensor == 2; });
  const auto [b, m, n, k] = problem.sizes;
  for (const bool integers : {false, true}) {
    const Tensors inputs(problem, std::chrono::steady_clock::now().time_since_epoch().count(), integers);
    const Layout& c = problem.tensors[2];
    const auto output = allocate(c.bytes(), 0xff);
    if (reads_c) copy_now(output.get(), inputs.pointers[2], c.bytes());
    must(cudaStreamSynchronize(cudaStreamPerThread), "making inputs");
    std::vector<void*> arguments = inputs.pointers;
    arguments[2] = output.get();
    must(problem.call(arguments.data(), workspace, stream), problem.label);
    must(cudaStreamSynchronize(cudaStreamPerThread), problem.label);

    std::vector<View> views;
    for (size_t i = 0; i < problem.tensors.size(); ++i) views.push_back({inputs.pointers[i], problem.tensors[i]});
    const auto device_views = upload(views), terms = upload(problem.formula), counter = allocate(8, 0);
    const int64_t samples = std::min(b * m * n, std::max<int64_t>((1 << 28) / (k + 32), 1024));
    count_wrong<<<1024, 256, 0, cudaStreamPerThread>>>(problem.sizes, static_cast<View*>(device_views.get()), {output.get(), c},
                               static_cast<Term*>(terms.get()), int(problem.formula.size()),
                               integers && k < (1 << 22) ? 0 : problem.error_bound, samples,
                               static_cast<unsigned long long*>(counter.get()));
    unsigned long long wrong = 0;
    copy_now(&wrong, counter.get(), sizeof wrong);
    if (wrong == 0) continue;
    std::fprintf(stderr, "%s: %llu wrong elements on %s\n", problem.label, wrong, integers ? "integers" : "reals");
    return false;
  }
  return true;
}
