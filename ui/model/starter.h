#pragma once

#include <QString>
#include <QStringList>

#include "ir/workload.h"

namespace tilewright::ui {

inline constexpr auto kUntitled = "untitled.tw";

/// What a new schedule computes.
struct Starter {
  Sizes sizes{{1, 1024, 1024, 1024}};
  bool dynamic_m = false;
  QString type = "f32";
  QString layout = "nn";
  int epilogue = 0;  ///< Into epilogue_names().
};

QStringList epilogue_names();

/// The declarations, with no steps yet.
QString starter_text(const Starter& starter);

/// A problem file with sizes in place of those that it leaves open, so that it can be worked on. Any other
/// text comes back as it is.
QString with_starter_sizes(const QString& text);

}  // namespace tilewright::ui
