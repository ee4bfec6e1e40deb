#include "analyze/rates.h"

#include <algorithm>

namespace tilewright::analyze {
namespace {

/// Where a larger instruction exists, a smaller one has a limit of its own. On an H100, mma kernels fit 62%
/// of wgmma's rate; this is that, in products for each element of the instruction's depth.
constexpr double kSmallInstructionRate = 0.62 * 2048 / 16;

}  // namespace

double tensor_core_rate(const CardSpec& card, DataType type) {
  if (is_integer(type)) return card.rates.i8;
  if (bits_of(type) <= 8) return card.rates.fp8;
  return bits_of(type) == 16 ? card.rates.f16 : card.rates.tf32;
}

double instruction_rate(const CardSpec& card, const MmaAtom& atom) {
  const auto is_larger = [&](const MmaAtom& other) {
    return other.runs_on(*card.target) && other.takes(atom.operands[0]) && other.rows > atom.rows;
  };
  const bool is_largest =
      std::ranges::none_of(all_atoms(), is_larger) && tensor_core_handicap(*card.target).empty();
  const double peak = tensor_core_rate(card, atom.operands[0]);
  return is_largest ? peak : std::min(peak, kSmallInstructionRate * atom.depth());
}

}  // namespace tilewright::analyze
