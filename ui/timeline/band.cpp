#include "ui/timeline/band.h"

#include <QImage>
#include <QPainter>
#include <algorithm>
#include <cmath>

#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace tilewright::ui {
namespace {

constexpr int kNarrowestCaption = 30;
constexpr int kMarkRoom = 12;

}  // namespace

Band::Band(Level level) : level_(std::move(level)), shown_rows_(std::max<double>(1, level_.rows.size())) {}

void Band::set_colors(const std::vector<bool>& faded) {
  std::vector<QColor> colors;
  for (const trace::Label& label : level_.traced.trace->labels) {
    const bool is_faded = colors.size() < faded.size() && faded[colors.size()];
    colors.push_back(theme().tint(color_of(label.activity), is_faded ? 0.35 : 1));
  }
  if (colors == std::exchange(colors_, colors)) return;
  painters_.clear();
  for (const Track& track : level_.tracks) painters_.emplace_back(track, colors_);
}

void Band::zoom_rows(double y, double factor) {
  const double all = std::max<double>(1, level_.rows.size());
  const double held = row_at(y);
  shown_rows_ = std::clamp(shown_rows_ / factor, 1.0, all);
  scroll_rows(y - y_of(held));
}

void Band::scroll_rows(double pixels) {
  const double hidden = std::max(0.0, static_cast<double>(level_.rows.size()) - shown_rows_);
  first_row_ = std::clamp(first_row_ - (pixels / row_height()), 0.0, hidden);
}

Level::Hit Band::hit(const TimeAxis& axis, const QPointF& point) const {
  if (point.x() < axis.left) return {};
  // A row may be thinner than the pixel that shows it.
  const double slack = row_height() < 3 ? 1 : 0;
  const double y = point.y() + 0.5;
  const double time = axis.time_at(point.x());
  const Level::Hit exact = level_.hit(row_at(y), row_at(y), time, 2 * axis.per_pixel());
  return exact.item != nullptr ? exact : level_.hit(row_at(y - slack), row_at(y + slack), time, 0);
}

std::pair<int, int> Band::lines_of(const Track& track, double scale) const {
  const double height = track.height * row_height();
  const bool ends_row = std::abs(std::remainder(track.top + track.height, 1)) < 1e-6;
  const double gap = height >= 12 ? 2 : (height >= 4 || (ends_row && row_height() >= 3) ? 1 : 0);
  const int top = qRound(y_of(track.top) * scale);
  const int bottom = std::max(top + 1, qRound((y_of(track.top + track.height) - gap) * scale));
  return {std::max(top, qRound(area_.top() * scale)), std::min(bottom, qRound((area_.bottom() + 1) * scale))};
}

QRectF Band::outline(const TimeAxis& axis, const Level::Hit& hit) const {
  const trace::Bar* bar = hit.item->bar;
  const auto [top, bottom] = lines_of(*hit.track, 1);
  return {QPointF(axis.x_of(bar != nullptr ? bar->begin() : hit.item->begin), top),
          QPointF(axis.x_of(bar != nullptr ? bar->end() : hit.item->end), bottom)};
}

void Band::paint(QImage& image, QPainter& painter, const TimeAxis& axis, const trace::Block* chosen) const {
  paint_heading(painter);
  paint_tracks(image, painter, axis);
  paint_names(painter, axis);
  level_.block == nullptr ? paint_marks(painter, axis, chosen) : paint_cut(painter, axis);
  if (const auto all = static_cast<double>(level_.rows.size()); shown_rows_ < all) {
    painter.fillRect(QRectF(area_.right() - 3, area_.top() + (area_.height() * first_row_ / all), 3,
                            std::max(4.0, area_.height() * shown_rows_ / all)),
                     theme().muted);
  }
}

void Band::paint_heading(QPainter& painter) const {
  const Traced& traced = level_.traced;
  const int height = painter.fontMetrics().height() + 2;
  const QRect strip(area_.left(), area_.top() - height - 1, area_.width(), height);
  painter.fillRect(strip, traced.recorded() ? theme().tint(theme().warning, 0.16) : theme().window);
  const QRect words = strip.adjusted(6, 0, -6, 0);
  painter.setPen(theme().text);
  painter.drawText(words, Qt::AlignVCenter, level_.title());
  const QString whose = QString("%1%2 · %3")
                            .arg(traced.name, traced.recorded() ? " (recorded)" : "",
                                 duration_text(level_.lasts_until - level_.extent.begin));
  const int room = words.width() - painter.fontMetrics().horizontalAdvance(level_.title()) - 12;
  painter.setPen(theme().muted);
  painter.drawText(words, Qt::AlignVCenter | Qt::AlignRight,
                   painter.fontMetrics().elidedText(whose, Qt::ElideLeft, room));
}

