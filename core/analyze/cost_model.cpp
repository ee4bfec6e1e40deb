#include "analyze/cost_model.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tilewright::analyze {
namespace {

constexpr int kSchedulers = 4;
constexpr double kIssueEfficiency = 0.95;
constexpr double kBarrierCycles = 25;

/// A maximum that is worse for a close second, the more so the lower `overlap` is.
template <typename... Times>
double slowest(double overlap, Times... times) {
  return std::pow((std::pow(times, overlap) + ...), 1 / overlap);
}

/// The round of `customers` that each need `service` of one server and then `away` by themselves, by mean
/// value analysis.
double round_time(int customers, double service, double away) {
  double queue = 0;
  double round = 0;
  for (int n = 1; n <= customers; ++n) {
    const double response = service * (1 + queue);
    round = response + away;
    queue = n * response / round;
  }
  return round;
}

/// The cycles for which a block keeps each unit of its SM busy.
struct BusyCycles {
  double issue = 0;
  double tensor_cores = 0;
  double l1 = 0;
  double requests = 0;  ///< The path to L2 and to other SMs.

  BusyCycles operator+(const BusyCycles& other) const {
    return {issue + other.issue, tensor_cores + other.tensor_cores, l1 + other.l1, requests + other.requests};
  }
};

/// Times are in cycles. The SM with the most blocks stands for all.
class KernelModel {
 public:
  KernelModel(const CardSpec& card, const KernelWork& work, const BlockWork& block,
              const KernelFigures& figures, const Costs& costs)
      : card_(&card),
        work_(&work),
        block_(&block),
        figures_(&figures),
        costs_(&costs),
        warps_((figures.threads + kWarpSize - 1) / kWarpSize),
        blocks_((figures.blocks + figures.sm_count - 1) / figures.sm_count) {
    const BusyCycles main_loop = units_for(block_->main_loop, 1);
    const BusyCycles outside = units_for(block_->outside, costs.outside_l1);
    units_ = main_loop + outside;
    service_ = cycles_of(units_);
    multiplying_ = cycles_of(main_loop);
    storing_ = cycles_of(outside);
    memory_ = slowest(costs.units_overlap, dram(), l2());
    fetching_ = pipeline();
  }

  [[nodiscard]] double microseconds(bool with_stalls) const {
    const double overlap_us = work_->is_first_product ? costs_->overlap_loss_us : -costs_->overlap_gain_us;
    const double first_stage =
        block_->tma_steps > 0 ? block_->main_loop.received_bytes / block_->tma_steps : 0;
    const double cycles = (work_->sampled.code_size * costs_->operation_fetch) +
                          (first_stage * costs_->first_stage_byte) + running(with_stalls);
    return costs_->launch_us + (work_->overlaps_predecessor ? overlap_us : 0) + (cycles / cycles_a_us());
  }

  [[nodiscard]] Bound bound() const {
    const auto blocks = static_cast<double>(blocks_);
    // The bytes that lanes load are L2's, as in the roofline, though they share the path with the requests.
    const double loads =
        (block_->main_loop.loaded_bytes + block_->outside.loaded_bytes) * costs_->loaded_byte;
    const std::array claims{units_.issue * blocks,
                            units_.tensor_cores * blocks,
                            units_.l1 * blocks,
                            std::max(l2(), loads * blocks),
                            (units_.requests - loads) * blocks,
                            dram(),
                            on_chip(true) - (service_ * blocks),
                            costs_->launch_us * cycles_a_us()};
    return static_cast<Bound>(std::ranges::max_element(claims) - claims.begin());
  }

 private:
  [[nodiscard]] double cycles_a_us() const { return card_->ghz * 1e3; }
  [[nodiscard]] int resident() const { return std::max(figures_->occupancy.blocks, 1); }

  [[nodiscard]] double cycles_of(const BusyCycles& units) const {
    return slowest(costs_->units_overlap, units.issue, units.tensor_cores, units.l1, units.requests);
  }

