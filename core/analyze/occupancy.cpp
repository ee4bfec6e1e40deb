#include "analyze/occupancy.h"

#include <algorithm>
#include <array>

namespace tilewright::analyze {
namespace {

constexpr int kPartitions = 4;  // Each has a quarter of the registers, and whole warps.
constexpr int kRegisterUnit = 256;
constexpr int kSharedUnit = 128;

std::int64_t round_up(std::int64_t value, std::int64_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace

std::string_view name_of(Limiter limiter) {
  constexpr std::array<std::string_view, 4> kNames{"threads", "registers", "shared memory",
                                                   "the number of blocks"};
  return kNames[static_cast<int>(limiter)];
}

/// Clusters cannot straddle the chip's groups of SMs: of an H100's 132, those of 4 or 8 fill 120, and those
/// of 3 fill 117.
int fillable_sms(const CardSpec& card, int cluster) {
  int fillable = card.sm_count;
  if (cluster > 2) fillable = cluster % 2 == 0 ? fillable * 10 / 11 : fillable * 8 / 9;
  return std::max(fillable / cluster, 1) * cluster;
}

Occupancy occupancy_of(const Target& target, int threads, int registers, std::int64_t shared_bytes) {
  const int warps = (threads + kWarpSize - 1) / kWarpSize;
  const int most_warps = target.threads_per_sm / kWarpSize;
  const std::int64_t registers_of_a_warp = round_up(std::max(registers, 1) * kWarpSize, kRegisterUnit);
  const std::array<std::int64_t, 4> limits{
      most_warps / warps, kRegistersPerSm / kPartitions / registers_of_a_warp * kPartitions / warps,
      target.shared_bytes_per_sm / round_up(shared_bytes + kReservedSharedBytesPerBlock, kSharedUnit),
      target.blocks_per_sm};
  const auto* const least = std::ranges::min_element(limits);
  const auto blocks = static_cast<int>(*least);
  return {blocks, blocks * warps, static_cast<double>(blocks * warps) / most_warps,
          static_cast<Limiter>(least - limits.begin())};
}

}  // namespace tilewright::analyze