void Band::paint_names(QPainter& painter, const TimeAxis& axis) const {
  painter.save();
  // Each lane keeps its name, in smaller type if need be; of the SMs, every so many do.
  if (level_.block != nullptr && row_height() < painter.fontMetrics().ascent()) {
    QFont font = painter.font();
    font.setPixelSize(std::max(7, static_cast<int>(row_height())));
    painter.setFont(font);
  }
  const QFontMetrics metrics = painter.fontMetrics();
  const double line = level_.block != nullptr ? 7 : metrics.height() + 2;
  int step = 1;
  while (step * row_height() < line) step *= 2;
  painter.setPen(level_.block != nullptr ? theme().text : theme().muted);
  const int room = axis.left - kMarkRoom - 2;
  for (int row = 0; row < level_.rows.size(); row += step) {
    const double middle = y_of(row + 0.5) - 0.5;
    if (middle < area_.top() - 1 || middle > area_.bottom()) continue;
    const double half = std::min(step * row_height(), 1.0 * metrics.height()) / 2;
    if (step > 1 && middle + half > area_.bottom() + 2) continue;
    painter.drawText(QRectF(2, std::max(middle, area_.top() + half - 1), room, 0),
                     Qt::AlignRight | Qt::AlignVCenter | Qt::TextDontClip,
                     metrics.elidedText(level_.rows[row], Qt::ElideMiddle, room));
  }
  painter.restore();
}

void Band::paint_tracks(QImage& image, QPainter& painter, const TimeAxis& axis) const {
  const double scale = image.devicePixelRatio();
  const TimeAxis fine{axis.begin, axis.end, qRound(axis.left * scale), static_cast<int>(axis.width * scale)};
  const QFontMetrics metrics = painter.fontMetrics();
  for (std::size_t index = 0; index < painters_.size(); ++index) {
    const auto [top, unclipped] = lines_of(level_.tracks[index], scale);
    const int bottom = std::min(unclipped, image.height());
    if (top >= bottom) continue;
    const bool has_room = bottom - top >= metrics.ascent() * scale;
    const int wide = has_room ? qRound(kNarrowestCaption * scale) : image.width();
    for (const auto& [item, left, right] : painters_[index].paint(image, fine, top, bottom, wide)) {
      const trace::Label& label = level_.traced.trace->labels[item->label];
      const QRectF box(QPointF((left / scale) + 4, top / scale),
                       QPointF((right / scale) - 2, bottom / scale));
      QString text = qt(label.text);
      if (item->bar != nullptr && item->bar->tile && label.activity == trace::Activity::Products)
        text = QString("tile %1, %2").arg(item->bar->tile->m).arg(item->bar->tile->n);
      if (metrics.horizontalAdvance(text) > box.width() || label.activity >= trace::Activity::InFlight)
        text = caption_of(label.activity);
      if (metrics.horizontalAdvance(text) > box.width()) continue;
      painter.setPen(qGray(colors_[item->label].rgb()) > 125 ? Qt::black : Qt::white);
      painter.drawText(box, Qt::AlignVCenter | Qt::TextDontClip | Qt::TextSingleLine, text);
    }
  }
}

void Band::paint_cut(QPainter& painter, const TimeAxis& axis) const {
  const QRectF box(QPointF(std::max<double>(axis.left, axis.x_of(level_.extent.end)), area_.top()),
                   QPointF(axis.x_of(level_.lasts_until), area_.bottom()));
  if (box.width() < 2) return;
  painter.fillRect(box, QBrush(theme().border, Qt::BDiagPattern));
  const QString words = " no room for more stamps ";
  const QRectF tag = painter.boundingRect(box, Qt::AlignCenter, words);
  if (!box.contains(tag)) return;
  painter.fillRect(tag, theme().base);
  painter.setPen(theme().muted);
  painter.drawText(tag, Qt::AlignCenter, words);
}

void Band::paint_marks(QPainter& painter, const TimeAxis& axis, const trace::Block* chosen) const {
  painter.save();
  painter.setRenderHint(QPainter::Antialiasing);
  const auto mark = [&](const trace::Block& block, const QColor& color, double size) {
    const QPointF tip(axis.left - 2, y_of(block.sm + 0.5));
    if (tip.y() < area_.top() || tip.y() > area_.bottom() + 1) return;
    painter.setPen(Qt::NoPen);
    painter.setBrush(color);
    painter.drawPolygon(QPolygonF{{tip, tip - QPointF(1.6 * size, size), tip - QPointF(1.6 * size, -size)}});
  };
  for (const trace::Block& block : level_.traced.trace->blocks)
    mark(block, theme().tint(theme().muted, 0.7), 3.5);
  if (chosen != nullptr) mark(*chosen, theme().text, 5);
  // An outline would hide a thinner row.
  if (chosen != nullptr && row_height() >= 5) {
    painter.setRenderHint(QPainter::Antialiasing, false);
    painter.setClipRect(QRect(axis.left, area_.top() - 1, axis.width, area_.height() + 2));
    painter.setPen(theme().text);
    painter.setBrush(Qt::NoBrush);
    for (const Track& track : level_.tracks) {
      if (static_cast<int>(track.top) != chosen->sm) continue;
      QRectF whole;
      for (const Track::Item& item : track.items) {
        if (item.bar->tile && item.bar->block == chosen->number) whole |= outline(axis, {&track, &item});
      }
      if (!whole.isEmpty()) painter.drawRect(whole.adjusted(0, -1, 0, 0));
    }
  }
  painter.restore();
}

}  // namespace tilewright::ui
