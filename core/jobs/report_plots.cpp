#include "jobs/report_plots.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "jobs/curves.h"

namespace tilewright::jobs {
namespace {

constexpr double kPlotWidth = 560;
constexpr double kPlotHeight = 300;
constexpr double kPlotLeft = 52;
constexpr double kPlotRight = kPlotWidth - 18;
constexpr double kPlotTop = 10;
constexpr double kPlotBottom = kPlotHeight - 40;
constexpr std::size_t kPlotColors = 8;

struct PlotCurve {
  std::string name;
  const Results* run;
  std::vector<ResultRow> rows;
};

struct PlotGroup {
  SweepAxis axis;
  std::vector<PlotCurve> curves;
};

struct PlotPoint {
  double y = 0;
  double low = 0;
  double high = 0;
};

struct PlotLine {
  std::string name;
  std::string style;  ///< A class of the page's style sheet.
  std::map<double, PlotPoint> points;
};

/// What a row comes to if it takes that many microseconds.
using PlotMetric = std::function<double(const ResultRow&, double)>;

std::string plot_style(std::size_t curve) { return fmt::format("c{}", curve % kPlotColors); }

std::vector<PlotGroup> plot_groups(const std::vector<Results>& runs) {
  std::vector<PlotGroup> groups;
  std::map<std::string, int> uses;
  for (const Results& run : runs) {
    for (std::vector<ResultRow>& rows : curves_in(run.rows)) {
      const SweepAxis axis = axis_of(rows);
      std::string name = curve_name(rows);
      std::erase_if(rows,
                    [](const ResultRow& row) { return !row.measurement.ok || row.measurement.us() <= 0; });
      if (rows.empty()) continue;
      name = numbered_name(name, uses);
      const auto same = std::ranges::find_if(groups, [&](const PlotGroup& group) {
        const Results& other = *group.curves[0].run;
        return group.axis == axis && other.card.name == run.card.name && other.method == run.method &&
               axis.setting_of(group.curves[0].rows[0]) == axis.setting_of(rows[0]);
      });
      (same == groups.end() ? groups.emplace_back(PlotGroup{axis, {}}) : *same)
          .curves.push_back({name, &run, std::move(rows)});
    }
  }
  return groups;
}

bool all_rows(const PlotGroup& group, const std::function<bool(const ResultRow&)>& holds) {
  return std::ranges::all_of(group.curves,
                             [&](const PlotCurve& curve) { return std::ranges::all_of(curve.rows, holds); });
}

/// 1, 2 or 5 times a power of ten, such that about five steps reach `top`.
double tick_step(double top) {
  const double power = std::pow(10, std::floor(std::log10(top / 5)));
  for (const double digit : {1, 2, 5}) {
    if (top / (digit * power) <= 6) return digit * power;
  }
  return 10 * power;
}

std::string plot_legend(const std::vector<PlotLine>& lines) {
  std::string legend;
  for (const PlotLine& line : lines)
    legend += fmt::format("<span><i class=\"{}\"></i>{}</span>", line.style, html_text(line.name));
  return "<p class=\"legend\">" + legend + "</p>";
}

std::string plot_figure(const PlotGroup& group, const std::string& title, const std::vector<PlotLine>& lines,
                        double height, const std::string& drawing) {
  const Results& run = *group.curves[0].run;
  return fmt::format(
      "<figure><h3>{0}</h3>{1}<svg viewBox=\"0 0 {2} {3}\" role=\"img\" aria-label=\"{0}\">\n{4}</svg>"
      "<figcaption>{5} · {6}</figcaption></figure>\n",
      html_text(title), plot_legend(lines), kPlotWidth, height, drawing, html_text(run.card.name),
      name_of(run.method));
}

/// Ours, and then cuBLAS once for each run.
std::vector<PlotLine> plot_lines(const PlotGroup& group, const PlotMetric& metric) {
  std::vector<PlotLine> lines;
  std::map<const Results*, PlotLine> baselines;
  for (const PlotCurve& curve : group.curves) {
    PlotLine& line = lines.emplace_back(PlotLine{curve.name, plot_style(lines.size()), {}});
    for (const ResultRow& row : curve.rows) {
      const double x = std::stod(group.axis.value_of(row));
      const gpu::Timing& ours = row.measurement.times.ours;
      if (const double y = metric(row, ours.median); y > 0)
        line.points[x] = {y, ours.p80 > 0 ? metric(row, ours.p80) : y,
                          ours.p20 > 0 ? metric(row, ours.p20) : y};
      if (row.measurement.cublas_us() <= 0) continue;
      const double theirs = metric(row, row.measurement.cublas_us());
      baselines.try_emplace(curve.run, PlotLine{"cuBLAS, beside " + curve.name, "base", {}})
          .first->second.points[x] = {theirs, theirs, theirs};
    }
  }
  for (auto& entry : baselines) {
    if (baselines.size() == 1) entry.second.name = "cuBLAS";
    lines.push_back(std::move(entry.second));
  }
  return lines;
}

std::string line_plot(const PlotGroup& group, const std::string& title, const std::vector<PlotLine>& lines) {
  std::set<double> places;
  double top = 0;
  for (const PlotLine& line : lines) {
    for (const auto& [x, point] : line.points) {
      places.insert(x);
      top = std::max({top, point.y, point.high});
    }
  }
  if (!std::isnormal(top)) return {};
  const bool logarithmic = group.axis.knob.empty() && *places.begin() > 0;
  const auto scaled = [&](double x) { return logarithmic ? std::log(x) : x; };
  const double first = scaled(*places.begin());
  const double span = scaled(*places.rbegin()) - first;
  const auto across = [&](double x) {
    return kPlotLeft + 12 + ((kPlotRight - kPlotLeft - 24) * (span > 0 ? (scaled(x) - first) / span : 0.5));
  };
  const double step = tick_step(top);
  const int ticks = static_cast<int>(std::ceil(top / step));
  const auto down = [&](double y) { return kPlotBottom - ((kPlotBottom - kPlotTop) * y / (ticks * step)); };

  std::string svg;
  for (int tick = 0; tick <= ticks; ++tick) {
    svg += fmt::format(
        "<path class=\"grid\" d=\"M{0} {1:.1f}H{2}\"/><text x=\"{3}\" y=\"{1:.1f}\" dy=\"4\" "
        "text-anchor=\"end\">{4:g}</text>\n",
        kPlotLeft, down(tick * step), kPlotRight, kPlotLeft - 6, tick * step);
  }
  for (double labelled = -kPlotWidth; const double x : places) {
    if (across(x) - labelled < 38) continue;
    labelled = across(x);
    svg += fmt::format("<text x=\"{:.1f}\" y=\"{}\" text-anchor=\"middle\">{:.12g}</text>\n", labelled,
                       kPlotBottom + 16, x);
  }
  const std::string setting = group.axis.setting_of(group.curves[0].rows[0]);
  svg +=
      fmt::format("<text x=\"{}\" y=\"{}\" text-anchor=\"middle\">{}</text>\n", (kPlotLeft + kPlotRight) / 2,
                  kPlotHeight - 5, html_text(group.axis.label() + " (" + setting + ")"));
  for (const PlotLine& line : lines) {
    std::string middle;
    std::string band;
    std::string dots;
    for (const auto& [x, point] : line.points) {
      middle += fmt::format("{:.1f},{:.1f} ", across(x), down(point.y));
      band = fmt::format("{0:.1f},{1:.1f} {2}{0:.1f},{3:.1f} ", across(x), down(point.low), band,
                         down(point.high));
      dots +=
          fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{} at {:.12g}: {}</title></circle>)",
                      across(x), down(point.y), html_text(line.name), x, brief_number(point.y));
    }
    svg += fmt::format("<g class=\"{}\"><polygon points=\"{}\"/><polyline points=\"{}\"/>{}</g>\n",
                       line.style, band, middle, dots);
  }
  return plot_figure(group, title, lines, kPlotHeight, svg);
}

