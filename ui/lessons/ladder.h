#pragma once

#include <QTreeWidget>
#include <functional>

namespace tilewright::ui {

struct Lesson;

/// A row for each lesson, with its recorded speed and gain.
QTreeWidget* new_ladder(std::function<void(const Lesson&)> chosen);

/// Reads the recordings into it, unless it has them, and selects the lesson's row.
void show_on_ladder(QTreeWidget& ladder, const Lesson& lesson);

}  // namespace tilewright::ui
