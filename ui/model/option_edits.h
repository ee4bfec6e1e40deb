#pragma once

#include <string>
#include <vector>

#include <QStringList>
#include "schedule/steps.h"
#include "ui/model/loop_edits.h"

namespace tilewright::ui {

/// For each option of the step on that line, counted from 1, its usual values and its default; each in a
/// submenu.
std::vector<LoopEdit> option_edits(const std::string& text, int line);

/// A parameter's words, or some whole numbers of its range.
QStringList usual_values(const Parameter& parameter);

}  // namespace tilewright::ui
