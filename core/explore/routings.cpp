#include "explore/routings.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <numeric>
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
  constexpr std::string_view kBetween = " \t\r,;[]()\"";
  std::vector<CountsLine> lines;
  for (int number = 0; std::string_view line : language::lines_of(text)) {
    CountsLine found{++number, {}};
    for (line = line.substr(0, line.find('#')); !line.empty();) {
      const std::string_view cell = line.substr(0, line.find_first_of(kBetween));
      line.remove_prefix(std::min(cell.size() + 1, line.size()));
      const bool is_frame =
          cell == "tensor" || cell == "array" || cell.starts_with("device=") || cell.starts_with("dtype=");
      if (!cell.empty() && !is_frame) found.cells.push_back(cell);
    }
    if (!found.cells.empty()) lines.push_back(std::move(found));
  }
  return lines;
}

bool numbers_its_rows(const std::vector<CountsLine>& lines) {
  const auto goes_on = [&](const CountsLine& line) {
    return line.cells.size() == 2 && line.cells[0] == std::to_string(&line - lines.data());
  };
  return lines.size() > 1 && std::ranges::all_of(lines, goes_on);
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
    const std::string decoded = language::decode_text(text);
    std::vector<CountsLine> lines = lines_of_counts(decoded);
    const bool has_header = lines.size() > 1 && std::ranges::all_of(lines[0].cells, is_word);
    if (has_header) lines.erase(lines.begin());
    const bool is_table = (has_header && lines.size() > 1) || numbers_its_rows(lines);
    GroupRouting routing;
    for (const CountsLine& line : lines) {
      for (const std::string_view cell : std::span(line.cells).last(is_table ? 1 : line.cells.size())) {
        const Result<std::int64_t> count = whole_number(cell);
        if (!count)
          throw Refusal({line.number},
                        fmt::format("a count is {}, {}", quoted_cell(cell), count.error().message()));
        if (std::ssize(routing.counts) == kMostGroups)
          throw Refusal({line.number},
                        fmt::format("there may be {} groups at most", with_commas(kMostGroups)));
        routing.counts.push_back(*count);
      }
    }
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
