#pragma once

// Applying an operand's formula as its elements are copied.

#include "lower/access.h"

namespace tilewright::lowering {

/// The elements along one lane variable, and what their formula needs.
struct Unconverted {
  Access from;
  DataType type = DataType::F32;
  ElementReader read;               ///< The further tensors.
  Expr in_sum = ir::boolean(true);  ///< False past the end of k, where a converted operand must be zero too.
  std::optional<ir::Ref> word;      ///< The register that holds an interleaved pair,
  Expr place;                       ///< and the pair's number in it.

  /// The same two elements, which are that pair of a register.
  [[nodiscard]] Unconverted in_word(const ir::Ref& held, const Expr& pair, const Expr& lane) const;
};

/// What the converting `view` is made of at a point of the loops.
Unconverted unconverted(const TileKernel& kernel, const View& view, const IterationPoint& point);

/// Fills `to`, a part of the converting `view`.
Body convert_vectors(const TileKernel& kernel, const View& view, const Access& to, Unconverted elements,
                     const Expr& lane);

/// The same at a point of the loops.
Body convert_vectors(const TileKernel& kernel, const View& view, const Access& to,
                     const IterationPoint& point, const Expr& lane);

/// Whether the view's conversion has other code for the end of k.
bool branches_at_edge(const TileKernel& kernel, const View& view);

/// Reads further tensors at a point: from those of `scales` that hold them, and else from global memory.
ElementReader scale_reader(const TileKernel& kernel, const std::vector<ViewId>& scales,
                           const IterationPoint& point);

}  // namespace tilewright::lowering
