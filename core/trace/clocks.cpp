#include "trace/clocks.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>

namespace tilewright::trace {
namespace {

/// Readings that lie fewer ticks of the timer apart say more of its coarseness than of an SM's rate.
constexpr double kLeastTicksApart = 32;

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
  follow_timer(readings);

  double first = std::numeric_limits<double>::infinity();
  for (const Reading& reading : readings) first = std::min(first, at(reading.sm, reading.cycles));
  for (auto& [sm, anchor] : anchors_) anchor.microseconds -= first;
}

// An SM's clock slows under load, within microseconds, and each group of SMs has its own.
void Clocks::follow_timer(std::vector<Reading> readings) {
  if (readings.empty()) return;
  const std::uint32_t origin = readings.front().nanoseconds;
  std::int64_t tick = 0;
  for (const Reading& reading : readings)
    tick = std::gcd(tick, static_cast<std::int64_t>(since(origin, reading.nanoseconds)));
  const double gap = kLeastTicksApart * static_cast<double>(tick) / 1000 / cycle();
  const auto cycles_of = [&](const Reading& reading) {
    return since(anchors_[reading.sm].cycles, reading.cycles);
  };
  std::ranges::sort(readings, {}, cycles_of);
  for (const Reading& reading : readings) {
    Anchor& anchor = anchors_[reading.sm];
    const double cycles = cycles_of(reading);
    if (!anchor.corrections.empty() && cycles - anchor.corrections.rbegin()->first < gap) continue;
    anchor.corrections[cycles] =
        (since(origin, reading.nanoseconds) / 1000) - (anchor.microseconds + (cycles * cycle()));
  }
  for (auto& [sm, anchor] : anchors_) {
    if (anchor.corrections.size() < 2 || tick == 0) anchor.corrections.clear();
  }
}

double Clocks::at(int sm, std::uint32_t cycles) const {
  const Anchor& anchor = anchors_.at(sm);
  const double count = since(anchor.cycles, cycles);
  const double steady = anchor.microseconds + (count * cycle());
  if (anchor.corrections.empty()) return steady;
  const auto after = anchor.corrections.lower_bound(count);
  if (after == anchor.corrections.begin()) return steady + after->second;
  const auto before = std::prev(after);
  if (after == anchor.corrections.end()) return steady + before->second;
  return steady +
         std::lerp(before->second, after->second, (count - before->first) / (after->first - before->first));
}

}  // namespace tilewright::trace
