#include "explore/store_listing.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "explore/shapes.h"

namespace tilewright::explore {
namespace {

struct ListedColumn {
  std::string_view name;
  std::string_view in_csv = name;  ///< An SQL expression, or empty if only JSON has the column.
  std::string_view in_json = in_csv;
  bool is_json_text = false;  ///< `in_json` needs no quotes.
};

constexpr auto kListedColumns = std::to_array<ListedColumn>({
    {"source"},
    {"b"},
    {"m"},
    {"n"},
    {"k"},
    {"dtype"},
    {"layout"},
    {"knobs", "(SELECT group_concat(key || '=' || value, ',') FROM json_each(knobs))", "json(knobs)", true},
    {"ok", "ok", "CASE WHEN ok THEN 'true' ELSE 'false' END", true},
    {"failure"},
    {"relative_error"},
    {"us"},
    {"us_p20"},
    {"us_p80"},
    {"samples", "samples", "json(samples)", true},
    {"device"},
    {"clock_mhz"},
    {"throttle"},
    {"libraries"},
    {"method"},
    {"registers"},
    {"spill_bytes"},
    {"shared_bytes"},
    {"kernel"},
    {"search_seconds"},
    {"tilewright_version"},
    {"date"},
    {"schedule", "", "text"},
    {"cublas_us"},
    {"cublas_samples", "cublas_samples", "json(cublas_samples)", true},
    {"cublas_algorithm"},
    {"tflops",
     "CASE WHEN us > 0 THEN 2e-6 * products * iif(routing <> '', 1, b) * m * n * k / us ELSE 0.0 END"},
    {"speedup", "CASE WHEN us > 0 AND cublas_us > 0 THEN cublas_us / us END"},
    {"cublas_kind"},
    {"cublas_plain_us", "json_extract(cublas_labelled_us, '$.plain')"},
    {"cublas_omits"},
    {"routing"},
    {"products"},
});

std::string_view text_in(sqlite3_stmt* row, int index) {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(row, index));
  return {text, static_cast<std::size_t>(sqlite3_column_bytes(row, index))};
}

/// The shortest digits that read back as `value`, and never as an integer.
void append_real(std::string& text, double value) {
  std::array<char, 32> digits{};
  const std::string_view number(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  text += number;
  if (number.find_first_of(".e") == std::string_view::npos) text += ".0";
}

}  // namespace

ListingWriter::ListingWriter(Listing format)
    : json_(format == Listing::Json), above_(kListedColumns.size(), {"", spell("")}) {
  if (json_) return;
  for (const ListedColumn& column : kListedColumns) {
    if (!column.in_csv.empty()) text_.append(column.name) += ',';
  }
  text_.back() = '\n';
}

std::string ListingWriter::columns() const {
  std::string list;
  for (const ListedColumn& column : kListedColumns) {
    const std::string_view expression = json_ ? column.in_json : column.in_csv;
    if (!expression.empty()) list += fmt::format("{}{}", list.empty() ? "" : ", ", expression);
  }
  return list;
}

std::string ListingWriter::spell(std::string_view text) const {
  using nlohmann::json;
  return json_ ? json(text).dump(-1, ' ', false, json::error_handler_t::replace) : csv_text(text);
}

void ListingWriter::add_row(sqlite3_stmt* row, int first) {
  if (json_) text_ += std::exchange(has_rows_, true) ? ",\n    {" : "\n    {";
  int index = first;
  for (const ListedColumn& column : kListedColumns) {
    if (!json_ && column.in_csv.empty()) continue;
    if (json_) text_.append("\"").append(column.name) += "\": ";
    const int type = sqlite3_column_type(row, index);
    if (type == SQLITE_FLOAT && std::isfinite(sqlite3_column_double(row, index))) {
      append_real(text_, sqlite3_column_double(row, index));
    } else if (type == SQLITE_FLOAT || type == SQLITE_NULL) {
      text_ += json_ ? "null" : "";
    } else if (type == SQLITE_INTEGER || (json_ && column.is_json_text)) {
      text_ += text_in(row, index);
    } else {
      Spelling& cell = above_[index - first];
      if (const std::string_view text = text_in(row, index); text != cell.stored)
        cell = {std::string(text), spell(text)};
      text_ += cell.written;
    }
    text_ += ',';
    ++index;
  }
  text_.back() = json_ ? '}' : '\n';
}

std::string ListingWriter::take() { return std::exchange(text_, {}); }

}  // namespace tilewright::explore
