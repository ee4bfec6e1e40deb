#pragma once

// The samples are compiled into the program, so it finds them wherever it runs.

#include <QString>
#include <optional>
#include <vector>

#include "jobs/results.h"

namespace tilewright::ui {

struct Sample {
  QString group;  ///< "Lessons", "Samples", "Built-in schedules" or "Problems".
  QString name;   ///< "hopper_persistent.tw"
  QString text;

  /// Its opening comment.
  [[nodiscard]] QString summary() const;
};

/// Group by group, in the order of their names.
const std::vector<Sample>& samples();

const Sample* find_sample(const QString& name);

/// The lesson `offset` places on from the one of that name, or null.
const Sample* neighbouring_lesson(const QString& name, int offset);

/// What was once measured for the sample of that name.
std::optional<jobs::Results> recorded_results(const QString& name);

/// The shape lists among the samples, as paths that QFile opens.
QStringList sample_shape_lists();

}  // namespace tilewright::ui
