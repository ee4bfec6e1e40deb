#include "analyze/sampling.h"

#include <algorithm>
#include <cmath>

#include "check/hash.h"

namespace tilewright::analyze {

std::vector<Sample> stratified_sample(std::int64_t count, std::int64_t samples) {
  if (count <= 0) return {};
  if (std::min(samples, count) <= 1) return {{0, static_cast<double>(count)}};
  const std::int64_t strata = std::min(samples, count) - 1;
  const auto edge = [&](std::int64_t i) {
    return ((count - 1) / strata * i) + std::min(i, (count - 1) % strata);
  };
  std::vector<Sample> chosen;
  for (std::int64_t i = 0; i < strata; ++i) {
    const std::int64_t length = edge(i + 1) - edge(i);
    const auto within = static_cast<std::int64_t>(i == 0 ? 0 : check::mix(i) % length);
    chosen.push_back({edge(i) + within, static_cast<double>(length)});
  }
  chosen.push_back({count - 1, 1});
  return chosen;
}

std::vector<Sample> stratified_sample_after(std::int64_t whole, std::int64_t count, std::int64_t samples) {
  whole = std::min(whole, count);
  std::vector<Sample> chosen = stratified_sample(whole, whole);
  for (const Sample& later : stratified_sample(count - whole, samples))
    chosen.push_back({whole + later.index, later.weight});
  return chosen;
}

std::vector<Sample> sample_warps(int warps, const simulate::Code& code, double affordable) {
  if (affordable >= warps) return stratified_sample(warps, warps);
  if (code.mbarriers == 0) return stratified_sample(warps, static_cast<std::int64_t>(affordable));
  // Warpgroups have roles, and the first warp of one may issue copies for the rest.
  std::vector<Sample> samples;
  for (int first = 0; first < warps; first += 4) {
    samples.push_back({first, 1});
    if (first + 1 < warps)
      samples.push_back({first + 1, static_cast<double>(std::min(warps - first, 4) - 1)});
  }
  return samples;
}

std::vector<std::pair<simulate::Index3, double>> sample_blocks(const simulate::Index3& grid,
                                                               double affordable) {
  const auto dimensions =
      static_cast<double>(std::ranges::count_if(grid, [](std::int64_t blocks) { return blocks > 1; }));
  const auto each = static_cast<std::int64_t>(std::pow(affordable, 1 / std::max(dimensions, 1.0)) + 1e-6);
  std::vector<std::pair<simulate::Index3, double>> samples;
  for (const Sample& z : stratified_sample(grid[2], each)) {
    for (const Sample& y : stratified_sample(grid[1], each)) {
      for (const Sample& x : stratified_sample(grid[0], each))
        samples.push_back({{x.index, y.index, z.index}, x.weight * y.weight * z.weight});
    }
  }
  return samples;
}

void weigh_by_tiles(std::vector<std::pair<simulate::Index3, double>>& samples, std::int64_t blocks,
                    std::int64_t tiles) {
  double counted = 0;
  for (const auto& [block, weight] : samples) {
    const std::int64_t own = (tiles - block[0] + blocks - 1) / blocks;
    counted += weight * static_cast<double>(own);
  }
  for (auto& [block, weight] : samples) weight *= static_cast<double>(tiles) / counted;
}

}  // namespace tilewright::analyze
