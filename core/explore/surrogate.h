#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "explore/space.h"

namespace tilewright::explore {

/// Predicts the speed of one space's points, as a share of the best measured anywhere. It is a Gaussian
/// process that starts from the cost model's opinion, and learns from each measurement how far to trust the
/// model and what each knob's values are worth.
class Surrogate {
 public:
  /// The space must outlive it.
  explicit Surrogate(const Space& space) : space_(&space) {}

  /// Adds a point that the model expects to reach `prior_mean` of the space's best. Returns its index.
  std::size_t add(Point point, double prior_mean);

  /// Notes that a point is being measured. That alone makes points like it less worth measuring meanwhile.
  void observe(std::size_t index);

  /// For each point, its expected speed plus `width` standard deviations. `speeds` has an entry for each call
  /// of observe, in order, which is empty while the result is awaited.
  [[nodiscard]] std::vector<double> upper_bounds(const std::vector<std::optional<double>>& speeds,
                                                 double width) const;

 private:
  struct Entry {
    Point point;
    double prior_mean = 0;
    double variance = 0;
    /// Its covariances with the tried points, in the basis in which those are independent.
    std::vector<float> weights;
  };

  struct Tried {
    std::size_t index = 0;
    double deviation = 0;  ///< Of its measurement, given the earlier ones.
  };

  [[nodiscard]] double covariance(const Entry& one, const Entry& other) const;
  /// Gives `entry` its weight for the first tried point that it has none for.
  void extend(Entry& entry) const;

  const Space* space_;
  std::vector<Entry> entries_;
  std::vector<Tried> tried_;
};

}  // namespace tilewright::explore
