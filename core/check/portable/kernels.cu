// The kernels that check others. They are plain on purpose, and share nothing with the compiler. Each takes any grid
// of blocks of kCheckThreads.

#include "check/portable/rules.h"

namespace tilewright::check {

__device__ inline Index first_index() { return static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline Index index_step() { return static_cast<Index>(gridDim.x) * blockDim.x; }

__device__ inline void judge(Tally& tally, const Judgement& job, const Place& at, Bits index, const Product& product) {
  const Expectation expected =
      expect(job.rules, job.formula, product, [&](int tensor) { return job.tensors[tensor].at(at); });
  const double got = job.c.at(at);
  tally.add(index, expected, job.rules.output, got);
  if (index == job.explain) {
    job.findings->expected = expected;
    job.findings->got = got;
  }
}

__device__ inline void report(const Tally& tally, Findings* findings) {
  if (tally.wrong != 0) {
    atomicAdd(&findings->wrong, tally.wrong);
    atomicMin(&findings->first_wrong, tally.first_wrong);
  }
  if (tally.unjudged != 0) {
    atomicAdd(&findings->unjudged, tally.unjudged);
    atomicAdd(&findings->overflowed, tally.overflowed);
    atomicMax(&findings->overflow, tally.overflow);
  }
  // Doubles from 0 up are ordered like their bits.
  if (tally.relative_error > __ldcg(&findings->relative_error)) {
    atomicMax(reinterpret_cast<Bits*>(&findings->relative_error), Bits(__double_as_longlong(tally.relative_error)));
  }
}

constexpr int kDepthStep = 16;
constexpr int kSide = 16;  // threads along each side of a tile
constexpr int kEach = kReferenceTile / kSide;
using Panel = double[kDepthStep][kReferenceTile + 1];

/// Loads `panel[k][line]`, with zeros past the edges. Lines are rows of C for one operand and columns for the
/// other.
__device__ inline void load_panel(Panel& panel, const View& view, Index batch, Index first_line, Index lines,
                                  Index first_k, Index depth) {
  for (int i = threadIdx.x; i < kDepthStep * kReferenceTile; i += kCheckThreads) {
    const int k = view.depth == 1 ? i % kDepthStep : i / kReferenceTile;
    const int line = view.depth == 1 ? i / kDepthStep : i % kReferenceTile;
    const Index at = first_line + line;
    panel[k][line] = at < lines && first_k + k < depth ? view.at({batch, at, at}, first_k + k) : 0.0;
  }
}

extern "C" __global__ void tilewright_fill(Recipe recipe, void* data) {
  for (Index i = first_index(); i < recipe.span; i += index_step()) {
    const unsigned bits = initial_bits(recipe, i);
    if (recipe.format.bits == 32) static_cast<unsigned*>(data)[i] = bits;
    if (recipe.format.bits == 16) static_cast<unsigned short*>(data)[i] = bits;
    if (recipe.format.bits == 8) static_cast<unsigned char*>(data)[i] = bits;
  }
}

extern "C" __global__ void tilewright_verify_fill(Recipe recipe, const void* data, int padding_only,
                                                  Findings* findings, Bits tag) {
  bool spoiled = false;
  for (Index i = first_index(); i < recipe.span; i += index_step()) {
    if (padding_only && !is_padding(recipe, i)) continue;
    spoiled |= load_bits(recipe.format, data, i) != initial_bits(recipe, i);
  }
  if (spoiled) atomicMin(&findings->spoiled, tag);
}

extern "C" __global__ void tilewright_verify_bytes(const unsigned char* data, Index count, int value,
                                                   Findings* findings, Bits tag) {
  for (Index i = first_index(); i < count; i += index_step()) {
    if (data[i] != value) atomicMin(&findings->spoiled, tag);
  }
}

/// A @ B in float64, a tile of C for each block.
extern "C" __global__ void __launch_bounds__(kCheckThreads) tilewright_multiply(const __grid_constant__ Judgement job) {
  __shared__ Panel left, right;
  const Index across = (job.columns + kReferenceTile - 1) / kReferenceTile;
  const Index down = (job.rows + kReferenceTile - 1) / kReferenceTile;
  const int x = threadIdx.x % kSide;
  const int y = threadIdx.x / kSide;
  const View left_view = job.tensors[job.left];
  const View right_view = job.tensors[job.right];
  Tally tally;
  for (Index tile = blockIdx.x; tile < job.batches * down * across; tile += gridDim.x) {
    const Place corner{tile / (down * across), tile / across % down * kReferenceTile,
                       tile % across * kReferenceTile};
    Product products[kEach][kEach] = {};
    for (Index first_k = 0; first_k < job.depth; first_k += kDepthStep) {
      load_panel(left, left_view, corner.batch, corner.row, job.rows, first_k, job.depth);
      load_panel(right, right_view, corner.batch, corner.column, job.columns, first_k, job.depth);
      __syncthreads();
#pragma unroll 2
      for (int k = 0; k < kDepthStep; ++k) {
#pragma unroll
        for (int i = 0; i < kEach * kEach; ++i) {
          const double a = left[k][y + i / kEach * kSide];
          const double b = right[k][x + i % kEach * kSide];
          Product& product = products[i / kEach][i % kEach];
          product.sum = fma(a, b, product.sum);
          product.magnitude = fma(fabs(a), fabs(b), product.magnitude);
        }
      }
      __syncthreads();
    }
    // Through memory, so that the judge's code is not repeated for every register.
    Product finished[kEach * kEach];
#pragma unroll
    for (int i = 0; i < kEach * kEach; ++i) finished[i] = products[i / kEach][i % kEach];
#pragma unroll 1
    for (int i = 0; i < kEach * kEach; ++i) {
      const Place at{corner.batch, corner.row + y + i / kEach * kSide, corner.column + x + i % kEach * kSide};
      if (at.row >= job.rows || at.column >= job.columns) continue;
      const Index index = (at.batch * job.rows + at.row) * job.columns + at.column;
      if (job.kept != nullptr) {
        job.kept[index] = finished[i];
      } else {
        judge(tally, job, at, index, finished[i]);
      }
    }
  }
  report(tally, job.findings);
}

extern "C" __global__ void tilewright_judge_kept(const __grid_constant__ Judgement job) {
  Tally tally;
  for (Index i = first_index(); i < job.batches * job.rows * job.columns; i += index_step()) {
    const Index line = i / job.columns;
    judge(tally, job, {line / job.rows, line % job.rows, i % job.columns}, i, job.kept[i]);
  }
  report(tally, job.findings);
}

}  // namespace tilewright::check
