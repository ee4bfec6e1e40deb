#pragma once

#include <string>
#include <string_view>

#include "ir/workload.h"
#include "schedule/nest.h"

// What `group m by ends` does to a workload and to its loop nest.

namespace tilewright {

class Scope;

/// Whether a schedule or a problem has that statement.
bool has_groups(std::string_view text);

/// `text` with that routing in the statement, if it has one. No line moves.
std::string write_routing(std::string_view text, const GroupRouting& routing);

/// At the sample: b, or the groups that have rows.
std::int64_t busy_batches(const Workload& workload);

/// At the sample: m, or the mean rows of those groups, rounded up.
std::int64_t rows_of_batch(const Workload& workload);

/// Reads the statement, if there is one, into a workload that has its tensors.
void read_groups(const Scope& scope, Workload& workload);

/// Once the sizes and the formula are known too. It gives a dynamic b its limit.
void check_groups(const Scope& scope, Workload& workload);

/// Until the steps have run, the loop m has an extent that is merely unknown. This finds the piece of it that
/// counts row tiles, and puts all extents in terms of their number.
void count_rows_in_tiles(Nest& nest);

}  // namespace tilewright
