#pragma once

#include <QString>

class QWidget;

namespace tilewright::ui {

/// Opens a page of the manual, such as "steps.md" or "window.md#keys", which is compiled into the program.
void show_help(QWidget* parent, const QString& page);

}  // namespace tilewright::ui
