#pragma once

#include <QString>
#include <string>

namespace tilewright::ui {

/// The cost model's error on shapes that it was not fitted to, as docs/analysis.md gives it.
inline constexpr int kMedianErrorPercent = 6;
inline constexpr int kNinetiethErrorPercent = 17;

/// "typically 6% off", or "of unknown error" where the model has not been scored: on another card, or for a
/// schedule that stages nothing.
QString estimate_error(const QString& card, const std::string& schedule);

/// A few sentences on what an estimate is worth.
QString estimate_caveat();

}  // namespace tilewright::ui
