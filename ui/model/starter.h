#pragma once

#include <QString>
#include <QStringList>

#include "ir/workload.h"

namespace tilewright::ui {

inline constexpr auto kUntitled = "untitled.tw";

/// What a new schedule computes.
struct Starter {
  Sizes sizes{{1, 1024, 1024, 1024}};
  PerAxis<bool> dynamic;
  QString type = "f32";
  QString layout = "nn";
  int epilogue = 0;  ///< Into epilogue_names().
  QString problem;   ///< A problem file's text, in place of the type, the layout and the epilogue; or empty.
};

QStringList epilogue_names();

/// The declarations, with no steps yet.
QString starter_text(const Starter& starter);

/// A problem file with sizes in place of those that it leaves open, so that it can be worked on. Any other
/// text comes back as it is.
QString with_starter_sizes(const QString& text);

}  // namespace tilewright::ui
