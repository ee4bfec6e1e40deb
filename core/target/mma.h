#pragma once

// The table of tensor-core instructions. Shapes, legality, fragment layouts and the tile picture follow from
// it.

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "numeric/types.h"
#include "target/target.h"

namespace tilewright {

/// How a warp's lanes hold a tile: as matrices of 8 rows, in which four lanes share a row. `Integer` is a
/// number or an expression.
struct Fragment {
  static constexpr int kRows = 8;
  static constexpr int kLanesPerRow = 4;

  int stacked = 1;   ///< Matrices one below another. Further ones continue to the right.
  int together = 1;  ///< The neighbours in a row that a lane holds of each matrix.

  template <typename Integer>
  struct Cell {
    Integer row;
    Integer column;
  };

  [[nodiscard]] constexpr int columns() const { return kLanesPerRow * together; }

  /// Where a matrix starts in the tile.
  template <typename Integer>
  [[nodiscard]] Cell<Integer> origin(const Integer& matrix) const {
    return {matrix % stacked * kRows, matrix / stacked * columns()};
  }
  /// Where a lane's element lies in its matrix.
  template <typename Integer>
  [[nodiscard]] Cell<Integer> within(const Integer& lane, const Integer& element) const {
    return {lane / kLanesPerRow, (lane % kLanesPerRow * together) + element};
  }
  /// The number of the matrix that holds a cell of the tile.
  template <typename Integer>
  [[nodiscard]] Integer matrix_of(const Cell<Integer>& cell) const {
    return (cell.column / columns() * stacked) + (cell.row / kRows % stacked);
  }
  template <typename Integer>
  [[nodiscard]] Integer lane_of(const Cell<Integer>& cell) const {
    return (cell.row % kRows * kLanesPerRow) + (cell.column % columns() / together);
  }
};

/// What an instruction is like, whatever its types.
struct MmaInstruction {
  std::string_view name;
  int threads = 0;  ///< That issue it together.
  int rows = 0;
  int most_columns = 0;
  /// Its columns' operand must lie in shared memory, and its rows' may. Otherwise both are in registers.
  bool reads_shared = false;
  /// It runs on after it is issued, and so needs a fence before it and a wait after it.
  bool is_asynchronous = false;
  int least_sm = 0;
  int most_sm = 0;
  std::string_view needs;  ///< That range, in words.
};

/// An instruction for one family of operand types: d += a · bᵀ, where a is rows × depth and b columns ×
/// depth.
struct MmaAtom : MmaInstruction {
  static constexpr int kDepthBytes = 32;
  static constexpr int kColumnStep = 8;

  std::array<DataType, 2> operands{};  ///< Each of a and b may have either type.
  DataType accumulator = DataType::F32;
  /// The fraction bits that it keeps as it adds, if they are fewer than the accumulator's. Its sums must then
  /// be promoted.
  std::optional<int> sum_bits;
  bool transposes = false;      ///< It reads a shared operand along m or n too, and not only along k.
  int wide_step = kColumnStep;  ///< Past twice this many columns, their number is a multiple of this.

  [[nodiscard]] constexpr bool takes(DataType type) const {
    return type == operands[0] || type == operands[1];
  }
  /// The type as which it multiplies a buffer of that element.
  [[nodiscard]] constexpr DataType operand_in(DataType element) const {
    return stored_as(operands[0]) == element ? operands[0] : operands[1];
  }
  [[nodiscard]] constexpr bool runs_on(const Target& target) const {
    return target.sm >= least_sm && target.sm <= most_sm;
  }

  [[nodiscard]] constexpr int depth() const { return elements_in(kDepthBytes, operands[0]); }
  [[nodiscard]] constexpr int warps() const { return threads / kWarpSize; }
  [[nodiscard]] constexpr int rows_per_warp() const { return rows / warps(); }
  /// The most columns, up to `wanted`, that it can have; at least its fewest.
  [[nodiscard]] constexpr std::int64_t columns_up_to(std::int64_t wanted) const {
    const int step = wanted > 2 * wide_step ? wide_step : kColumnStep;
    return wanted < step ? step : (wanted > most_columns ? most_columns : wanted / step * step);
  }

  // The tiles that a warp holds. The rows of b's are the instruction's columns.
  [[nodiscard]] constexpr Fragment a() const { return {rows_per_warp() / Fragment::kRows, b().together}; }
  [[nodiscard]] constexpr Fragment b() const { return {1, elements_in(4, operands[0])}; }
  [[nodiscard]] constexpr Fragment d() const { return {a().stacked, 2}; }
};

/// The most terms of k that an instruction with `sum_bits` adds before its sums move into the accumulators.
inline constexpr int kPromotionDepth = 128;

std::span<const MmaAtom> all_atoms();

/// The instruction of that name for operands of those types, or null.
const MmaAtom* find_atom(std::string_view name, DataType a, DataType b);

/// Whether tensors of those types can be multiplied as they are: they have one type, or an instruction takes
/// both.
bool can_multiply(DataType a, DataType b);

}  // namespace tilewright