  [[nodiscard]] BusyCycles units_for(const Demand& demand, double l1_factor) const {
    const Costs& c = *costs_;
    const double spilled_share = 1 - (static_cast<double>(figures_->registers) /
                                      std::max(figures_->wanted_registers, figures_->registers));
    const double spills =
        c.spill * spilled_share * ((demand.f32_products / kWarpSize) + (demand.tensor_products / 512));
    const double slots = demand.instructions + (demand.conversions * c.conversion) + spills;
    const double by_tma = (demand.boxes * c.box) + (demand.lines * c.line) +
                          (demand.straddled_lines * c.straddled_line) + (demand.zero_lines * c.zero_line) +
                          (demand.tma_stored_bytes * c.tma_stored_byte);
    const double by_lanes = (demand.loaded_bytes * c.loaded_byte) +
                            (demand.stored_sectors * c.stored_sector) + (demand.remote_bytes * c.remote_byte);
    return {std::max(slots / (kSchedulers * kIssueEfficiency), demand.f32_products / card_->rates.f32),
            demand.tensor_cycles, (demand.l1_cycles * l1_factor) + spills, by_tma + by_lanes};
  }

  [[nodiscard]] double dram() const {
    const Demand& total = work_->sampled.total;
    const double misses = work_->sampled.is_stream_k ? costs_->stream_k_misses * total.l2_bytes() : 0;
    const double unstreamed = 1 - (total.streamed_bytes / std::max(total.l2_bytes(), 1.0));
    const double bytes_a_cycle = card_->dram_bytes_per_second * costs_->dram_efficiency / (card_->ghz * 1e9);
    return std::max(work_->dram_bytes + figures_->refetched, misses) *
           (1 + (unstreamed * costs_->unstreamed_loss)) / bytes_a_cycle;
  }

  [[nodiscard]] double l2() const {
    const Demand& total = work_->sampled.total;
    return (total.l2_bytes() + (total.straddled_lines * kLineBytes)) /
           (card_->l2_bytes_per_cycle * card_->sm_count);
  }

  /// The least that a block's main loop takes, given how few fetches can be under way. A stage goes round: it
  /// is fetched, multiplied and released.
  [[nodiscard]] double pipeline() const {
    const double by_lanes = block_->prefetches * costs_->fetch_ahead;
    if (block_->tma_steps == 0) return by_lanes;
    const double load =
        memory_ / slowest(costs_->units_overlap, memory_, service_ * static_cast<double>(blocks_));
    const double fetches = block_->tma_steps * (costs_->tma + (load * costs_->tma_under_load) +
                                                (block_->multicasts ? costs_->multicast : 0));
    return by_lanes + (block_->holds_stage ? fetches / std::max(block_->tma_stages - 1, 1)
                                           : (fetches + multiplying_) / block_->tma_stages);
  }

  /// The slowest warp, with one scheduler and one tensor core to itself.
  [[nodiscard]] double lone_warp() const {
    const double outside = block_->is_ping_pong ? 0 : block_->outside_instructions;
    return std::max(
        (block_->main_instructions * costs_->main_instruction) + (outside * costs_->outside_instruction) +
            (block_->tma_steps * costs_->stage) + (block_->global_loads * costs_->global_load) +
            (block_->conversions * costs_->lone_conversion) + (block_->basic_blocks * costs_->basic_block),
        units_.tensor_cores * kSchedulers / warps_);
  }

  /// A block's waits before and after its main loop.
  [[nodiscard]] double outside_waits(bool with_stalls) const {
    const Demand& outside = block_->outside;
    // Behind a kernel of the same call, a block prefetches while it would wait anyway.
    const double prefetching = (block_->prefetched_lines * costs_->prefetched_line) +
                               (block_->prefetched_zero_lines * costs_->zero_line);
    return (block_->cluster_barriers * costs_->cluster_barrier) +
           (outside.remote_bytes > 0 ? costs_->cluster_sum : 0) +
           (work_->sampled.is_stream_k && block_->hands_over ? costs_->stream_k_fix_up : 0) +
           (work_->is_first_product ? prefetching : 0) +
           (with_stalls ? block_->outside_stalls * costs_->outside_stall : 0);
  }

