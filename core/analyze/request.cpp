#include "analyze/request.h"

#include <algorithm>
#include <span>

#include "simulate/lanes.h"

namespace tilewright::analyze {
namespace {

using simulate::bit;
using simulate::for_lanes;
using simulate::Mask;

/// The different units of `unit_bytes` in which the addresses of those lanes lie.
class Units {
 public:
  Units(const Request& request, Mask lanes, int unit_bytes) {
    const int shift = std::countr_zero(static_cast<unsigned>(unit_bytes));
    for_lanes(lanes, [&](int lane) { units_[count_++] = request.addresses[lane] >> shift; });
    std::sort(units_.begin(), units_.begin() + count_);
    count_ = static_cast<int>(std::unique(units_.begin(), units_.begin() + count_) - units_.begin());
  }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] std::span<const std::int64_t> all() const { return std::span(units_).first(count_); }

 private:
  simulate::PerLane<std::int64_t> units_{};
  int count_ = 0;
};

/// Whether every lane asks for what lane ^ `distance` does, if that one asks at all.
bool pairs_up(const Request& request, int distance) {
  bool paired = true;
  for_lanes(request.lanes, [&](int lane) {
    const int other = lane ^ distance;
    paired &= (request.lanes & bit(other)) == 0 || request.addresses[other] == request.addresses[lane];
  });
  return paired;
}

}  // namespace

Cost global_cost(const Request& request) {
  const int bytes = Units(request, request.lanes, request.bytes).count() * request.bytes;
  return {.transactions = Units(request, request.lanes, kSectorBytes).count(),
          .least = (bytes + kSectorBytes - 1) / kSectorBytes,
          // L1 looks up one line a cycle, and hands each lane one register.
          .l1_cycles = std::max(Units(request, request.lanes, kLineBytes).count(), request.bytes / 8)};
}

Cost shared_cost(const Request& request, bool may_pair) {
  const int width = std::max(request.bytes, kBankBytes);
  const int columns = kLineBytes / width;  // Aligned accesses overlap in all their banks or in none.
  Cost cost{.lanes_at_once = columns};
  if (may_pair && columns < kWarpSize && (pairs_up(request, 1) || pairs_up(request, 2)))
    cost.lanes_at_once *= 2;

  for (int first = 0; first < kWarpSize; first += cost.lanes_at_once) {
    const Mask group = request.lanes & (simulate::first_lanes(cost.lanes_at_once) << first);
    if (group == 0) continue;
    std::array<int, kBanks> depth{};
    const Units units(request, group, width);
    for (const std::int64_t unit : units.all()) ++depth[unit & (columns - 1)];
    const int ways = std::ranges::max(depth);
    cost.ways = std::max(cost.ways, ways);
    cost.transactions += ways;
    ++cost.least;
  }
  cost.l1_cycles = cost.transactions;
  return cost;
}

}  // namespace tilewright::analyze
