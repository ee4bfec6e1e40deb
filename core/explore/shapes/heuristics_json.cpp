// The problem list of CUTLASS's heuristics: objects with m, n, k, batch_count, layout and dtype_*.

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "explore/shapes/formats.h"
#include "explore/shapes/model.h"

namespace tilewright::explore {
namespace {

using nlohmann::json;

class Entry {
 public:
  Entry(const json& object, std::size_t index) : object_(object), index_(index) {
    if (!object.is_object()) refuse("it is not an object with m, n and k");
  }

  [[nodiscard]] ForeignProduct product() const {
    const std::string layout = lowercase(text("layout"));
    if (layout.size() != 3 || layout.find_first_not_of("nt") != std::string::npos) {
      refuse(fmt::format(
          "layout is {}; it must be three of 't' (row-major) and 'n' (column-major), for A, B and D",
          quoted_cell(layout)));
    }
    return {
        .sizes = {{has("batch_count") ? number("batch_count") : 1, number("m"), number("n"), number("k")}},
        .a_row_major = layout[0] == 't',
        .b_row_major = layout[1] == 't',
        .d_row_major = layout[2] == 't',
        .a_type = text("dtype_a"),
        .b_type = text("dtype_b"),
        .d_type = text(has("dtype_d") ? "dtype_d" : "dtype_a")};
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw Refusal({}, fmt::format("entry {} of the list: {}", index_ + 1, reason));
  }

  [[nodiscard]] const json* find(std::string_view key) const {
    for (auto item = object_.begin(); item != object_.end(); ++item) {
      if (lowercase(item.key()) == key && !item->is_null()) return &*item;
    }
    return nullptr;
  }

  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }

  [[nodiscard]] std::string text(std::string_view key) const {
    const json* value = find(key);
    if (value == nullptr || value->is_structured()) refuse(fmt::format("it has no value for '{}'", key));
    return value->is_string() ? std::string(trimmed(value->get<std::string>())) : value->dump();
  }

  [[nodiscard]] std::int64_t number(std::string_view key) const {
    const Result<std::int64_t> value = whole_number(text(key));
    if (!value) refuse(fmt::format("{} is {}, {}", key, quoted_cell(text(key)), value.error().message()));
    return *value;
  }

  const json& object_;
  std::size_t index_;
};

json parse(Lines& lines) {
  std::string text(lines.number() - 1, '\n');
  do {
    text += lines.text() + '\n';
    if (text.size() > Lines::kLongest) lines.refuse("a JSON list may be 16 MiB at most; split it");
  } while (lines.advance());
  try {
    return json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const json::parse_error& error) {
    const std::string_view before = std::string_view(text).substr(0, std::min(error.byte, text.size()) - 1);
    const std::string_view what = error.what();
    throw Refusal(
        {static_cast<int>(std::ranges::count(before, '\n')) + 1, 1, 0},
        "this is not valid JSON" + printable(what.substr(std::min(what.find(": "), what.size()), 200)));
  } catch (const json::exception&) {
    throw Refusal({}, "this JSON holds a number that is out of range");
  }
}

}  // namespace

bool starts_json(std::string_view line) {
  line = trimmed(line);
  if (!line.starts_with('[')) {
    return line.starts_with('{') && (line == "{" || trimmed(line.substr(1)).starts_with('"'));
  }
  line = trimmed(line.substr(1));
  return line.empty() || line.starts_with('{') || line.starts_with(']');
}

ShapeList read_json(Lines& lines, const ListSettings& settings) {
  const json list = parse(lines);
  if (is_model_config(list)) return read_model_config(list, settings);
  Collector collector;
  if (!list.is_array()) collector.add(Entry(list, 0).product(), 0);
  for (std::size_t i = 0; list.is_array() && i < list.size(); ++i)
    collector.add(Entry(list[i], i).product(), 0);
  return collector.finish("CUTLASS heuristics list");
}

}  // namespace tilewright::explore
