#pragma once

namespace tilewright::analyze {

/// The cost model's constants, in cycles unless they name another unit. `tilewright-fit` fits them to kernels
/// that were timed on an H100, so each also stands in for what the model leaves out.
struct Costs {
  // What one warp takes by itself.
  double main_instruction = 1.46;
  double outside_instruction = 6.1;  ///< Before and after the main loop, most depend on the one before.
  double global_load = 29.3;
  double basic_block = 125;  ///< Of the main loop, if its lanes wait for L1 or shared memory.
  double stage = 51.2;       ///< Waiting for a stage that is full, and releasing it.

  // What an SM's units take.
  double conversion = 7.18;  ///< Issue slots to decode two narrow elements, beyond the instructions.
  double spill = 1;          ///< Issue slots for each product's spilled accumulator.
  double outside_l1 = 2.11;  ///< Times the wavefronts before and after the main loop.
  double box = 24.3;
  double line = 1.15;
  double straddled_line = 2.91;
  double zero_line = 5.91;
  double prefetched_line = 2.25;
  double tma_stored_byte = 0.024;
  double loaded_byte = 0.0282;
  double stored_sector = 2.03;
  double remote_byte = 0.115;

  // Latencies.
  double stall = 573;
  double outside_stall = 28.1;  ///< Such loads mostly hit L2, and go in batches.
  double fetch_ahead = 263;
  double tma = 500;
  double tma_under_load = 1200;  ///< More, when memory is never idle.
  double multicast = 485;        ///< More, as a stage is free only when the whole cluster has released it.
  double first_stage_byte = 0.0209;
  double cluster_barrier = 491;
  double cluster_sum = 487;
  double stream_k_fix_up = 11300;
  double block_start = 76.6;       ///< From a block's end to the first load of the next in its place.
  double operation_fetch = 0.386;  ///< The first run through the code misses the instruction cache.

  double launch_us = 1.32;
  double overlap_gain_us = 0.469;  ///< Where a kernel of the same call comes before or after.
  double overlap_loss_us =
      0.201;  ///< For a call's first product, as an ordinary kernel does not let it start.

  // Shares.
  double dram_efficiency = 0.946;
  double unstreamed_loss = 0.0798;  ///< More time in DRAM, for what is not loaded with `evict=first`.
  double stream_k_misses = 0.254;   ///< Of its reads: its blocks are at different k, and share less in L2.

  // Two bounds a and b give (a^p + b^p)^(1/p), since nothing overlaps perfectly. These are the p.
  double units_overlap = 4.64;
  double warp_overlap = 3.03;
  double fetch_overlap = 2.34;
};

}  // namespace tilewright::analyze
