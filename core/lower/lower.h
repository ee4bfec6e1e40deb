#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/origin.h"
#include "ir/program.h"
#include "schedule/schedule.h"
#include "support/result.h"
#include "target/target.h"

namespace tilewright {

struct Lowered {
  ir::Program program;
  ir::Listing nest;  ///< The tile level, with its pipelines and roles: what `lower` prints.
  Diagnostics warnings;
};

/// How much a traced program records, at the sample sizes.
struct TraceOptions {
  int sm_count = 1;         ///< Of the card that will run it.
  int most_blocks = 16384;  ///< Whose tiles are stamped. Of more, evenly spaced ones are.
  int detailed_blocks = 8;  ///< Whose waits and copies are stamped too.
  int most_stamps = 8192;   ///< For each role of such a block.
};

/// Turns a schedule into kernels and a host plan, or refuses it. The sample sizes must suit the plan too.
Result<Lowered> lower(const Schedule& schedule, const Target& target,
                      const std::optional<TraceOptions>& tracing = {});

/// The loop nest as the steps left it, with its caches and accumulators. It needs no schedule that can
/// launch.
ir::Listing print_nest(const Schedule& schedule);

struct PassListing {
  std::string name;  ///< "map to threads"
  ir::Listing listing;
};

/// The multiplying kernel after each lowering pass, up to the first that refuses it.
std::vector<PassListing> trace_passes(const Schedule& schedule, const Target& target);

}  // namespace tilewright
