#pragma once

#include <QRect>
#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "ui/timeline/track_painter.h"

class QPainter;

namespace tilewright::ui {

/// A level's part of the picture: a heading, and under it the rows, with their names to the left.
class Band {
 public:
  explicit Band(Level level);
  Band(const Band&) = delete;
  Band& operator=(const Band&) = delete;

  [[nodiscard]] const Level& level() const { return level_; }
  /// Takes the theme's colours, and fades those of the labels that `faded` marks.
  void set_colors(const std::vector<bool>& faded);

  /// Where its rows are.
  [[nodiscard]] const QRect& area() const { return area_; }
  void place(const QRect& area) { area_ = area; }
  [[nodiscard]] double row_at(double y) const { return first_row_ + ((y - area_.top()) / row_height()); }
  [[nodiscard]] double y_of(double row) const { return area_.top() + ((row - first_row_) * row_height()); }
  [[nodiscard]] double row_height() const { return std::max(area_.height(), 1) / shown_rows_; }
  /// The first row in sight, and how many are.
  [[nodiscard]] std::pair<double, double> shown_rows() const { return {first_row_, shown_rows_}; }
  void show_rows(const std::pair<double, double>& rows) { std::tie(first_row_, shown_rows_) = rows; }
  void zoom_rows(double y, double factor);
  void scroll_rows(double pixels);

  [[nodiscard]] Level::Hit hit(const TimeAxis& axis, const QPointF& point) const;
  /// That of a span, or of the whole bar of which it is a phase.
  [[nodiscard]] QRectF outline(const TimeAxis& axis, const Level::Hit& hit) const;

  /// `chosen` is the block that is shown in detail. The painter draws on `image`.
  void paint(QImage& image, QPainter& painter, const TimeAxis& axis, const trace::Block* chosen) const;

 private:
  /// The first line of pixels of a track and the one past its last, at `scale` of them to a point.
  [[nodiscard]] std::pair<int, int> lines_of(const Track& track, double scale) const;
  void paint_heading(QPainter& painter) const;
  void paint_names(QPainter& painter, const TimeAxis& axis) const;
  void paint_tracks(QImage& image, QPainter& painter, const TimeAxis& axis) const;
  void paint_cut(QPainter& painter, const TimeAxis& axis) const;
  void paint_marks(QPainter& painter, const TimeAxis& axis, const trace::Block* chosen) const;

  Level level_;
  std::vector<QColor> colors_;
  std::vector<TrackPainter> painters_;
  QRect area_;
  double first_row_ = 0;
  double shown_rows_;
};

}  // namespace tilewright::ui
