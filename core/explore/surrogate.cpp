#include "explore/surrogate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilewright::explore {
namespace {

// What is believed before any measurement, as variances of a speed between 0 and 1.
constexpr double kPriorSpeed = 0.8;           // Of the model's best point.
constexpr double kModelScale = 0.3 * 0.3;     // The model may misjudge a whole schedule,
constexpr double kOffset = 0.15 * 0.15;       // or exaggerate the differences within it.
constexpr double kKnobEffects = 0.15 * 0.15;  // It misses what single knobs do,
constexpr double kInteractions = 0.1 * 0.1;   // and what they do together.
constexpr double kNoise = 0.01 * 0.01;
constexpr double kInteractionLength = 3;  // In knobs changed.

template <typename T>
double dot(const std::vector<float>& weights, const std::vector<T>& values, std::size_t count) {
  return std::inner_product(weights.data(), weights.data() + count, values.data(), 0.0);
}

}  // namespace

double Surrogate::covariance(const Entry& one, const Entry& other) const {
  double distance = 0;
  double likeness = 0;
  for (std::size_t knob = 0; knob < one.point.size(); ++knob) {
    const double difference = space_->difference(knob, one.point[knob], other.point[knob]);
    distance += difference;
    likeness += (difference == 0 ? 1 : std::exp(-2 * difference)) / static_cast<double>(one.point.size());
  }
  return (kModelScale * one.prior_mean * other.prior_mean) + kOffset + (kKnobEffects * likeness) +
         (kInteractions * std::exp(-distance / kInteractionLength));
}

// One step of a Cholesky factorisation that grows by a row with each tried point.
void Surrogate::extend(Entry& entry) const {
  const std::size_t known = entry.weights.size();
  const Entry& tried = entries_[tried_[known].index];
  const double weight =
      (covariance(entry, tried) - dot(entry.weights, tried.weights, known)) / tried_[known].deviation;
  entry.weights.push_back(static_cast<float>(weight));
  entry.variance = std::max(entry.variance - (weight * weight), 0.0);
}

std::size_t Surrogate::add(Point point, double prior_mean) {
  Entry entry{std::move(point), prior_mean, 0, {}};
  entry.variance = covariance(entry, entry);
  while (entry.weights.size() < tried_.size()) extend(entry);
  entries_.push_back(std::move(entry));
  return entries_.size() - 1;
}

void Surrogate::observe(std::size_t index) {
  tried_.push_back({index, std::sqrt(entries_[index].variance + kNoise)});
  for (Entry& entry : entries_) extend(entry);
}

std::vector<double> Surrogate::upper_bounds(const std::vector<std::optional<double>>& speeds,
                                            double width) const {
  // An awaited result is taken to be as predicted, with no residual.
  std::vector<double> residuals;
  const auto mean = [&](const Entry& entry) {
    return (kPriorSpeed * entry.prior_mean) + dot(entry.weights, residuals, residuals.size());
  };
  for (std::size_t i = 0; i < tried_.size(); ++i) {
    residuals.push_back(speeds[i] ? (*speeds[i] - mean(entries_[tried_[i].index])) / tried_[i].deviation : 0);
  }
  std::vector<double> result;
  result.reserve(entries_.size());
  for (const Entry& entry : entries_) result.push_back(mean(entry) + (width * std::sqrt(entry.variance)));
  return result;
}

}  // namespace tilewright::explore
