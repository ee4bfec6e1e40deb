#pragma once

// Which products and results a problem may have together.

#include <array>
#include <optional>
#include <vector>

#include "schedule/scope.h"

namespace tilewright {

/// Numbers the products of a problem's formulas as they are read.
class ProductList {
 public:
  /// Returns 0 for A @ B and 1 for the second product, or refuses one that does not go with those so far.
  int add(const Workload& workload, const Contraction& product, Span span);

  /// Refuses a second product that lacks its first.
  void write_to(Workload& workload) const;

 private:
  std::array<std::optional<Contraction>, 2> products_;
  Span second_span_;
};

/// The tensor that each `compute` writes. Refuses those that cannot be results.
std::vector<int> result_tensors(const Scope& scope, const Workload& workload);

}  // namespace tilewright
