#include "ui/see/group_marks.h"

#include <algorithm>

#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace tilewright::ui {

void paint_groups(QPainter& painter, const GroupLayout& layout, const QRectF& a, const QRectF& c) {
  const double scale = c.height() / static_cast<double>(layout.padded_rows());
  const auto strip = [&](const QRectF& area, std::int64_t top, std::int64_t bottom) {
    return QRectF(area.left(), area.top() + (scale * static_cast<double>(top)), area.width(),
                  scale * static_cast<double>(bottom - top));
  };
  painter.save();
  // Strips thinner than a pixel then tint it by their share.
  painter.setRenderHint(QPainter::Antialiasing);
  for (bool shaded = false; const GroupLayout::Band& band : layout.bands) {
    if (std::exchange(shaded, !shaded))
      painter.fillRect(strip(a, band.top, band.bottom), theme().tint(theme().muted, 0.36));
    for (const QRectF& area : {a, c}) {
      const QRectF padding = strip(area, band.top + band.rows, band.bottom);
      painter.fillRect(padding, theme().base);
      painter.fillRect(padding, QBrush(theme().error, Qt::Dense4Pattern));
    }
  }
  painter.restore();
}

QString describe_groups(const GroupLayout& layout) {
  const std::int64_t empty = layout.groups - std::ssize(layout.bands);
  return QString("%1%2. Hatched: padding, %3% of the rows.")
      .arg(count_text(layout.groups, "group"), empty > 0 ? QString(", %1 empty").arg(empty) : QString())
      .arg(100 * layout.waste(), 0, 'f', 0);
}

QString describe_grouped_tile(const Tiling& tiling, const Tiling::Corner& corner) {
  const GroupLayout::Band& band = tiling.groups.band_at(corner.m);
  const std::int64_t before = corner.m - band.top;
  const std::int64_t rows = std::min(tiling.tile.m, band.rows - before);
  return QString("%1 of group %2 from row %3; columns %4 to %5.")
      .arg(count_text(std::max<std::int64_t>(rows, 0), "row"))
      .arg(band.group)
      .arg(band.first_row + before)
      .arg(corner.n)
      .arg(corner.n + tiling.tile.n - 1);
}

}  // namespace tilewright::ui
