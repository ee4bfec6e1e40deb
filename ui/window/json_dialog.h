#pragma once

#include <QString>

class QJsonObject;
class QWidget;

namespace tilewright::ui {

/// Shows what a command printed as a tree, for those that have no pane of their own.
void show_json(QWidget* parent, const QString& title, const QJsonObject& object);

}  // namespace tilewright::ui
