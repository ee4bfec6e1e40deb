#pragma once

#include <QString>
#include <cstdint>
#include <vector>

#include "explore/shapes.h"
#include "ui/model/curve.h"

namespace tilewright::ui {

/// What a sweep varies, and over which values.
struct SweepPlan {
  enum class Kind : std::uint8_t { Sizes, Knob, Shapes, Skew };

  Kind kind = Kind::Sizes;
  QString key;     ///< "m=n=k", a knob's name or a list's path.
  QString values;  ///< As typed: "256..8192", "2, 3", "tokens=1..4096 random 8 seed 3".

  bool operator==(const SweepPlan&) const = default;
  [[nodiscard]] XAxis x_axis() const;
  /// At least one. It reads the list, which may be a log of many megabytes, and puts its warnings in
  /// `warnings`.
  [[nodiscard]] Result<std::vector<explore::Shape>> points(QString& warnings) const;
};

/// A shape list, which may be a sample or what `shapes --json` prints. A refusal names the file and the line.
Result<explore::ShapeList> read_list(const QString& path, const explore::ListSettings& settings,
                                     QString& warnings);

/// The name of a config.json's folder, or of another list's file.
QString model_name(const QString& path);

}  // namespace tilewright::ui