/// A bar for each row, under the name of its shape or setting.
std::string bar_plot(const PlotGroup& group, const std::string& title, const PlotMetric& metric,
                     bool is_ratio) {
  constexpr double kBarLeft = 8;
  constexpr double kBarRoom = kPlotWidth - 56;
  constexpr double kBarPitch = 15;
  std::vector<std::string> order;
  std::map<std::string, std::vector<std::pair<std::size_t, double>>> bars;
  std::vector<PlotLine> legend;
  double top = is_ratio ? 1 : 0;
  for (const PlotCurve& curve : group.curves) {
    for (const ResultRow& row : curve.rows) {
      std::string place = group.axis.value_of(row);
      if (!group.axis.knob.empty()) place.insert(0, group.axis.knob + " = ");
      if (!row.name.empty()) place += " " + sizes_text(row.measurement.sizes);
      if (!bars.contains(place)) order.push_back(place);
      top = std::max(top, bars[place].emplace_back(legend.size(), metric(row, row.measurement.us())).second);
    }
    legend.push_back({curve.name, plot_style(legend.size()), {}});
  }
  if (!std::isnormal(top)) return {};
  std::string svg;
  double y = 0;
  for (const std::string& place : order) {
    svg += fmt::format("<text x=\"{}\" y=\"{}\">{}</text>\n", kBarLeft, y + 13, html_text(place));
    y += 17;
    for (const auto& [curve, value] : bars[place]) {
      const double length = kBarRoom * value / top;
      svg += fmt::format(
          "<rect class=\"{}\" x=\"{}\" y=\"{}\" width=\"{:.1f}\" height=\"13\"/><text x=\"{:.1f}\" "
          "y=\"{}\">{}</text>\n",
          plot_style(curve), kBarLeft, y, length, kBarLeft + length + 5, y + 11, brief_number(value));
      y += kBarPitch;
    }
  }
  if (is_ratio) {
    svg = fmt::format("<g class=\"base\"><polyline points=\"{0:.1f},0 {0:.1f},{1}\"/></g>\n",
                      kBarLeft + (kBarRoom / top), y + 4) +
          svg;
    legend.push_back({"cuBLAS", "base", {}});
  }
  return plot_figure(group, title, legend, y + 4, svg);
}

}  // namespace

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      escaped += letter;
    } else {
      escaped += fmt::format("&#{};", int{letter});
    }
  }
  return escaped;
}

