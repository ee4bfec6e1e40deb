#pragma once

// Where each element of a packed tensor lies. The simulator, the worker and every exported file pack by the
// text of this namespace, so it is plain C++17 that needs no library, and its functions are static.

#include "numeric/portable.h"

namespace tilewright::packing_rules {

// How the elements of a packed row are permuted.
enum class Order : unsigned char {
  Declared,
  // For narrow weights that become 16-bit fragments. Each word of a piece holds what one lane multiplies: of
  // every eight columns, two neighbours. Those lie half a word apart, where one mask finds both.
  Fragments,
};

// How a tensor is packed, whatever its sizes. One with two axes lacks the first of these three.
struct Form {
  int bits;             // Of an element.
  int axes[3];          // As declared: 0 to 3 for b, m, n and k, or -1.
  long long blocks[3];  // It has an element for each so many along them.
  int contiguous;       // The one of the three that comes last once packed. The others keep their order.
  Order order;
};

// A packed tensor of some sizes. Its rows are `pitch` elements apart, and padded with zeros.
struct Layout {
  int bits;
  Order order;
  long long extents[3];  // In packed order.
  long long strides[3];  // Of the same axes in the declared tensor, in elements.
  long long pitch;
};

// Rows are whole pieces. Those that need padding, and are long, are padded to whole cache lines, which costs
// little and spares TMA a line for each row of a box.
constexpr int kPieceBits = 128;
constexpr int kLineBits = 1024;
constexpr int kLongRowBits = 8192;

// The column of the declared row whose element a packed row holds at `column`, within the same piece.
TW_PORTABLE static inline long long declared_column(const Layout& layout, long long column) {
  if (layout.order == Order::Declared) return column;
  const int half = 16 / layout.bits;
  const long long within = column % (kPieceBits / layout.bits);
  return column - within + (within % half * 8) + (within / half);
}

// `sizes` are b, m, n and k. `strides` are those of all declared axes but the last, or null for a dense
// tensor.
static inline Layout lay_out(const Form& form, const long long* sizes, const long long* strides) {
  Layout layout{form.bits, form.order, {}, {}, 0};
  long long dense = 1;
  for (int i = 2, place = 1; i >= 0; --i) {
    const bool exists = form.axes[i] >= 0;
    const long long extent = exists ? (sizes[form.axes[i]] + form.blocks[i] - 1) / form.blocks[i] : 1;
    const int to = i == form.contiguous ? 2 : place--;
    layout.extents[to] = extent;
    layout.strides[to] = strides != nullptr && exists && i < 2 ? strides[form.axes[0] < 0 ? 0 : i] : dense;
    dense *= i == 2 && form.bits == 4 ? extent + (extent % 2) : extent;
  }
  const long long bits = ((layout.extents[2] * form.bits) + 7) / 8 * 8;
  const int unit = bits % kPieceBits != 0 && bits >= kLongRowBits ? kLineBits : kPieceBits;
  layout.pitch = (bits + unit - 1) / unit * unit / form.bits;
  return layout;
}

TW_PORTABLE static inline long long pieces_of(const Layout& layout) {
  return layout.extents[0] * layout.extents[1] * (layout.pitch / (kPieceBits / layout.bits));
}

// The bytes of the packed copy. There is none, and they are 0, if the tensor lies that way as it is.
static inline long long copy_bytes(const Form& form, const long long* sizes) {
  const Layout layout = lay_out(form, sizes, nullptr);
  const bool is_same = form.contiguous == 2 && form.order == Order::Declared &&
                       (layout.pitch - layout.extents[2]) * form.bits < 8;
  return is_same ? 0 : pieces_of(layout) * (kPieceBits / 8);
}

TW_PORTABLE static inline unsigned element_at(const void* tensor, int bits, long long offset) {
  if (bits == 32) return static_cast<const unsigned*>(tensor)[offset];
  if (bits == 16) return static_cast<const unsigned short*>(tensor)[offset];
  const unsigned byte = static_cast<const unsigned char*>(tensor)[bits == 8 ? offset : offset >> 1];
  return bits == 8 ? byte : (byte >> (4 * (offset & 1))) & 15U;
}

struct alignas(kPieceBits / 8) Piece {
  unsigned words[kPieceBits / 32];
};

// That piece of the packed tensor. `read` gives the bits of the element at an offset of the declared one.
template <typename Read>
TW_PORTABLE static inline Piece piece_at(const Layout& layout, long long number, const Read& read) {
  const long long each = kPieceBits / layout.bits;
  const long long row = number / (layout.pitch / each);
  const long long start =
      (row / layout.extents[1] * layout.strides[0]) + (row % layout.extents[1] * layout.strides[1]);
  long long column = (number * each) - (row * layout.pitch);
  Piece piece{};
  for (unsigned& word : piece.words) {
    for (int shift = 0; shift < 32; shift += layout.bits) {
      const long long from = declared_column(layout, column++);
      if (from < layout.extents[2]) word |= read(start + (from * layout.strides[2])) << shift;
    }
  }
  return piece;
}

constexpr int kThreads = 256;

static inline unsigned blocks_for(const Layout& layout) {
  const long long blocks = (pieces_of(layout) + kThreads - 1) / kThreads;
  return blocks < 65536 ? static_cast<unsigned>(blocks) : 65536U;
}

#ifdef __CUDACC__
// The body of the packing kernel. Neighbouring threads read neighbouring elements, also in a transposition.
__device__ static inline void pack(const Layout& layout, const void* declared, void* packed) {
  const long long rows = layout.extents[0] * layout.extents[1];
  const long long pieces = pieces_of(layout);
  for (long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x; i < pieces; i += gridDim.x * blockDim.x) {
    const long long number = layout.strides[2] == 1 ? i : (i % rows * (pieces / rows)) + (i / rows);
    static_cast<Piece*>(packed)[number] =
        piece_at(layout, number, [&](long long offset) { return element_at(declared, layout.bits, offset); });
  }
}
#endif

}  // namespace tilewright::packing_rules
