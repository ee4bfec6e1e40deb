#pragma once

// From views to addresses, and from addresses to vector accesses.

#include <functional>
#include <vector>

#include "tile/kernel.h"

namespace tilewright::lowering {

struct Access {
  ir::Buffer buffer;
  Expr index;
  Expr valid = ir::boolean(true);
  /// Of a tensor: the index along its last axis, and the pitches whose multiples make up the rest of `index`.
  Expr column;
  std::vector<Expr> pitches;
  /// The type of elements that lie two to a byte. The indices count elements, and the buffer holds bytes.
  std::optional<DataType> packed;
  /// As View::interleaved. `index` is where the element would lie otherwise, which serves whole pieces.
  bool interleaved = false;

  /// The elements of 16 bytes.
  [[nodiscard]] int piece() const { return elements_in(kWidestAccess, packed.value_or(buffer->element)); }
  [[nodiscard]] Access with(const ir::Substitution& values) const;
  [[nodiscard]] ir::Ref ref() const { return {buffer, packed ? index / 2 : index}; }
  /// The element in f32.
  [[nodiscard]] Expr value() const;
  [[nodiscard]] Expr value_or_zero() const { return ir::select(valid, value(), ir::real(0)); }
};

/// The element of a tensor that goes with those indices of the problem.
Access tensor_access(const TileKernel& kernel, const View& tensor, const PerAxis<Expr>& indices);

/// An element of any view. That of a tensor is valid within its edges.
Access access(const TileKernel& kernel, const View& view, const IterationPoint& point, const Expr& slot);
inline Access access(const TileKernel& kernel, const View& view, const IterationPoint& point) {
  return access(kernel, view, point, view.slot);
}

/// Whether `expr` grows by exactly `step` with each step of `lane`, a variable or 0.
bool advances_by(const Expr& expr, const Expr& lane, std::int64_t step);

/// Whether stretches of `run` along a tile's dimension are neighbours in the tensor, and start on multiples
/// of `unit`.
bool is_run(const TileKernel& kernel, const View& tensor, const Dimension& dimension, LoopValues values,
            std::int64_t run, int unit);

/// Whether all the values of `lane` make one access that is contiguous and known to be aligned.
bool is_one_vector(const Access& access, const Expr& lane);

/// Makes an access of `width` elements; `at` sets the lane to its first.
using VectorMaker = std::function<Body(const ir::Substitution& at, int width, const Expr& valid)>;

/// Covers the values of `lane` (a variable, or 0) with the widest accesses that are contiguous and aligned on
/// all `sides`. Where an edge or a run-time pitch may spoil that, it falls back to `narrower` elements at a
/// time, then to single ones.
Body in_vectors(const std::vector<Access>& sides, const Expr& lane, const VectorMaker& make,
                int narrower = 1);

/// Copies those values' elements. Where `from` is not valid it writes zeros, and where `to` is not, nothing.
/// Packed elements must come in whole bytes, each of which is valid if its first element is.
Body move_vectors(const Access& to, const Access& from, const Expr& lane, Via via = Via::Load);

/// Stores `value`, a function of the lane, where `to` is valid.
Body store_vectors(const Access& to, const Expr& value, const Expr& lane);

/// Gives the element of that tensor for which a formula is evaluated, in f32.
using ElementReader = std::function<Expr(int tensor)>;

/// A formula without the product.
Expr evaluate(const TileKernel& kernel, const Formula& formula, const ElementReader& read);

/// What is stored to one element of `result`: the formula of the products' `sums`.
Expr epilogue(const TileKernel& kernel, const Formula& formula, const View& result,
              const std::vector<Expr>& sums, const ElementReader& read);

}  // namespace tilewright::lowering
