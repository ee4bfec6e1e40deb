#pragma once

// What a call must be like. ir::plan_call uses these rules, and every exported file holds the text of this
// namespace, so it is plain C++17 that needs only <cstdint>, and its functions are static.

#include <cstdint>

namespace tilewright::launch_rules {

struct SizeRule {
  std::int64_t least;
  std::int64_t most;
  std::int64_t multiple;
};

static inline bool allows(const SizeRule& rule, std::int64_t size) {
  return rule.least <= size && size <= rule.most && size % rule.multiple == 0;
}

constexpr std::int64_t kLargestStride = std::int64_t{1} << 40;

// An axis of a strided tensor, other than the contiguous one.
struct OuterAxis {
  std::int64_t extent = 1;
  std::int64_t stride = 0;
};

// Whether two rows of `length` elements share one. Euclid's algorithm on the two strides yields ever nearer
// pairs of rows, `i` batches one way and `j` rows the other, and skips no nearer pair that needs fewer steps.
static inline bool rows_overlap(const OuterAxis& batches, const OuterAxis& rows, std::int64_t length) {
  if (batches.extent <= 1) return rows.extent > 1 && rows.stride < length;
  if (rows.extent <= 1) return batches.stride < length;
  struct Pair {
    std::int64_t i, j, distance;
  };
  Pair before{1, 0, batches.stride};
  Pair pair{0, 1, rows.stride};
  if (before.distance < length) return true;
  while (pair.i < batches.extent && pair.j < rows.extent) {
    if (pair.distance < length) return true;
    const std::int64_t times = before.distance / pair.distance;
    const Pair next{before.i + (times * pair.i), before.j + (times * pair.j),
                    before.distance % pair.distance};
    before = pair;
    pair = next;
  }
  return false;
}

enum class Strides : std::uint8_t { Legal, OutOfRange, Overlapping };

// A stride that leads to no element may be anything, and becomes 0. The rows of an input may overlap.
static inline Strides settle_strides(OuterAxis& batches, OuterAxis& rows, std::int64_t length, bool written) {
  const bool empty = batches.extent <= 0 || rows.extent <= 0 || length <= 0;
  const auto settle = [empty](OuterAxis& axis) {
    if (empty || axis.extent == 1) axis.stride = 0;
    return 0 <= axis.stride && axis.stride <= kLargestStride;
  };
  if (!settle(batches) || !settle(rows)) return Strides::OutOfRange;
  return written && !empty && rows_overlap(batches, rows, length) ? Strides::Overlapping : Strides::Legal;
}

// What a TMA descriptor covers, innermost dimension first.
struct TensorMapShape {
  int data_type = 0;  // A CUtensorMapDataType.
  int element_bytes = 0;
  unsigned rank = 0;
  std::int64_t extents[4] = {};
  std::int64_t stride_bytes[3] = {};
  unsigned box[4] = {};
  int swizzle_bytes = 0;
  bool is_streamed = false;  // L2 then fetches 256 bytes at a time, not 128.
};

}  // namespace tilewright::launch_rules
