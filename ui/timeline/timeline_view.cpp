#include "ui/timeline/timeline_view.h"

#include <QApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "ui/common/theme.h"

namespace tilewright::ui {
namespace {

constexpr double kZoomStep = 1.3;
constexpr double kSpareTime = 1.01;
constexpr int kSnapPixels = 5;
constexpr int kTallestRow = 30;
constexpr int kWidestNames = 150;

QString span_tip(const QString& lines) {
  return "<p style='white-space:pre'><b>" + lines.section('\n', 0, 0).toHtmlEscaped() + "</b>\n" +
         lines.section('\n', 1).toHtmlEscaped() + "</p>";
}

}  // namespace

TimelineView::TimelineView() {
  setMouseTracking(true);
  setFocusPolicy(Qt::ClickFocus);
  setAttribute(Qt::WA_OpaquePaintEvent);
  setMinimumHeight(60);
  QFont small = font();
  small.setPointSizeF(small.pointSizeF() * 0.88);
  setFont(small);
}

void TimelineView::set_traces(std::vector<Traced> traces, Levels levels) {
  if (traces == traces_ && levels == levels_) return;
  std::vector<const trace::Block*> chosen;
  for (const Traced& traced : traces) {
    const auto old = std::ranges::find(traces_, traced.trace, &Traced::trace);
    const std::vector<trace::Block>& blocks = traced.trace->blocks;
    chosen.push_back(old != traces_.end() ? chosen_[old - traces_.begin()]
                                          : (blocks.empty() ? nullptr : blocks.data()));
  }
  if (traces.empty() || traces_.empty() || traces[0].trace != traces_[0].trace) measured_.reset();
  traces_ = std::move(traces);
  chosen_ = std::move(chosen);
  levels_ = levels;
  make_bands();
}

void TimelineView::set_placeholder(const QString& text) {
  placeholder_ = text;
  redraw();
}

void TimelineView::set_faded(std::vector<bool> faded) {
  if (faded == faded_) return;
  faded_ = std::move(faded);
  redraw();
}

void TimelineView::make_bands() {
  hover(nullptr, {});
  bands_.clear();
  for (const Traced& traced : traces_) {
    if (levels_ != Levels::Block || traced.trace->blocks.empty()) bands_.emplace_back(card_level(traced));
  }
  for (std::size_t index = 0; index < traces_.size() && levels_ != Levels::Card; ++index) {
    if (chosen_[index] != nullptr) bands_.emplace_back(block_level(traces_[index], *chosen_[index]));
  }
  limit_ = 0;
  for (const Band& band : bands_) limit_ = std::max(limit_, band.level().extent.end * kSpareTime);
  lay_out();
  fitted_ ? fit() : show_times(axis_.begin, axis_.end - axis_.begin);
}

void TimelineView::choose_block(std::size_t trace, const trace::Block* block) {
  if (std::exchange(chosen_[trace], block) == block) return;
  // The cards keep the rows that the user has zoomed to.
  std::vector<std::pair<double, double>> rows;
  for (const Band& band : bands_) {
    if (band.level().block == nullptr) rows.push_back(band.shown_rows());
  }
  make_bands();
  for (std::size_t index = 0; index < rows.size(); ++index) bands_[index].show_rows(rows[index]);
}

void TimelineView::lay_out() {
  const int heading = fontMetrics().height() + 5;
  int names = 0;
  int lanes = 0;
  int cards = 0;
  for (const Band& band : bands_) {
    const QStringList& rows = band.level().rows;
    for (const QString& name : rows) names = std::max(names, fontMetrics().horizontalAdvance(name));
    band.level().block != nullptr ? lanes += static_cast<int>(rows.size()) : ++cards;
  }
  axis_.left = std::min(names + 20, kWidestNames);
  axis_.width = std::max(1, width() - axis_.left - 6);

  // Cards get a whole number of pixels for each SM where they can, and the lanes what that leaves.
  int room = std::max(0, height() - ruler_height() - (heading * static_cast<int>(bands_.size())));
  const int for_each_card = (room - std::min(lanes * (heading + 1), room * 3 / 5)) / std::max(cards, 1);
  const auto card_height = [&](const Band& band) {
    const int sms = std::max(1, static_cast<int>(band.level().rows.size()));
    return for_each_card < 2 * sms ? for_each_card : std::min(for_each_card / sms, kTallestRow) * sms;
  };
  for (const Band& band : bands_) room -= band.level().block == nullptr ? card_height(band) : 0;
  const double lane =
      std::min<double>(1.0 * room / std::max(lanes, 1), cards > 0 ? kTallestRow : 1.5 * kTallestRow);
  int y = ruler_height();
  for (Band& band : bands_) {
    const auto rows = static_cast<double>(band.level().rows.size());
    const int tall = band.level().block == nullptr ? card_height(band) : static_cast<int>(rows * lane);
    band.place({0, y + heading - 1, width(), tall});
    y += heading + tall;
  }
  redraw();
}

void TimelineView::redraw() {
  outdated_ = true;
  update();
}

void TimelineView::fit() {
  trace::Interval all{limit_, 0};
  for (Band& band : bands_) {
    all = {std::min(all.begin, band.level().extent.begin), std::max(all.end, band.level().extent.end)};
    band.zoom_rows(0, 1e-9);
  }
  show_times(all.begin, (all.end - all.begin) * kSpareTime);
  fitted_ = true;
}

void TimelineView::show_times(double from, double length) {
  axis_.show(from, length, limit_);
  fitted_ = axis_.end - axis_.begin >= limit_;
  redraw();
}

void TimelineView::zoom(double x, double factor) {
  const double held = axis_.time_at(x);
  TimeAxis next = axis_;
  next.show(0, (axis_.end - axis_.begin) / factor, limit_);
  show_times(held - next.time_at(x), next.end);
}

Band* TimelineView::band_at(const QPointF& point) {
  const auto found =
      std::ranges::find_if(bands_, [&](const Band& band) { return band.area().contains(point.toPoint()); });
  return found == bands_.end() ? nullptr : &*found;
}

double TimelineView::snapped_time(const QPointF& point) {
  const double time = std::clamp(axis_.time_at(point.x()), axis_.begin, axis_.end);
  const Band* band = band_at(point);
  if (band == nullptr) return time;
  const double reach = kSnapPixels * axis_.per_pixel();
  const double row = band->row_at(point.y() + 0.5);
  const Track::Item* item = band->level().hit(row, row, time, reach).item;
  if (item == nullptr) return time;
  const double edge = time - item->begin < item->end - time ? item->begin : item->end;
  return std::abs(edge - time) <= reach ? edge : time;
}

void TimelineView::hover(const Band* band, const Level::Hit& hit) {
  if (hit.item == hovered_.item) return;
  const Band* told = hit.item != nullptr ? band : hovered_band_;
  hovered_band_ = band;
  hovered_ = hit;
  if (hit.item == nullptr) QToolTip::hideText();
  if (pointed_) pointed_(told->level(), hit.item);
  update();
}

void TimelineView::paint_picture() {
  const double scale = devicePixelRatioF();
  if (picture_.size() != size() * scale) picture_ = QImage(size() * scale, QImage::Format_RGB32);
  picture_.setDevicePixelRatio(scale);
  picture_.fill(theme().base);
  QPainter painter(&picture_);
  painter.setFont(font());
  painter.setPen(theme().muted);
  if (bands_.empty())
    return painter.drawText(rect().adjusted(24, 0, -24, 0), Qt::AlignCenter | Qt::TextWordWrap, placeholder_);
  const int spacing = fontMetrics().horizontalAdvance(QString::number(axis_.end, 'f', 2) + " µs") + 16;
  for (const auto& [time, text] : axis_.ticks(spacing)) {
    const int x = qRound(axis_.x_of(time));
    painter.fillRect(x, 4, 1, ruler_height() - 4, theme().border);
    painter.fillRect(x, ruler_height(), 1, bands_.back().area().bottom() - ruler_height(),
                     theme().tint(theme().border, 0.5));
    if (x + 4 + fontMetrics().horizontalAdvance(text) <= width())
      painter.drawText(x + 4, 3 + fontMetrics().ascent(), text);
  }
  for (Band& band : bands_) {
    const Traced& traced = band.level().traced;
    band.set_colors(traced == traces_.front() ? faded_ : std::vector<bool>());
    band.paint(picture_, painter, axis_, chosen_[std::ranges::find(traces_, traced) - traces_.begin()]);
  }
}

void TimelineView::paint_measured(QPainter& painter) const {
  if (measured_->end < axis_.begin || measured_->begin > axis_.end) return;
  const int left = qRound(axis_.x_of(measured_->begin));
  const int right = qRound(axis_.x_of(measured_->end));
  QColor wash = theme().text;
  wash.setAlpha(28);
  painter.fillRect(left, 0, right - left, height(), wash);
  painter.fillRect(left, 0, right - left, ruler_height(), theme().tint(theme().text, 0.11));
  for (const int x : {left, right}) painter.fillRect(x, 0, 1, height(), theme().text);
  painter.fillRect(left, ruler_height() / 2, right - left, 1, theme().text);
  const QString text = duration_text(measured_->end - measured_->begin);
  QRect tag(0, 1, fontMetrics().horizontalAdvance(text) + 12, ruler_height() - 2);
  tag.moveLeft(std::min((left + right - tag.width()) / 2, width() - tag.width()));
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(Qt::NoPen);
  painter.setBrush(theme().text);
  painter.drawRoundedRect(tag, 3, 3);
  painter.setPen(theme().base);
  painter.drawText(tag, Qt::AlignCenter, text);
}

void TimelineView::paintEvent(QPaintEvent* /*event*/) {
  if (std::exchange(outdated_, false) || picture_.devicePixelRatio() != devicePixelRatioF()) paint_picture();
  QPainter painter(this);
  painter.drawImage(0, 0, picture_);
  if (hovered_.item != nullptr) {
    painter.setPen(QPen(theme().text, 2, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    painter.drawRect(hovered_band_->outline(axis_, hovered_));
  }
  if (measured_) paint_measured(painter);
}

void TimelineView::resizeEvent(QResizeEvent* /*event*/) { lay_out(); }

void TimelineView::wheelEvent(QWheelEvent* event) {
  const QPointF at = event->position();
  const QPointF notches = QPointF(event->angleDelta()) / 120;
  const double factor = std::pow(kZoomStep, notches.y());
  hover(nullptr, {});
  if (at.x() < axis_.left || event->modifiers().testFlag(Qt::ShiftModifier)) {
    if (Band* band = band_at(at)) band->zoom_rows(at.y(), factor);
    return redraw();
  }
  zoom(at.x(), factor);
  const double length = axis_.end - axis_.begin;
  show_times(axis_.begin - (notches.x() * length / 10), length);
}

void TimelineView::mousePressEvent(QMouseEvent* event) {
  if (event->button() != Qt::LeftButton || bands_.empty()) return;
  held_ = event->position();
  anchor_ = snapped_time(held_);
  const bool measures = held_.y() < ruler_height() || event->modifiers().testFlag(Qt::ShiftModifier);
  drag_ = measures ? Drag::Measure : Drag::Click;
  if (measures) measured_.reset();
  update();
}

void TimelineView::mouseMoveEvent(QMouseEvent* event) {
  const QPointF at = event->position();
  if (drag_ == Drag::Click && (at - held_).manhattanLength() >= QApplication::startDragDistance() / 2.0)
    drag_ = Drag::Pan;
  if (drag_ == Drag::None) {
    setCursor(at.y() < ruler_height() && !bands_.empty() ? Qt::SplitHCursor : Qt::ArrowCursor);
    const Band* band = band_at(at);
    hover(band, band != nullptr ? band->hit(axis_, at) : Level::Hit());
    if (band != nullptr && hovered_.item != nullptr)
      QToolTip::showText(event->globalPosition().toPoint(), span_tip(band->level().describe(hovered_)), this);
  } else if (drag_ == Drag::Measure) {
    hover(nullptr, {});
    const double time = snapped_time(at);
    measured_ = {std::min(anchor_, time), std::max(anchor_, time)};
    update();
  } else if (drag_ == Drag::Pan) {
    hover(nullptr, {});
    setCursor(Qt::ClosedHandCursor);
    if (Band* band = band_at(held_)) band->scroll_rows(at.y() - held_.y());
    show_times(axis_.begin - ((at.x() - held_.x()) * axis_.per_pixel()), axis_.end - axis_.begin);
    held_ = at;
  }
}

void TimelineView::mouseReleaseEvent(QMouseEvent* event) {
  unsetCursor();
  const Band* band = band_at(event->position());
  if (std::exchange(drag_, Drag::None) != Drag::Click || band == nullptr || band->level().block != nullptr)
    return;
  const Traced& traced = band->level().traced;
  choose_block(std::ranges::find(traces_, traced) - traces_.begin(),
               nearest_block(*traced.trace, band->row_at(event->position().y() + 0.5) - 0.5,
                             axis_.time_at(event->position().x())));
}

void TimelineView::mouseDoubleClickEvent(QMouseEvent* event) {
  const Band* band = band_at(event->position());
  const Track::Item* item = band != nullptr ? band->hit(axis_, event->position()).item : nullptr;
  if (item == nullptr) return fit();
  const double begin = item->bar != nullptr ? item->bar->begin() : item->begin;
  const double length = (item->bar != nullptr ? item->bar->end() : item->end) - begin;
  const double margin = length * (item->bar != nullptr ? 0.1 : 2);
  show_times(begin - margin, length + (2 * margin));
}

void TimelineView::keyPressEvent(QKeyEvent* event) {
  const double length = axis_.end - axis_.begin;
  const double x = underMouse() ? mapFromGlobal(QCursor::pos()).x() : axis_.left + (axis_.width / 2);
  switch (event->key()) {
    case Qt::Key_W:
    case Qt::Key_Up: return zoom(x, kZoomStep);
    case Qt::Key_S:
    case Qt::Key_Down: return zoom(x, 1 / kZoomStep);
    case Qt::Key_A:
    case Qt::Key_Left: return show_times(axis_.begin - (length / 8), length);
    case Qt::Key_D:
    case Qt::Key_Right: return show_times(axis_.begin + (length / 8), length);
    case Qt::Key_F:
      return measured_ ? show_times(measured_->begin, measured_->end - measured_->begin) : fit();
    case Qt::Key_B:
      for (std::size_t index = 0; index < traces_.size(); ++index) {
        const std::vector<trace::Block>& blocks = traces_[index].trace->blocks;
        if (!blocks.empty())
          choose_block(index, &blocks[(chosen_[index] - blocks.data() + 1) % std::ssize(blocks)]);
      }
      return;
    case Qt::Key_Escape: measured_.reset(); return update();
    default: QWidget::keyPressEvent(event);
  }
}

void TimelineView::leaveEvent(QEvent* /*event*/) { hover(nullptr, {}); }

}  // namespace tilewright::ui
