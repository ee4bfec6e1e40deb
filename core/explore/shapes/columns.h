#pragma once

// What the headers of a table mean, under the names that people and other tools give them.

#include <optional>
#include <string>
#include <string_view>

#include "explore/shapes/cells.h"

namespace tilewright::explore {

/// Our name for each of these lower-case headers; an empty one for a column that is not used.
Cells column_names(const Cells& headers);

/// 'n' or 't' for a cell of a column such as transA: "T", "false", "CUBLAS_OP_N", "1".
std::optional<char> transposition_named(std::string_view text);

/// Whether a cell such as "row", "col" or "ColumnMajor" stands for column-major.
std::optional<bool> is_column_major(std::string_view text);

}  // namespace tilewright::explore
