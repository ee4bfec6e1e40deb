#pragma once

// Strings and numbers as the window shows them.

#include <QString>
#include <cstdint>
#include <string_view>

namespace tilewright::ui {

// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it
inline QString qt(std::string_view text) { return QString::fromUtf8(text.data(), std::ssize(text)); }

/// Three significant digits, and never an exponent: "741", "12.3", "0.0456".
QString figure(double value);

/// "173 µs", "35.3 ms", "152 s"
QString call_time_text(double us);

/// "0.98×"
QString ratio_text(double ratio);

/// "208 KiB", "96 B"
QString bytes_text(std::int64_t bytes);

/// "1 thread", "1,024 threads"
QString count_text(std::int64_t count, const QString& noun);

/// The core's help and advice, in which code stands between backticks, as markup.
QString rich_text(std::string_view text);

/// Plain text as a tool tip, which wraps and is never taken for markup.
QString as_tip(const QString& text);

}  // namespace tilewright::ui
