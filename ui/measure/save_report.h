#pragma once

#include <QString>
#include <vector>

#include "ui/model/curve.h"

class QWidget;

namespace tilewright::ui {

class Session;

/// Writes the measured curves that are shown as one HTML page, and says so or why not.
void save_report(Session& session, const std::vector<Curve>& curves, const QString& path);

/// The same, having asked where.
void ask_to_save_report(Session& session, const std::vector<Curve>& curves, QWidget* parent);

}  // namespace tilewright::ui
