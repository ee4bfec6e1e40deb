#pragma once

// How a kernel is timed against cuBLAS; docs/measuring.md gives the reasons. The worker follows this, and an
// exported benchmark holds the text of this namespace, so it is plain C++17. Times are in microseconds.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

namespace tilewright::timing_method {

constexpr int kSamples = 10;
constexpr int kQuickSamples = 3;
constexpr int kNeighbourSamples = 5;
// The kernel that stands before each call adds 1 to this many floats.
constexpr int kNeighbourFloats = 4096;
constexpr std::int64_t kTensorAlignment = 1024;

// Reading this much leaves nothing else in L2.
inline std::int64_t eviction_bytes(std::int64_t l2_bytes) {
  return std::max(2 * l2_bytes, std::int64_t{128} << 20);
}

// Resting after each sample keeps the GPU under its power cap.
inline double rest_after(double us) { return std::min(4 * us, 100e3); }

// A first estimate of a call, from the time between two events around it.
inline double lone_call(double us) { return std::max(us - 2.4, 1.0); }

// Each call of a graph has a set of tensors to itself. They may fill an eighth of the GPU.
inline std::int64_t sets_that_fit(std::int64_t memory_bytes, std::int64_t set_bytes) {
  return memory_bytes / 8 / std::max<std::int64_t>(set_bytes, 1);
}

// Enough calls that a replay of the graph lasts about 0.4 ms.
inline int calls_per_graph(double call_us, std::int64_t most_sets) {
  return static_cast<int>(
      std::clamp<std::int64_t>(std::min<std::int64_t>(std::lround(400 / call_us), most_sets), 1, 128));
}

// All sides of a comparison make as many calls as the fastest, unless that keeps one much too long.
inline int calls_beside(double fastest_us, double call_us, std::int64_t most_sets) {
  return calls_per_graph(std::max(fastest_us, call_us / 4), most_sets);
}

// A side whose samples would last over a second takes fewer, down to two.
inline int affordable(int samples, double call_us) {
  return static_cast<int>(std::clamp<double>(1e6 / call_us, 2, samples));
}

using Samples = std::vector<double>;

// There is at least one sample.
inline double percentile(Samples samples, double share) {
  std::sort(samples.begin(), samples.end());  // NOLINT(*-use-ranges): exports build as C++17
  const double place = share * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  const double above = samples[std::min(below + 1, samples.size() - 1)];
  return samples[below] + ((place - std::floor(place)) * (above - samples[below]));
}

// Replays a graph once on a cold L2, rests, and gives the time of one of its calls.
using Sampler = std::function<double(int round)>;

// The time that one call of `sampler`, a graph of neighbours alone, takes.
inline double neighbour_time(const Sampler& sampler) {
  Samples samples;
  for (int round = 0; round < kNeighbourSamples; ++round) samples.push_back(sampler(round));
  return percentile(samples, 0.5);
}

// Noise must not leave a call with no time at all.
inline double without_neighbour(double us, double neighbour_us) {
  return std::max(us - neighbour_us, us / 16);
}

// A kernel of ours, or one way to call cuBLAS.
struct Side {
  double call_us;  // Its lone_call.
  std::function<Sampler(int calls)> capture;
};

inline double fastest_of(const std::vector<Side>& sides) {
  double fastest = HUGE_VAL;
  for (const Side& side : sides) fastest = std::min(fastest, side.call_us);
  return fastest;
}

// Samples by which to rank cuBLAS's choices. Those far behind keep their estimate, and those behind their
// first sample.
inline std::vector<Samples> sample_choices(const std::vector<Side>& choices, std::int64_t most_sets) {
  const double fastest = fastest_of(choices);
  std::vector<Samples> samples(choices.size());
  std::vector<Sampler> samplers(choices.size());
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (choices[i].call_us > (1.5 * fastest) + 5) {
      samples[i].push_back(choices[i].call_us);
    } else {
      samplers[i] = choices[i].capture(calls_per_graph(fastest, most_sets));
    }
  }
  for (int round = 0; round < affordable(kQuickSamples, fastest); ++round) {
    double best = HUGE_VAL;
    for (std::size_t i = 0; i < choices.size(); ++i) {
      if (samplers[i]) best = std::min(best, samples[i].emplace_back(samplers[i](round)));
    }
    for (std::size_t i = 0; i < choices.size(); ++i) {
      if (round == 0 && samples[i].back() > 1.08 * best) samplers[i] = nullptr;
    }
  }
  return samples;
}

// Two sides go in the order ABBA, so that a drift of the clock touches both alike.
inline std::vector<Samples> sample_in_turns(const std::vector<Side>& sides, int rounds,
                                            std::int64_t most_sets) {
  std::vector<Sampler> samplers;
  samplers.reserve(sides.size());
  for (const Side& side : sides)
    samplers.push_back(side.capture(calls_beside(fastest_of(sides), side.call_us, most_sets)));
  std::vector<Samples> samples(sides.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < sides.size(); ++turn) {
      const std::size_t i = (round + turn) % sides.size();
      if (round < affordable(rounds, sides[i].call_us)) samples[i].push_back(samplers[i](round));
    }
  }
  return samples;
}

}  // namespace tilewright::timing_method
