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
};

/// Fills `to`, a part of the converting `view`.
Body convert_vectors(const TileKernel& kernel, const View& view, const Access& to, Unconverted elements,
                     const Expr& lane);

/// The same at a point of the loops.
Body convert_vectors(const TileKernel& kernel, const View& view, const Access& to,
                     const IterationPoint& point, const Expr& lane);

/// Reads further tensors at a point: from those of `scales` that hold them, and else from global memory.
ElementReader scale_reader(const TileKernel& kernel, const std::vector<ViewId>& scales,
                           const IterationPoint& point);

}  // namespace tilewright::lowering
