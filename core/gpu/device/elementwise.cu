// What the element-wise kernels around cuBLAS are made of. They move 16 bytes at a time, whatever the alignment of
// the rows.
namespace tilewright::elementwise {

struct Triple {
  long long batch, row, column;
};

template <typename T, int kLength>
union Values {
  uint4 vectors[kLength * sizeof(T) / 16];
  T at[kLength];
};

// The 16 bytes that start `bytes` into `low`, which `high` follows.
__device__ __forceinline__ uint4 shifted(uint4 low, uint4 high, unsigned bytes) {
  if (bytes & 8) {
    low = make_uint4(low.z, low.w, high.x, high.y);
    high.x = high.z;
    high.y = high.w;
  }
  if (bytes & 4) {
    low = make_uint4(low.y, low.z, low.w, high.x);
    high.x = high.y;
  }
  const unsigned bits = 8 * (bytes & 3);
  return make_uint4(__funnelshift_r(low.x, low.y, bits), __funnelshift_r(low.y, low.z, bits),
                    __funnelshift_r(low.z, low.w, bits), __funnelshift_r(low.w, high.x, bits));
}

// One unit of a group's row, between the tensor that has all groups' rows and a batch. The strides are in bytes.
template <int kBytes, bool kRowsAreLast, bool kIntoBatch>
__device__ __forceinline__ void move_rows(long long block, const int* ends, Triple extents, char* flat, Triple flat_strides,
                                          char* padded, Triple padded_strides) {
  struct alignas(kBytes) Unit {
    char bytes[kBytes];
  };
  const unsigned long long thread = block * blockDim.x + threadIdx.x;
  const long long group = thread / extents.row / extents.column;
  const long long row = (kRowsAreLast ? thread : thread / extents.column) % extents.row;
  const long long column = (kRowsAreLast ? thread / extents.row : thread) % extents.column;
  if (group >= extents.batch) return;
  const long long flat_row = (group > 0 ? ends[group - 1] : 0) + row;
  if (flat_row >= ends[group]) return;
  Unit* const in_flat = (Unit*)(flat + group * flat_strides.batch + flat_row * flat_strides.row + column * flat_strides.column);
  Unit* const in_batch = (Unit*)(padded + group * padded_strides.batch + row * padded_strides.row + column * padded_strides.column);
  *(kIntoBatch ? in_batch : in_flat) = *(kIntoBatch ? in_flat : in_batch);
}

// A thread's part of one row of the result. It starts on an aligned address, so perhaps before the row does.
template <int kLength>
class Run {
 public:
  // A row has `runs` of them. Neighbouring threads take `band` rows, so that they can read a transposed source together.
  // `extents` and `strides` are the result's; beyond `sizes` it is padding.
  __device__ __forceinline__ Run(long long block, long long runs, int band, Triple extents, Triple strides, Triple sizes) {
    const unsigned long long thread = block * blockDim.x + threadIdx.x, bands = (extents.row + band - 1) / band;
    at_.batch = thread / band / runs / bands;
    at_.row = thread / band / runs % bands * band + thread % band;
    const unsigned long long start = at_.batch * strides.batch + at_.row * strides.row;
    at_.column = thread / band % runs * kLength - start % kLength;
    offset_ = start + at_.column;
    begin_ = at_.column < 0 ? -at_.column : 0;
    end_ = length_within(sizes);
    stored_end_ = length_within(extents);
  }

  // `span` is the source's elements from its first to its last.
  template <typename T>
  __device__ __forceinline__ Values<T, kLength> read(const T* data, Triple strides, long long span) const {
    constexpr int kPerVector = 16 / sizeof(T), kVectors = kLength / kPerVector;
    const long long first = at_.batch * strides.batch + at_.row * strides.row + at_.column * strides.column;
    const int shift = first & (kPerVector - 1);
    const bool is_whole = strides.column == 1 && begin_ == 0 && end_ == kLength;
    const uint4* vectors = reinterpret_cast<const uint4*>(data + first - shift);
    Values<T, kLength> values;
    if (strides.column == 0) {
      const T value = end_ > 0 ? data[first] : T();
#pragma unroll
      for (int i = 0; i < kLength; ++i) values.at[i] = value;
    } else if (is_whole && shift == 0) {
#pragma unroll
      for (int i = 0; i < kVectors; ++i) values.vectors[i] = vectors[i];
    } else if (is_whole && first - shift + kLength + kPerVector <= span) {
#pragma unroll
      for (int i = 0; i < kVectors; ++i) values.vectors[i] = shifted(vectors[i], vectors[i + 1], shift * sizeof(T));
    } else {
#pragma unroll
      for (int i = 0; i < kLength; ++i) values.at[i] = i >= begin_ && i < end_ ? data[first + i * strides.column] : T();
    }
    return values;
  }

  // From a source with an element for each of `blocks`, or with two in a byte: that one is then in the low bits.
  template <typename T>
  __device__ __forceinline__ Values<T, kLength> gather(const T* data, Triple strides, Triple blocks, bool is_packed) const {
    const long long row = at_.batch / blocks.batch * strides.batch + at_.row / blocks.row * strides.row;
    Values<T, kLength> values;
#pragma unroll
    for (int i = 0; i < kLength; ++i) {
      const long long at = row + (at_.column + i) / blocks.column * strides.column;
      values.at[i] = i >= begin_ && i < end_ ? data[is_packed ? at / 2 : at] : T();
      if (is_packed && at % 2 != 0) values.at[i] /= 16;
    }
    return values;
  }

  template <typename T, typename Value>
  __device__ __forceinline__ void write(T* data, const Value& value_at) const {
    Values<T, kLength> values;
#pragma unroll
    for (int i = 0; i < kLength; ++i) {
      const T value = value_at(i);
      values.at[i] = i < end_ ? value : T();
    }
    if (begin_ == 0 && stored_end_ == kLength) {
#pragma unroll
      for (int i = 0; i < int(sizeof values / 16); ++i) reinterpret_cast<uint4*>(data + offset_)[i] = values.vectors[i];
      return;
    }
#pragma unroll
    for (int i = 0; i < kLength; ++i) {
      if (i >= begin_ && i < stored_end_) data[offset_ + i] = values.at[i];
    }
  }

 private:
  __device__ __forceinline__ int length_within(Triple extents) const {
    if (at_.batch >= extents.batch || at_.row >= extents.row || at_.column >= extents.column) return 0;
    return extents.column - at_.column < kLength ? extents.column - at_.column : kLength;
  }

  Triple at_;
  long long offset_;
  int begin_, end_, stored_end_;
};

}  // namespace tilewright::elementwise

