#include "analyze/tma_box.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "target/target.h"

namespace tilewright::analyze {

BoxLines lines_of(const ir::TensorMap& map, const std::array<std::int64_t, 4>& corner,
                  const ir::Bindings& sizes) {
  double rows = 1;
  double inside = 1;
  for (std::size_t d = 1; d < map.box.size(); ++d) {
    rows *= map.box[d];
    inside *= static_cast<double>(
        std::clamp<std::int64_t>(ir::evaluate(map.extents[d], sizes) - corner[d], 0, map.box[d]));
  }
  const std::int64_t row = std::int64_t{map.box[0]} * bytes_of(map.buffer->element);
  const std::int64_t pitch = map.strides.empty() ? kLineBytes : ir::evaluate(map.strides[0], sizes);
  // Other blocks' boxes start a whole number of boxes from this one.
  const std::int64_t start = corner[0] * bytes_of(map.buffer->element);
  const std::int64_t alignment = std::gcd(std::gcd(pitch, row), std::gcd(start, std::int64_t{kLineBytes}));
  const double touched = static_cast<double>(row + kLineBytes - alignment) / kLineBytes;
  const double lines = std::ceil(static_cast<double>(row) / kLineBytes);
  return {.bytes = inside * static_cast<double>(row),
          .inside = inside * lines,
          .straddled = inside * std::max(touched - lines, 0.0),
          .outside = inside > 0 ? (rows - inside) * lines : 0};
}

}  // namespace tilewright::analyze
