#include "ui/model/curve.h"

#include <QFileInfo>
#include <QStringList>
#include <algorithm>
#include <set>

#include "jobs/model_report.h"
#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

using Rows = std::vector<jobs::ResultRow>;

template <typename Projection>
bool varies(const Rows& rows, const Projection& of) {
  return std::ranges::any_of(rows,
                             [&](const auto& row) { return of(row.measurement) != of(rows[0].measurement); });
}

std::string knob_value(const Measurement& measurement, const std::string& knob) {
  const auto found = measurement.knobs.find(knob);
  return found == measurement.knobs.end() ? "" : found->second;
}

XAxis x_axis_of(const Rows& rows) {
  if (!rows[0].name.empty() || varies(rows, [](const Measurement& m) { return m.dtype + m.layout; }))
    return {};
  XAxis x_axis;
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
  for (const auto& knob : rows[0].measurement.knobs) {
    if (!varies(rows, [&](const Measurement& m) { return knob_value(m, knob.first); })) continue;
    if (!x_axis.knob.empty()) return {};
    x_axis.knob = knob.first;
  }
  return x_axis;
}

/// One for each schedule, or one in all where each shape has a schedule of its own, as after a search.
std::vector<Rows> group(const Rows& rows) {
  std::vector<Rows> groups;
  std::set<QString> shapes;
  for (const jobs::ResultRow& row : rows) {
    shapes.insert(qt(row.name + row.problem) + shape_text(row.measurement));
    const auto same = std::ranges::find_if(groups, [&](const Rows& known) {
      return known[0].source == row.source && known[0].text == row.text;
    });
    (same == groups.end() ? groups.emplace_back() : *same).push_back(row);
  }
  if (groups.size() > 1 && shapes.size() == rows.size()) return {rows};
  return groups;
}

QString spread(const gpu::Timing& timing) {
  return QString("%1 µs (%2 to %3)").arg(figure(timing.median), figure(timing.p20), figure(timing.p80));
}

}  // namespace

QString XAxis::label() const {
  QStringList names;
  for (const Axis axis : kAxes) {
    if (sizes[axis]) names << qt(name_of(axis));
  }
  if (!names.isEmpty()) return names.join(" = ");
  return knob.empty() ? "shape" : qt(knob);
}

QString XAxis::value_of(const jobs::ResultRow& row) const {
  for (const Axis axis : kAxes) {
    if (sizes[axis]) return QString::number(row.measurement.sizes[axis]);
  }
  if (!knob.empty()) return qt(knob_value(row.measurement, knob));
  if (!row.name.empty()) return qt(row.name);
  return (QFileInfo(qt(row.problem)).completeBaseName() + " " + shape_text(row.measurement)).trimmed();
}

QString Curve::provenance() const {
  if (!recorded()) return "Measured live on " + qt(results.card.name);
  return QString("Recorded on %1, %2").arg(qt(results.card.name), qt(results.date).left(10));
}

QString Curve::handicap() const {
  for (const jobs::ResultRow& row : results.rows) {
    if (const std::string_view reason = jobs::handicap_of(results.card, row.measurement); !reason.empty())
      return qt(reason);
  }
  return {};
}

std::vector<Curve> curves_of(const jobs::Results& results, Curve::Source source) {
  std::vector<Curve> curves;
  for (Rows& rows : group(results.rows)) {
    const bool one_source =
        std::ranges::all_of(rows, [&](const auto& row) { return row.source == rows[0].source; });
    const QString name = one_source ? QFileInfo(qt(rows[0].source)).completeBaseName() : "";
    Curve curve{source, name.isEmpty() ? "Tilewright" : name, x_axis_of(rows)};
    curve.results = {results.date,   results.tilewright_version,
                     results.card,   results.libraries,
                     results.method, std::move(rows)};
    curves.push_back(std::move(curve));
  }
  return curves;
}

QString sizes_text(const Measurement& measurement) {
  QStringList sizes;
  for (const Axis axis : kAxes) {
    if (axis != Axis::B || measurement.sizes[axis] != 1) sizes << QString::number(measurement.sizes[axis]);
  }
  return sizes.join("×");
}

QString shape_text(const Measurement& measurement) {
  return (sizes_text(measurement) + " " + qt(measurement.dtype) + " " + qt(measurement.layout)).trimmed();
}

QString speed_text(const Measurement& measurement) {
  const QString rate = figure(measurement.tflops()) + " TFLOPS";
  return measurement.speedup() > 0 ? ratio_text(measurement.speedup()) + " cuBLAS · " + rate : rate;
}

QString method_text(gpu::Method method) {
  return method == gpu::Method::AfterKernel ? "after a kernel" : qt(name_of(method)).replace('-', ' ');
}

bool is_tie(const Measurement& a, const Measurement& b) {
  const bool overlap = a.times.ours.p20 <= b.times.ours.p80 && b.times.ours.p20 <= a.times.ours.p80;
  return overlap || std::max(a.us(), b.us()) < 1.01 * std::min(a.us(), b.us());
}

QString describe(const Measurement& measurement, gpu::Method method) {
  QStringList lines{shape_text(measurement)};
  if (!measurement.ok) return lines[0] + "\nFailed: " + qt(measurement.failure);
  const gpu::Comparison& times = measurement.times;
  lines << speed_text(measurement) << "Ours: " + spread(times.ours);
  if (const std::optional<gpu::Baseline>& cublas = times.cublas) {
    lines << "cuBLAS: " + spread(cublas->timing) + ", " + qt(cublas->algorithm);
    if (cublas->kind != gpu::kPlainBaseline) lines << "cuBLAS with: " + qt(cublas->kind);
    for (const auto& [label, us] : cublas->labelled_us) {
      if (label != cublas->kind) lines << "cuBLAS, " + qt(label) + ": " + figure(us) + " µs";
    }
  }
  lines << qt(times.cublas ? times.cublas->omits : times.why_no_cublas);
  lines << "Method: " + method_text(method);
  if (times.clock_mhz > 0) lines << QString("Clock: %1 MHz %2").arg(times.clock_mhz).arg(qt(times.throttle));
  for (const Diagnostic& warning : measurement.warnings) lines << "Warning: " + qt(warning.message);
  lines.removeAll("");
  return lines.join('\n');
}

Result<std::string> text_of(const jobs::ResultRow& row) {
  const Measurement& measurement = row.measurement;
  Overrides overrides{
      .knobs = measurement.knobs, .type = parse_type(measurement.dtype), .layout = measurement.layout};
  for (const Axis axis : kAxes) overrides.sizes[axis] = measurement.sizes[axis];
  return write_overrides(row.text, overrides);
}

bool is_schedule_of(const jobs::ResultRow& row, const std::string& text) {
  if (row.text == text) return true;
  const auto own = text_of(row);
  const auto other = text_of({.text = text, .measurement = row.measurement});
  return own && other && *own == *other;
}

}  // namespace tilewright::ui
