#pragma once

#include <string>
#include <string_view>

#include "explore/shapes.h"
#include "ir/routing.h"
#include "support/result.h"

// The routings that users ask for. docs/grouped.md describes the forms.

namespace tilewright::explore {

/// The rows of each group: one list, perhaps as JSON or PyTorch prints it; a count on each line; or a table
/// of the groups' numbers and rows. Anything else is refused.
Result<GroupRouting> parse_counts(std::string_view text);

/// The inverse of routing_text.
Result<GroupRouting> parse_routing(std::string_view words);

/// The same, or the path of a file of counts.
Result<GroupRouting> find_routing(const std::string& words);

/// `shape` with that routing in its problem, if it has one. Counts also give the b and the m that it leaves
/// open.
Shape routed(Shape shape, const GroupRouting& routing);

}  // namespace tilewright::explore
