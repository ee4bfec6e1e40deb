#pragma once

// Walks some warps of some blocks through some iterations of each loop, computing integers alone, and weighs
// what it meets by how much each sample stands for.

#include <optional>
#include <vector>

#include "analyze/access_counter.h"
#include "analyze/group_contents.h"

namespace tilewright::analyze {

/// The work of one block.
struct BlockWork {
  Demand main_loop;  ///< In the loops that multiply.
  Demand outside;    ///< Before and after them.
  // Of the warp that has the most.
  double main_instructions = 0;
  double outside_instructions = 0;
  double conversions = 0;
  double global_loads = 0;
  double basic_blocks = 0;  ///< Those of the main loop in which lanes access memory.
  double barriers = 0;
  double cluster_barriers = 0;
  double prefetched_lines = 0;  ///< That TMA has L2 fetch.
  double prefetched_zero_lines = 0;
  double main_stalls = 0;  ///< Waits for global memory, asked for just before.
  double outside_stalls = 0;
  /// Waits for what lanes asked for earlier, each divided by the number then under way.
  double prefetches = 0;
  double tma_steps = 0;  ///< Waits for a stage of a TMA pipeline.
  int tma_stages = 0;
  bool holds_stage = false;  ///< A wgmma stays in flight, so a stage is released a step late.
  bool multicasts = false;
  bool hands_over = false;  ///< It leaves data for other blocks in global memory.

  bool is_lockstep = false;   ///< Barriers in its main loop keep its warps together.
  bool is_ping_pong = false;  ///< Some warps multiply while others store.
  int loaded_words = 0;       ///< The most that one basic block loads for direct use.
};

struct SampledWork {
  /// The first, as the edges come last, and so do a persistent grid's shorter shares; of stream-K, the last.
  BlockWork busiest_block;
  /// The last of a grid that has a block for each tile. Its guarded or shifted tile can take longer.
  std::optional<BlockWork> edge_block;
  Demand total;              ///< Of the launch.
  double code_size = 0;      ///< In operations, once unrolled.
  bool is_stream_k = false;  ///< Blocks leave partial sums for others to finish.
};

/// Adds the launch's requests to `accesses`, `times` times over. `tiles` is as in KernelFigures.
SampledWork sample_kernel(const ir::Program& program, const CardSpec& card, const ir::Call& call,
                          const ir::Launch& launch, const simulate::Code& code, bool quick, double times,
                          std::int64_t tiles, const GroupContents& groups, std::vector<Access>& accesses);

}  // namespace tilewright::analyze
