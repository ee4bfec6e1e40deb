#pragma once

// Results as curves: which rows belong together, and what changes along them.

#include <string>
#include <vector>

#include "jobs/results.h"

namespace tilewright::jobs {

/// What changes from one point of a curve to the next: some sizes together, a knob, the skew of a routing, or
/// else the whole shape.
struct SweepAxis {
  PerAxis<bool> sizes;
  std::string knob;
  bool skew = false;

  bool operator==(const SweepAxis&) const = default;

  [[nodiscard]] bool is_shape() const { return *this == SweepAxis{}; }
  /// "m = n = k", "stages", "shape"
  [[nodiscard]] std::string label() const;
  /// A row's place along it: "4096", "tma", "qkv_proj".
  [[nodiscard]] std::string value_of(const ResultRow& row) const;
  /// What the points of a row's curve have in common: "n = 4096, k = 4096, f16 nt". Empty along shapes.
  [[nodiscard]] std::string setting_of(const ResultRow& row) const;
};

/// One for each schedule, or one in all where each shape has a schedule of its own, as after a search.
std::vector<std::vector<ResultRow>> curves_in(const std::vector<ResultRow>& rows);

/// These two take one of those curves.
SweepAxis axis_of(const std::vector<ResultRow>& rows);
std::string curve_name(const std::vector<ResultRow>& rows);

/// "2048×512×512", with the batch in front if there is one.
std::string sizes_text(const Sizes& sizes);

/// The least that a call moves to and from memory: each tensor once as it is stored, scales included, and a
/// result twice if it is read too. 0 if the row's schedule cannot be read.
double least_bytes(const ResultRow& row);

/// Whether memory limits the row's problem sooner than any card's arithmetic, so that GB/s says more than
/// TFLOPS.
bool has_few_rows(const ResultRow& row);

}  // namespace tilewright::jobs
