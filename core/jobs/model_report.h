#pragma once

// A list's results taken as a whole: where the time goes, and how the total compares with cuBLAS.

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "jobs/results.h"

namespace tilewright::jobs {

/// Two times that differ by under 1% cannot be told apart.
inline bool is_tie(double ratio) { return std::abs(ratio - 1) < 0.01; }

/// Why our kernel could not be expected to match cuBLAS on that card, to stand beside the ratio; or empty.
std::string_view handicap_of(const gpu::Card& card, const Measurement& measurement);

/// count × time, in microseconds; 0 for a row without a time.
double weight_of(const ResultRow& row);

struct ModelReport {
  std::vector<std::size_t> heaviest_first;  ///< Indices of all the rows.
  int left_out = 0;                         ///< Rows without a time, which neither total has.
  double total_us = 0;
  double cublas_total_us = 0;  ///< 0 unless every row of our total has a baseline.

  int compared = 0;  ///< Rows with a speedup. The next three are of those, unweighted; 0 if there are none.
  double geometric_mean = 0;
  double median = 0;
  double worst = 0;

  [[nodiscard]] double speedup() const { return total_us > 0 ? cublas_total_us / total_us : 0; }
};

ModelReport weigh(std::span<const ResultRow> rows);

/// A row for each result. It is a shape list too.
std::string write_results_csv(const Results& results);

}  // namespace tilewright::jobs
