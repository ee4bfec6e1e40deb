#pragma once

#include <array>
#include <cstdint>

#include "ir/call.h"

namespace tilewright::analyze {

/// What one box of TMA touches. TMA works a row at a time, in cache lines.
struct BoxLines {
  double bytes = 0;      ///< In the rows that lie inside the tensor.
  double inside = 0;     ///< The lines of those rows, if each began on a line.
  double straddled = 0;  ///< The further lines that they reach into, on average.
  double outside = 0;    ///< Those of the other rows, filled with zeros. A box that is all outside has none.
};

/// `corner` is innermost first, and `sizes` are those of the call.
BoxLines lines_of(const ir::TensorMap& map, const std::array<std::int64_t, 4>& corner,
                  const ir::Bindings& sizes);

}  // namespace tilewright::analyze
