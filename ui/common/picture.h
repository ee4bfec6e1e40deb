#pragma once

#include <QSize>
#include <QString>
#include <functional>

#include "support/result.h"

class QPaintDevice;
class QWidget;

namespace tilewright::ui {

/// Something that can be drawn again, on any device.
struct Picture {
  QSize size;
  std::function<void(QPaintDevice&)> draw;
};

/// Writes a PNG, an SVG or a PDF, by the path's ending.
Result<void> save_picture(const Picture& picture, const QString& path);

/// Lets a right click on `widget` copy or save a picture: by default, the widget as it looks.
void offer_picture(QWidget* widget, const std::function<Picture()>& picture = {});

/// Asks where to save. The ending follows the chosen filter. Empty if the user cancels.
QString ask_for_path(QWidget* parent, const QString& title, const QString& name, const QString& filters);

inline constexpr auto kPictureFilters = "PNG picture (*.png);;SVG drawing (*.svg);;PDF drawing (*.pdf)";

}  // namespace tilewright::ui
