#pragma once

#include <QIcon>
#include <cstdint>
#include "ui/common/theme.h"

namespace tilewright::ui {

enum class Glyph : std::uint8_t {
  Samples,
  Live,
  Check,
  Measure,
  Sweep,
  Tune,
  Export,
  Lessons,
  New,
  Model,
  Chip,
  Star
};

/// A line drawing that takes the theme's colours whenever it is painted.
QIcon icon(Glyph glyph, QColor Theme::* color = &Theme::text);

}  // namespace tilewright::ui
