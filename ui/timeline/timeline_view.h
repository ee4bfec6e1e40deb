#pragma once

#include <QImage>
#include <QWidget>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "ui/timeline/band.h"

namespace tilewright::ui {

/// Traces under one ruler: the card of each, then a block of each.
class TimelineView : public QWidget {
 public:
  enum class Levels : std::uint8_t { Both, Card, Block };
  /// With no item once the mouse has left one.
  using Pointed = std::function<void(const Level& level, const Track::Item* item)>;

  TimelineView();

  /// The zoom stays if the user has set one, so that a new version is seen at the same place.
  void set_traces(std::vector<Traced> traces, Levels levels);
  /// What stands in place of the picture while there are no traces.
  void set_placeholder(const QString& text);
  /// For each label of the first trace, whether its spans are faded. Empty: none is.
  void set_faded(std::vector<bool> faded);
  void on_pointed(Pointed pointed) { pointed_ = std::move(pointed); }
  void fit();

  [[nodiscard]] const TimeAxis& axis() const { return axis_; }
  [[nodiscard]] const std::deque<Band>& bands() const { return bands_; }
  /// What the user has measured.
  [[nodiscard]] const std::optional<trace::Interval>& measured() const { return measured_; }

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void leaveEvent(QEvent* event) override;

 private:
  enum class Drag : std::uint8_t { None, Click, Pan, Measure };

  void make_bands();
  void choose_block(std::size_t trace, const trace::Block* block);
  void lay_out();
  void redraw();
  void show_times(double from, double length);
  void zoom(double x, double factor);
  [[nodiscard]] int ruler_height() const { return fontMetrics().height() + 6; }
  [[nodiscard]] Band* band_at(const QPointF& point);
  /// The time at a point, or that of a span's edge close by.
  [[nodiscard]] double snapped_time(const QPointF& point);
  void hover(const Band* band, const Level::Hit& hit);
  void paint_picture();
  void paint_measured(QPainter& painter) const;

  std::vector<Traced> traces_;
  std::vector<const trace::Block*> chosen_;  ///< For each trace; null if it has none.
  Levels levels_ = Levels::Both;
  std::deque<Band> bands_;
  QString placeholder_;
  std::vector<bool> faded_;
  Pointed pointed_;
  TimeAxis axis_;
  double limit_ = 1;
  bool fitted_ = true;
  QImage picture_;  ///< All but what follows the mouse.
  bool outdated_ = true;
  Drag drag_ = Drag::None;
  QPointF held_;
  double anchor_ = 0;
  std::optional<trace::Interval> measured_;
  const Band* hovered_band_ = nullptr;
  Level::Hit hovered_;
};

}  // namespace tilewright::ui
