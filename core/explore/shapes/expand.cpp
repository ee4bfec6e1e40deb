// From --size and a list's variables to problems with every size known.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <random>
#include <set>

#include "explore/shapes.h"
#include "explore/shapes/cells.h"
#include "schedule/groups.h"

namespace tilewright::explore {
namespace {

constexpr std::int64_t kMostProblems = 100000;

/// `low..high:step`, or a lone value. With no step it is walked in powers of two, and drawn from anywhere.
struct Stretch {
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::int64_t step = 0;

  [[nodiscard]] std::int64_t spacing() const { return std::max<std::int64_t>(step, 1); }
  [[nodiscard]] std::int64_t length() const { return ((high - low) / spacing()) + 1; }
};

/// Names that take the same values together.
struct Assignment {
  std::vector<std::string> names;
  std::vector<Stretch> stretches;

  [[nodiscard]] bool varies() const { return stretches.size() > 1 || stretches[0].length() > 1; }
};

/// A value for each assignment.
using SizePoint = std::vector<std::int64_t>;

[[noreturn]] void refuse(const std::string& message) { throw Refusal({}, "--size: " + message); }

void check_count(std::int64_t problems) {
  if (problems > kMostProblems) {
    refuse(fmt::format("that gives over {} problems; take longer steps, or --samples",
                       with_commas(kMostProblems)));
  }
}

Stretch parse_stretch(std::string_view name, std::string_view text) {
  const auto number = [&](std::string_view part) {
    const Result<std::int64_t> value = whole_number(trimmed(part));
    if (!value) refuse(fmt::format("{} is {}, {}", name, quoted_cell(part), value.error().message()));
    return *value;
  };
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) return {number(text), number(text), 1};
  const std::size_t colon = text.find(':', dots);
  const bool stepped = colon != std::string_view::npos;
  const Stretch stretch{number(text.substr(0, dots)), number(text.substr(0, colon).substr(dots + 2)),
                        stepped ? number(text.substr(colon + 1)) : 0};
  if (stretch.low > stretch.high || (stepped && stretch.step == 0)) {
    refuse(
        fmt::format("the range {} of {} must rise, as in 1..4096 or 128..1024:128", quoted_cell(text), name));
  }
  return stretch;
}

std::vector<Assignment> parse_assignments(std::string_view text) {
  std::vector<Assignment> assignments;
  std::set<std::string_view> seen;
  for (const std::string_view item : split_at(text, ',')) {
    if (item.empty()) continue;
    const std::vector<std::string_view> parts = split_at(item, '=');
    if (parts.size() > 1) assignments.emplace_back();
    if (assignments.empty())
      refuse(fmt::format("{} names no size; write it like m=100,n=64", quoted_cell(item)));
    for (const std::string_view name : std::span(parts).first(parts.size() - 1)) {
      if (!is_word(name)) refuse(fmt::format("{} is not a name", quoted_cell(name)));
      if (!seen.insert(name).second) refuse(fmt::format("{} is given twice", name));
      assignments.back().names.emplace_back(name);
    }
    assignments.back().stretches.push_back(parse_stretch(assignments.back().names[0], parts.back()));
  }
  return assignments;
}

std::vector<std::int64_t> walk(const Assignment& assignment) {
  std::vector<std::int64_t> values;
  for (const auto& [low, high, step] : assignment.stretches) {
    std::int64_t value = step > 0 ? low : static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(low));
    if (value > high) {
      refuse(fmt::format("no power of two lies in {0}..{1}; give a step, as in {0}..{1}:1", low, high));
    }
    for (; value <= high; value += step > 0 ? step : value) {
      values.push_back(value);
      check_count(std::ssize(values));
    }
  }
  return values;
}

std::vector<SizePoint> all_points(const std::vector<Assignment>& assignments) {
  std::vector<SizePoint> points(1);
  for (const Assignment& assignment : assignments) {
    const std::vector<std::int64_t> values = walk(assignment);
    check_count(std::ssize(points) * std::ssize(values));
    std::vector<SizePoint> longer;
    for (const SizePoint& point : points) {
      for (const std::int64_t value : values) longer.emplace_back(point).push_back(value);
    }
    points = std::move(longer);
  }
  return points;
}

