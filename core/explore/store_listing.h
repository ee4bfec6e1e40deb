#pragma once

// The store's rows as CSV or JSON text, straight from SQLite's columns: a store may hold millions.

#include <string>
#include <string_view>
#include <vector>

#include "explore/store.h"

struct sqlite3_stmt;

namespace tilewright::explore {

class ListingWriter {
 public:
  explicit ListingWriter(Listing format);

  /// What to SELECT.
  [[nodiscard]] std::string columns() const;
  /// Adds the statement's current row, in which columns() start at `first`.
  void add_row(sqlite3_stmt* row, int first);
  /// The text since the last call.
  std::string take();

 private:
  /// A cell as it is stored, and as it is written.
  struct Spelling {
    std::string stored;
    std::string written;
  };

  [[nodiscard]] std::string spell(std::string_view text) const;

  bool json_;
  bool has_rows_ = false;
  std::string text_;
  std::vector<Spelling> above_;  ///< Of each column's last text, which most rows repeat.
};

}  // namespace tilewright::explore
