// Follows an exported launcher called gemm, with the tensors of heads.tw. Calls it at seeded random sizes, strides
// and alignments, and compares all of C's memory, the gaps between its rows too. Exits with 3 without a Hopper GPU.

#include <cuda_bf16.h>

#include <cstdio>
#include <random>
#include <vector>

namespace caller {

std::mt19937 random(3);

int64_t one_of(std::initializer_list<int64_t> values) { return values.begin()[random() % values.size()]; }

// Its elements are -1, 0 or 1, so that sums are exact.
struct Tensor {
  Tensor(int64_t batches, int64_t rows, int64_t length, bool strided) {
    const int64_t pitch = length + (strided ? one_of({0, 0, 8, 8, 1}) : 0);
    const bool by_row = strided && random() % 2 == 0;
    batch_stride = by_row ? pitch : rows * pitch;
    row_stride = by_row ? batches * pitch : pitch;
    if (strided && batches == 1) batch_stride = one_of({-5, 0, 3});
    if (strided && rows == 1) row_stride = one_of({-5, 0, 3});
    values.resize(first + batches * rows * pitch + 8);
    for (__nv_bfloat16& value : values) value = float(int(random() % 3) - 1);
    cudaMalloc(&memory, 2 * values.size());
    cudaMemcpy(memory, values.data(), 2 * values.size(), cudaMemcpyHostToDevice);
  }
  ~Tensor() { cudaFree(memory); }

  __nv_bfloat16& at(int64_t b, int64_t row, int64_t i) { return values[first + b * batch_stride + row * row_stride + i]; }

  int64_t first = one_of({0, 0, 0, 0, 0, 8, 8, 1}), batch_stride, row_stride;
  std::vector<__nv_bfloat16> values;
  __nv_bfloat16* memory = nullptr;
};

bool is_right(int64_t b, int64_t m, int64_t n, int64_t k) {
  Tensor x(b, m, k, true), y(b, k, n, false), z(b, m, n, true);
  cudaError_t error = gemm(x.memory + x.first, y.memory + y.first, z.memory + z.first, x.batch_stride, x.row_stride,
                           z.batch_stride, z.row_stride, b, m, n, k, nullptr, nullptr);
  std::vector<__nv_bfloat16> result(z.values.size());
  if (!error) error = cudaMemcpy(result.data(), z.memory, 2 * result.size(), cudaMemcpyDeviceToHost);
  if (!error) error = cudaGetLastError();
  for (int64_t i = 0; i < b * m * n; ++i) {
    float sum = 0;
    for (int64_t l = 0; l < k; ++l) sum += float(x.at(i / n / m, i / n % m, l)) * float(y.at(i / n / m, l, i % n));
    z.at(i / n / m, i / n % m, i % n) = sum;
  }
  if (!error && result == z.values) return true;
  std::fprintf(stderr, "%ld x %ld x %ld x %ld, C by %ld and %ld: %s\n", b, m, n, k, z.batch_stride, z.row_stride,
               error ? cudaGetErrorString(error) : "wrong");
  return false;
}

}  // namespace caller

int main() {
  using caller::one_of;
  int major = 0;
  if (cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0) != cudaSuccess || major != 9) {
    std::fputs("no Hopper GPU\n", stderr);
    return 3;
  }
  for (int turn = 0; turn < 300; ++turn) {
    if (!caller::is_right(one_of({0, 1, 1, 3, 16, 16}), one_of({0, 1, 1, 2, 7, 65}), one_of({1, 8, 100, 128, 128}),
                          one_of({0, 1, 64, 100, 512, 512}))) {
      return 1;
    }
  }
  return 0;
}
