#pragma once

#include <QPainter>
#include <QString>

#include "ui/model/tiling.h"

// What the tile picture adds for a grouped problem.

namespace tilewright::ui {

/// Shades the groups by turns in A, and hatches their padding in A and C.
void paint_groups(QPainter& painter, const GroupLayout& layout, const QRectF& a, const QRectF& c);

QString describe_groups(const GroupLayout& layout);
QString describe_grouped_tile(const Tiling& tiling, const Tiling::Corner& corner);

}  // namespace tilewright::ui
