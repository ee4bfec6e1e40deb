#pragma once

namespace tilewright::analyze {

/// The cost model's constants, in cycles unless they name another unit. `tilewright-fit` fits them to kernels
/// that were timed on an H100, so each also stands in for what the model leaves out.
struct Costs {
  // What one warp takes by itself.
  double main_instruction = 1.44;
  double outside_instruction = 5.53;  ///< Before and after the main loop, most depend on the one before.
  double global_load = 33.1;
  double lone_conversion = 2.57;  ///< Of two narrow elements, beyond its instructions.
  double basic_block = 120;       ///< Of the main loop, if its lanes wait for L1 or shared memory.
  double stage = 58;              ///< Waiting for a stage that is full, and releasing it.

  // What an SM's units take.
  double conversion = 5.69;  ///< Issue slots to decode two narrow elements, beyond the instructions.
  double spill = 1;          ///< Issue slots for each product's spilled accumulator.
  double outside_l1 = 1.95;  ///< Times the wavefronts before and after the main loop.
  double box = 21.7;
  double line = 1.07;
  double straddled_line = 3.1;
  double zero_line = 5.4;
  double prefetched_line = 2.54;
  double tma_stored_byte = 0.0155;
  double loaded_byte = 0.0251;
  double stored_sector = 1.9;
  double remote_byte = 0.124;

  // Latencies.
  double stall = 619;
  double outside_stall = 117;  ///< Such loads mostly hit L2, and go in batches.
  double fetch_ahead = 157;
  double tma = 500;
  double tma_under_load = 1000;  ///< More, when memory is never idle.
  double multicast = 497;        ///< More, as a stage is free only when the whole cluster has released it.
  double first_stage_byte = 0.0229;
  double cluster_barrier = 539;
  double cluster_sum = 289;
  double stream_k_fix_up = 11600;
  double operation_fetch = 0.237;  ///< The first run through the code misses the instruction cache.

  double launch_us = 1.37;
  double overlap_gain_us = 0.41;  ///< Where a kernel of the same call comes before or after.
  double overlap_loss_us =
      0.193;  ///< For a call's first product, as an ordinary kernel does not let it start.

  // Shares.
  double dram_efficiency = 0.946;
  double unstreamed_loss = 0.0718;  ///< More time in DRAM, for what is not loaded with `evict=first`.
  double stream_k_misses = 0.242;   ///< Of its reads: its blocks are at different k, and share less in L2.

  // Two bounds a and b give (a^p + b^p)^(1/p), since nothing overlaps perfectly. These are the p.
  double units_overlap = 4.52;
  double warp_overlap = 3.13;
  double fetch_overlap = 2.17;
};

}  // namespace tilewright::analyze
