#include "trace/clocks.h"

#include <algorithm>
#include <limits>

namespace tilewright::trace {
namespace {

double since(std::uint32_t earlier, std::uint32_t later) {
  return static_cast<std::int32_t>(later - earlier);
}

}  // namespace

// Least squares, with one rate for the GPU and an offset for each SM.
Clocks::Clocks(const std::vector<Reading>& readings) {
  struct Mean {
    double cycles = 0;
    double microseconds = 0;
    int count = 0;
  };
  std::map<int, Mean> means;
  const auto cycles_of = [&](const Reading& reading) {
    return since(anchors_.try_emplace(reading.sm, Anchor{reading.cycles}).first->second.cycles,
                 reading.cycles);
  };
  const auto time_of = [&](const Reading& reading) {
    return since(readings.front().nanoseconds, reading.nanoseconds) / 1000;
  };
  for (const Reading& reading : readings) {
    Mean& mean = means[reading.sm];
    ++mean.count;
    mean.cycles += (cycles_of(reading) - mean.cycles) / mean.count;
    mean.microseconds += (time_of(reading) - mean.microseconds) / mean.count;
  }
  double covariance = 0;
  double variance = 0;
  for (const Reading& reading : readings) {
    const Mean& mean = means[reading.sm];
    const double off = cycles_of(reading) - mean.cycles;
    covariance += off * (time_of(reading) - mean.microseconds);
    variance += off * off;
  }
  if (covariance > 0) microseconds_per_cycle_ = covariance / variance;
  for (const auto& [sm, mean] : means)
    anchors_[sm].microseconds = mean.microseconds - (mean.cycles * cycle());

  double first = std::numeric_limits<double>::infinity();
  for (const Reading& reading : readings) first = std::min(first, at(reading.sm, reading.cycles));
  for (auto& [sm, anchor] : anchors_) anchor.microseconds -= first;
}

double Clocks::at(int sm, std::uint32_t cycles) const {
  const Anchor& anchor = anchors_.at(sm);
  return anchor.microseconds + (since(anchor.cycles, cycles) * cycle());
}

}  // namespace tilewright::trace
