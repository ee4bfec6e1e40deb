#include "explore/routings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <map>
#include <numeric>
#include <span>
#include <vector>

#include "explore/shapes/cells.h"
#include "language/text.h"
#include "schedule/groups.h"
#include "support/file.h"

namespace tilewright::explore {
namespace {

struct CountsLine {
  int number = 0;
  std::vector<std::string_view> cells;
};

std::vector<CountsLine> lines_of_counts(std::string_view text) {
  constexpr std::string_view kBetween = " \t\r,;[]()";
  std::vector<CountsLine> lines;
  for (int number = 0; std::string_view line : language::lines_of(text)) {
    CountsLine found{++number, {}};
    // pandas leaves the first column unnamed.
    if (lines.empty() && line.starts_with(',')) found.cells.emplace_back("group");
    // A spreadsheet's #REF! is no comment.
    for (line = line.substr(0, line.find("# ")); !line.empty();) {
      std::string_view cell = line.substr(0, line.find_first_of(kBetween));
      line.remove_prefix(std::min(cell.size() + 1, line.size()));
      if (cell.size() > 2 && cell.starts_with('"') && cell.ends_with('"'))
        cell = cell.substr(1, cell.size() - 2);
      const bool is_frame =
          cell == "tensor" || cell == "array" || cell.starts_with("device=") || cell.starts_with("dtype=");
      if (!cell.empty() && !is_frame) found.cells.push_back(cell);
    }
    if (!found.cells.empty()) lines.push_back(std::move(found));
  }
  return lines;
}

[[noreturn]] void refuse_counts(const CountsLine& line, const std::string& what) {
  throw Refusal({line.number}, what +
                                   "; give one list such as 5, 0, 3, a count on each line, or two columns "
                                   "with each group's number and its rows");
}

std::int64_t number_in(const CountsLine& line, std::string_view cell, const char* name) {
  const Result<std::int64_t> number = whole_number(cell);
  if (!number)
    refuse_counts(line, fmt::format("{} is {}, {}", name, quoted_cell(cell), number.error().message()));
  return *number;
}

void check_group(const CountsLine& line, std::int64_t group) {
  if (group >= kMostGroups)
    throw Refusal({line.number}, fmt::format("there may be {} groups at most", with_commas(kMostGroups)));
}

std::vector<std::int64_t> counts_in_list(std::span<const CountsLine> lines) {
  std::vector<std::int64_t> counts;
  for (const CountsLine& line : lines) {
    for (const std::string_view cell : line.cells) {
      check_group(line, std::ssize(counts));
      counts.push_back(number_in(line, cell, "a count"));
    }
  }
  return counts;
}

/// Only a header tells a table in any order from a list that is written two to a line.
std::vector<std::int64_t> counts_in_table(std::span<const CountsLine> lines, bool has_header) {
  std::map<std::int64_t, std::int64_t> of_group;
  for (const CountsLine& line : lines) {
    if (line.cells.size() != 2 || lines.size() < 2)
      refuse_counts(line, "this is neither a list nor a table of two columns");
    const std::int64_t group = number_in(line, line.cells[0], "a group's number");
    if (!has_header && group != std::ssize(of_group))
      refuse_counts(line, "without a header, the groups must be numbered 0, 1, 2 and so on");
    check_group(line, group);
    if (!of_group.emplace(group, number_in(line, line.cells[1], "a count")).second)
      refuse_counts(line, fmt::format("group {} comes twice", group));
  }
  std::vector<std::int64_t> counts(of_group.rbegin()->first + 1);
  for (const auto& [group, count] : of_group) counts[group] = count;
  return counts;
}

std::vector<std::int64_t> counts_in(std::string_view text) {
  const std::vector<CountsLine> all = lines_of_counts(text);
  if (all.empty()) return {};
  const auto brackets = std::ranges::count(text, '[');
  if (brackets > 1) refuse_counts(all.front(), "there are several lists");
  if (brackets == 1 || all.size() == 1) return counts_in_list(all);
  const bool has_header = is_word(all.front().cells.front());
  const auto lines = std::span(all).subspan(has_header ? 1 : 0);
  if (std::ranges::all_of(all, [](const CountsLine& line) { return line.cells.size() == 1; }))
    return counts_in_list(lines);
  const std::string first_name = lowercase(all.front().cells.front());
  const auto names_first = [&](const char* word) { return first_name.find(word) != std::string::npos; };
  if (std::ranges::any_of(std::array{"count", "row", "token"}, names_first))
    refuse_counts(all.front(), fmt::format("the first column is {}", quoted_cell(all.front().cells.front())));
  return counts_in_table(lines, has_header);
}

void read_setting(std::string_view setting, GroupRouting& routing) {
  const std::vector<std::string_view> sides = split_at(setting, '=');
  const std::string_view value = sides.back();
  if (sides.size() == 2 && sides[0] == "skew") {
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), routing.skew);
    if (error == std::errc() && end == value.data() + value.size() && routing.skew >= 0 &&
        routing.skew <= kLargestSkew)
      return;
    throw Refusal({}, fmt::format("the skew is {}; it must be a number from 0 to {}", quoted_cell(value),
                                  kLargestSkew));
  }
  if (sides.size() == 2 && sides[0] == "seed") {
    const Result<std::int64_t> seed = whole_number(value);
    if (!seed)
      throw Refusal({},
                    fmt::format("the routing's seed is {}, {}", quoted_cell(value), seed.error().message()));
    routing.seed = *seed;
  } else if (setting != "random") {
    throw Refusal(
        {}, fmt::format("there is no routing {}, and no file of that name; write random, skew=1.2, seed=3, "
                        "counts=5,0,3, or the path of a file of counts",
                        quoted_cell(setting)));
  }
}

}  // namespace

Result<GroupRouting> parse_counts(std::string_view text) {
  return capture_failure([&] {
    GroupRouting routing{.counts = counts_in(language::decode_text(text))};
    const std::int64_t rows = std::reduce(routing.counts.begin(), routing.counts.end());
    if (rows == 0)
      throw Refusal({}, "there are no counts above 0; give the rows of each group, as in 5, 0, 3");
    if (rows > kDefaultMaxSize)
      throw Refusal({}, fmt::format("the counts add up to over {} rows; scale them down",
                                    with_commas(kDefaultMaxSize)));
    return routing;
  });
}

Result<GroupRouting> parse_routing(std::string_view words) {
  constexpr std::string_view kCounts = "counts=";
  if (words.starts_with(kCounts)) return parse_counts(words.substr(kCounts.size()));
  return capture_failure([&] {
    GroupRouting routing;
    for (const std::string_view setting : split_at(words, ',')) read_setting(setting, routing);
    return routing;
  });
}

Result<GroupRouting> find_routing(const std::string& words) {
  std::error_code absent;
  if (words == "random" || !std::filesystem::exists(words, absent)) return parse_routing(words);
  return read_file(words, language::kLongestFile).and_then(parse_counts);
}

Shape routed(Shape shape, const GroupRouting& routing) {
  if (shape.problem) {
    if (!has_groups(shape.problem->text)) return shape;
    shape.problem = std::make_shared<const ProblemFile>(
        ProblemFile{shape.problem->name, write_routing(shape.problem->text, routing)});
  } else {
    shape.routing = routing;
  }
  if (routing.counts.empty()) return shape;
  auto& sizes = shape.overrides.sizes;
  if (!sizes[Axis::B]) sizes[Axis::B] = std::ssize(routing.counts);
  if (!sizes[Axis::M]) sizes[Axis::M] = std::reduce(routing.counts.begin(), routing.counts.end());
  return shape;
}

}  // namespace tilewright::explore