std::vector<SizePoint> drawn_points(const std::vector<Assignment>& assignments, const SizeOptions& options) {
  constexpr int kTriesPerSample = 50;
  if (std::ranges::none_of(assignments, &Assignment::varies)) {
    refuse("--samples needs a range to draw from, such as m=1..4096");
  }
  check_count(options.samples);
  // The engine's output is the same everywhere; that of the standard distributions is not.
  std::mt19937_64 random(options.seed);
  std::set<SizePoint> points;
  for (int i = 0; i < options.samples * kTriesPerSample && std::ssize(points) < options.samples; ++i) {
    SizePoint point;
    for (const Assignment& assignment : assignments) {
      const Stretch& stretch = assignment.stretches[random() % assignment.stretches.size()];
      point.push_back(stretch.low +
                      (static_cast<std::int64_t>(random() % stretch.length()) * stretch.spacing()));
    }
    points.insert(point);
  }
  return {points.begin(), points.end()};
}

std::optional<std::size_t> find_assignment(const std::vector<Assignment>& assignments,
                                           std::string_view name) {
  for (std::size_t i = 0; i < assignments.size(); ++i) {
    if (std::ranges::count(assignments[i].names, name) > 0) return i;
  }
  return std::nullopt;
}

void check_names(const std::vector<Assignment>& assignments, const ShapeList& list) {
  std::vector<std::string> open = list.variables();
  for (const std::string& variable : open) {
    if (find_assignment(assignments, variable)) continue;
    throw Refusal(
        {}, fmt::format("the list has the variable '{0}'; give it with --size {0}=16, or a range", variable));
  }
  for (const Axis axis : kAxes) {
    const auto is_open = [&](const ShapeRow& row) { return row.sizes[axis].empty(); };
    if (std::ranges::any_of(list.rows, is_open)) open.emplace_back(name_of(axis));
  }
  std::string names;
  for (const std::string& name : open) names += (names.empty() ? "" : ", ") + name;
  for (const Assignment& assignment : assignments) {
    for (const std::string& name : assignment.names) {
      if (std::ranges::count(open, name) > 0) continue;
      refuse(fmt::format("there is no '{}' to set; {}", name,
                         open.empty() ? "the list gives every size" : "the sizes to set are " + names));
    }
  }
}

void expand_row(const ShapeRow& row, const std::vector<Assignment>& assignments,
                const std::vector<SizePoint>& points, const Overrides& base, std::vector<Shape>& shapes) {
  Shape shape{row.name, row.count, base, row.problem};
  if (row.type) shape.overrides.type = row.type;
  if (!row.layout.empty()) shape.overrides.layout = row.layout;
  // Points that differ only in what this row does not use give it the same sizes.
  std::set<std::array<std::optional<std::int64_t>, 4>> seen;
  for (const SizePoint& point : points) {
    for (const Axis axis : kAxes) {
      const std::string& size = row.sizes[axis];
      const SizeTerm term = SizeTerm::parse(size).value_or(SizeTerm{1, std::string(name_of(axis))});
      if (const auto index = find_assignment(assignments, term.variable)) {
        if (term.factor > 0 && point[*index] > kLargestSize / term.factor)
          refuse(fmt::format("{} would be over the limit of {}", size, with_commas(kLargestSize)));
        shape.overrides.sizes[axis] = term.factor * point[*index];
      } else if (!size.empty()) {
        shape.overrides.sizes[axis] = term.factor;
      }
    }
    if (seen.insert(shape.overrides.sizes.values).second) shapes.push_back(shape);
    check_count(std::ssize(shapes));
  }
}

}  // namespace

Result<std::string> Shape::schedule_from(const std::string& text, bool keep_lines) const {
  if (!problem) return routing ? write_routing(text, *routing) : text;
  return write_problem(text, problem->text, {overrides.sizes[Axis::B].value_or(1) != 1, keep_lines});
}

Result<std::vector<Shape>> expand_shapes(const ShapeList* list, const SizeOptions& options,
                                         const Overrides& base) {
  return capture_failure([&] {
    const ShapeList schedule_alone{.rows = std::vector<ShapeRow>(1)};
    const ShapeList& rows = list != nullptr ? *list : schedule_alone;
    const std::vector<Assignment> assignments = parse_assignments(lowercase(options.sizes));
    check_names(assignments, rows);
    const std::vector<SizePoint> points =
        options.samples > 0 ? drawn_points(assignments, options) : all_points(assignments);
    std::vector<Shape> shapes;
    for (const ShapeRow& row : rows.rows) expand_row(row, assignments, points, base, shapes);
    return shapes;
  });
}

}  // namespace tilewright::explore