std::string numbered_name(const std::string& name, std::map<std::string, int>& uses) {
  const int use = ++uses[name];
  return use > 1 ? fmt::format("{} ({})", name, use) : name;
}

std::string brief_number(double value) {
  if (!std::isnormal(value)) return "0";
  const int magnitude = static_cast<int>(std::floor(std::log10(std::abs(value))));
  return fmt::format("{:.{}f}", value, std::clamp(2 - magnitude, 0, 9));
}

std::string report_plots(const std::vector<Results>& runs) {
  const PlotMetric ratio = [](const ResultRow& row, double us) { return row.measurement.cublas_us() / us; };
  std::string figures;
  for (const PlotGroup& group : plot_groups(runs)) {
    const bool by_bytes = all_rows(group, has_few_rows);
    const std::string unit = by_bytes ? "GB/s" : "TFLOPS";
    const PlotMetric rate = [&](const ResultRow& row, double us) {
      return by_bytes ? least_bytes(row) / us / 1e3 : row.measurement.tflops_at(us);
    };
    const bool compared =
        all_rows(group, [](const ResultRow& row) { return row.measurement.cublas_us() > 0; });
    const bool is_numeric = !group.axis.is_shape() && all_rows(group, [&](const ResultRow& row) {
      const std::string place = group.axis.value_of(row);
      return !place.empty() && place.size() < 20 &&
             place.find_first_not_of("0123456789") == std::string::npos;
    });
    if (!is_numeric) {
      if (compared) figures += bar_plot(group, "× cuBLAS", ratio, true);
      figures += bar_plot(group, unit, rate, false);
      continue;
    }
    std::vector<PlotLine> lines = plot_lines(group, rate);
    if (const double roof = group.curves[0].run->card.memory_bytes_per_second / 1e9; by_bytes && roof > 0) {
      PlotLine limit{"the memory's peak", "roof", lines.front().points};
      for (auto& entry : limit.points) entry.second = {roof, roof, roof};
      lines.push_back(std::move(limit));
    }
    figures += line_plot(group, unit, lines);
    if (compared) figures += line_plot(group, "× cuBLAS", plot_lines(group, ratio));
  }
  return figures;
}

}  // namespace tilewright::jobs