  /// For that many blocks that share an SM.
  [[nodiscard]] double wave(int blocks, bool with_stalls) const {
    if (blocks == 0) return 0;
    const double waiting = (block_->barriers * kBarrierCycles) + outside_waits(with_stalls) +
                           (with_stalls ? block_->main_stalls * costs_->stall : 0);
    // By itself, a block sums and then stores.
    const double in_turn = block_->is_ping_pong ? service_ : multiplying_ + storing_;
    const double round =
        block_->is_lockstep
            ? round_time(blocks, service_,
                         slowest(costs_->warp_overlap, in_turn, lone_warp()) - service_ + waiting)
            : round_time(blocks * warps_, service_ / warps_, lone_warp() + waiting);
    return slowest(costs_->fetch_overlap, round, fetching_);
  }

  /// All waves, if L2 and DRAM had no limit.
  [[nodiscard]] double on_chip(bool with_stalls) const {
    const std::int64_t whole_waves = blocks_ / resident();
    // Clusters that come late crowd into the first places to fall free, where lone blocks spread out.
    const auto stragglers = static_cast<int>(blocks_ % resident());
    const int last_wave = work_->cluster > 1 && whole_waves > 0 && stragglers > 0 ? resident() : stragglers;
    return (static_cast<double>(whole_waves) * wave(resident(), with_stalls)) + wave(last_wave, with_stalls);
  }

  [[nodiscard]] double running(bool with_stalls) const {
    const double all = on_chip(with_stalls);
    // The last tile's sum and stores follow the last read, so the time in memory does not hide them.
    const double tiles_each =
        std::ceil(static_cast<double>(figures_->tiles) / static_cast<double>(figures_->blocks));
    const double tail = std::min((storing_ / std::max(tiles_each, 1.0)) + outside_waits(with_stalls), all);
    // A short last wave asks little of memory, and cannot make up for the full waves that had to wait for it.
    const double full_waves = std::floor(figures_->waves);
    const double one_wave = work_->is_persistent ? all / std::max(std::ceil(figures_->waves), 1.0)
                                                 : wave(resident(), with_stalls);
    const auto part = [&](double chip_share, double memory_share) {
      return slowest(costs_->units_overlap, (all - tail) * chip_share, memory_ * memory_share);
    };
    const double chip_share = std::min(full_waves * one_wave / all, 1.0);
    const double memory_share = full_waves > 0 ? full_waves / figures_->waves : 0;
    return part(chip_share, memory_share) + part(1 - chip_share, 1 - memory_share) + tail;
  }

  const CardSpec* card_;
  const KernelWork* work_;
  const BlockWork* block_;
  const KernelFigures* figures_;
  const Costs* costs_;
  int warps_;
  std::int64_t blocks_;  ///< On the SM.
  BusyCycles units_;
  double service_ = 0;      ///< For which a block keeps others off the SM's units.
  double multiplying_ = 0;  ///< The same, of its main loop alone.
  double storing_ = 0;      ///< And of the rest.
  double memory_ = 0;       ///< The whole kernel's time in L2 and DRAM.
  double fetching_ = 0;
};

}  // namespace

void estimate_time(const CardSpec& card, const KernelWork& work, KernelFigures& figures, const Costs& costs) {
  const BlockWork& block = work.sampled.busiest_block;
  const KernelModel model(card, work, block, figures, costs);
  const double us = model.microseconds(true);
  figures.estimated_us = us;
  if (const std::optional<BlockWork>& edge = work.sampled.edge_block) {
    const double all_edges_us = KernelModel(card, work, *edge, figures, costs).microseconds(true);
    figures.estimated_us += std::max(all_edges_us - us, 0.0) / std::max(std::ceil(figures.waves), 1.0);
  }
  figures.stalls = block.main_stalls + block.outside_stalls;
  figures.stalled_share = figures.stalls > 0 ? (us - model.microseconds(false)) / figures.estimated_us : 0;
  figures.bound = model.bound();
}

}  // namespace tilewright::analyze
