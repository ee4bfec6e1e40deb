#include "jobs/curves.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "explore/problem_names.h"
#include "explore/routings.h"
#include "schedule/groups.h"
#include "support/file.h"

namespace tilewright::jobs {
namespace {

constexpr std::int64_t kFewRows = 64;

template <typename Projection>
bool varies(const std::vector<ResultRow>& rows, const Projection& of) {
  return std::ranges::any_of(rows,
                             [&](const auto& row) { return of(row.measurement) != of(rows[0].measurement); });
}

std::string knob_value(const Measurement& measurement, const std::string& knob) {
  const auto found = measurement.knobs.find(knob);
  return found == measurement.knobs.end() ? "" : found->second;
}

/// Nothing without groups, or with counts.
std::optional<GroupRouting> dealt_at_random(const Measurement& measurement) {
  if (measurement.routing.empty()) return std::nullopt;
  const Result<GroupRouting> routing = explore::parse_routing(measurement.routing);
  return routing && routing->counts.empty() ? std::optional(*routing) : std::nullopt;
}

/// Whether each curve is one point of a sweep over skew.
bool differ_only_in_routing(const std::vector<std::vector<ResultRow>>& curves) {
  return std::ranges::all_of(curves, [&](const std::vector<ResultRow>& curve) {
    return curve.size() == 1 && dealt_at_random(curve[0].measurement) &&
           curve[0].source == curves[0][0].source &&
           write_routing(curve[0].text, {}) == write_routing(curves[0][0].text, {});
  });
}

std::string typed_shape(const Measurement& measurement) {
  std::string text = sizes_text(measurement.sizes);
  for (const std::string& word : {measurement.dtype, measurement.layout})
    text += word.empty() ? "" : " " + word;
  return text;
}

}  // namespace

std::string SweepAxis::label() const {
  std::string names;
  for (const Axis axis : kAxes) {
    if (sizes[axis]) names += fmt::format("{}{}", names.empty() ? "" : " = ", name_of(axis));
  }
  if (!names.empty()) return names;
  if (skew) return "skew";
  return knob.empty() ? "shape" : knob;
}

std::string SweepAxis::value_of(const ResultRow& row) const {
  for (const Axis axis : kAxes) {
    if (sizes[axis]) return std::to_string(row.measurement.sizes[axis]);
  }
  if (skew) return fmt::format("{}", dealt_at_random(row.measurement).value_or(GroupRouting()).skew);
  if (!knob.empty()) return knob_value(row.measurement, knob);
  if (!row.name.empty()) return row.name;
  return (row.problem.empty() ? "" : stem_of(row.problem) + " ") + typed_shape(row.measurement);
}

std::string SweepAxis::setting_of(const ResultRow& row) const {
  if (is_shape()) return {};
  const Measurement& measurement = row.measurement;
  std::string setting;
  for (const Axis axis : kAxes) {
    if (!sizes[axis] && (axis != Axis::B || measurement.sizes[axis] != 1))
      setting += fmt::format("{} = {}, ", name_of(axis), measurement.sizes[axis]);
  }
  const bool names_routing =
      !skew && !measurement.routing.empty() && measurement.routing != routing_text(GroupRouting());
  return setting + measurement.dtype + " " + measurement.layout +
         (names_routing ? ", " + (dealt_at_random(measurement) ? measurement.routing : "given counts") : "");
}

std::vector<std::vector<ResultRow>> curves_in(const std::vector<ResultRow>& rows) {
  std::vector<std::vector<ResultRow>> curves;
  std::set<std::string> shapes;
  for (const ResultRow& row : rows) {
    shapes.insert(row.name + row.problem + typed_shape(row.measurement));
    const auto same = std::ranges::find_if(curves, [&](const std::vector<ResultRow>& known) {
      return known[0].source == row.source && known[0].text == row.text;
    });
    (same == curves.end() ? curves.emplace_back() : *same).push_back(row);
  }
  if (curves.size() > 1 && (shapes.size() == rows.size() || differ_only_in_routing(curves))) return {rows};
  return curves;
}

SweepAxis axis_of(const std::vector<ResultRow>& rows) {
  if (!rows[0].name.empty() || varies(rows, [](const Measurement& m) { return m.dtype + m.layout; }))
    return {};
  SweepAxis x_axis;
  std::optional<Axis> first;
  for (const Axis axis : kAxes) {
    if (!varies(rows, [&](const Measurement& m) { return m.sizes[axis]; })) continue;
    x_axis.sizes[axis] = true;
    first = first.value_or(axis);
    const auto in_step = [&](const auto& row) {
      return row.measurement.sizes[axis] == row.measurement.sizes[*first];
    };
    if (!std::ranges::all_of(rows, in_step)) return {};
  }
  if (first) return x_axis;
  if (varies(rows, [](const Measurement& m) { return m.routing; })) return {.skew = true};
  for (const auto& knob : rows[0].measurement.knobs) {
    if (!varies(rows, [&](const Measurement& m) { return knob_value(m, knob.first); })) continue;
    if (!x_axis.knob.empty()) return {};
    x_axis.knob = knob.first;
  }
  return x_axis;
}

std::string curve_name(const std::vector<ResultRow>& rows) {
  const bool one_source =
      std::ranges::all_of(rows, [&](const auto& row) { return row.source == rows[0].source; });
  return one_source && !rows[0].source.empty() ? stem_of(rows[0].source) : "Tilewright";
}

std::string sizes_text(const Sizes& sizes) {
  const auto& [b, m, n, k] = sizes.values;
  return fmt::format("{}{}×{}×{}", b == 1 ? "" : fmt::format("{}×", b), m, n, k);
}

double least_bytes(const ResultRow& row) {
  const Draft draft = read_draft(row.text, explore::overrides_of(row.measurement), 0);
  if (!draft.declared) return 0;
  const Workload& workload = draft.schedule.workload;
  double total = 0;
  for (int index = 0; const Tensor& tensor : workload.tensors) {
    double bytes = bits_of(tensor.type) / 8.0;
    for (const Axis axis : tensor.axes)
      bytes *= static_cast<double>(
          tensor.extent(axis, axis == Axis::B ? busy_batches(workload) : row.measurement.sizes[axis]));
    for (const auto& [result, formula] : workload.results())
      total += result == index && formula.reads(result) ? bytes : 0;
    total += bytes;
    ++index;
  }
  return total;
}

bool has_few_rows(const ResultRow& row) {
  const auto [b, m, n, k] = row.measurement.sizes.values;
  return std::min(row.measurement.routing.empty() ? m : m / std::max<std::int64_t>(b, 1), n) <= kFewRows;
}

}  // namespace tilewright::jobs
