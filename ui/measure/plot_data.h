#pragma once

// Curves as a chart, a table and a CSV file.

#include <QStringList>
#include <vector>

#include "ui/measure/chart.h"
#include "ui/model/curve.h"

namespace tilewright::ui {

enum class Metric : std::uint8_t { Tflops, Microseconds, Ratio, Weight, Bandwidth };

/// In that order.
QStringList metric_names();

struct PlottedRow {
  const Curve* curve;
  const jobs::ResultRow* row;
};

/// The rows of the curves that are shown. A ChartPoint's id indexes them. A list of shapes with counts comes
/// heaviest first.
std::vector<PlottedRow> plotted_rows(const std::vector<Curve>& curves);

ChartData chart_of(const std::vector<PlottedRow>& rows, Metric metric);

/// Whether the chart's x axis can be logarithmic.
bool has_positive_sizes(const ChartData& chart, const std::vector<PlottedRow>& rows);

/// GB/s where all products have few rows, else TFLOPS.
Metric usual_metric(const std::vector<PlottedRow>& rows);

/// A point's tool tip.
QString describe(const PlottedRow& plotted);

QStringList table_headers();
/// The same for the screen.
QStringList table_titles();
bool is_numeric_column(int column);
/// `exact` gives every digit, for a file.
QStringList table_cells(const PlottedRow& plotted, bool exact);

/// For a list of shapes: each curve's Σ count × time against cuBLAS's. Else empty.
QString totals_of(const std::vector<PlottedRow>& rows);

}  // namespace tilewright::ui
