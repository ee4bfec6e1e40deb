#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "simulate/integers.h"

namespace tilewright::analyze {

/// An iteration, a warp or a block, and how many it stands for.
struct Sample {
  std::int64_t index;
  double weight;
};

/// Up to `samples` of 0 to count - 1. The first and the last are among them, for there the edges lie.
std::vector<Sample> stratified_sample(std::int64_t count, std::int64_t samples);

/// The same, after all of the first `whole`.
std::vector<Sample> stratified_sample_after(std::int64_t whole, std::int64_t count, std::int64_t samples);

/// About `affordable` of a block's warps, but some of each role.
std::vector<Sample> sample_warps(int warps, const simulate::Code& code, double affordable);

/// At most `affordable` blocks, or the first alone, with their weights.
std::vector<std::pair<simulate::Index3, double>> sample_blocks(const simulate::Index3& grid,
                                                               double affordable);

/// The first blocks of a persistent grid walk a tile more than the rest. This scales the weights of samples
/// from `blocks` of them, so that their tiles stand for just the `tiles` that there are.
void weigh_by_tiles(std::vector<std::pair<simulate::Index3, double>>& samples, std::int64_t blocks,
                    std::int64_t tiles);

}  // namespace tilewright::analyze
