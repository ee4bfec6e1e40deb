#pragma once

#include <QString>
#include <vector>

namespace tilewright::ui {

/// Which microseconds lie at which pixels.
struct TimeAxis {
  double begin = 0;
  double end = 1;
  int left = 0;
  int width = 1;

  [[nodiscard]] double per_pixel() const { return (end - begin) / width; }
  [[nodiscard]] double time_at(double x) const { return begin + ((x - left) * per_pixel()); }
  /// Kept within a pixel of the axis, so that it fits an int however deep the zoom.
  [[nodiscard]] double x_of(double time) const;

  /// Shows `length` microseconds from `from`, as far as they lie within 0 to `limit`.
  void show(double from, double length, double limit);

  struct Tick {
    double time = 0;
    QString text;
  };
  /// Round times, at least `spacing` pixels apart.
  [[nodiscard]] std::vector<Tick> ticks(int spacing) const;
};

/// "84 ns", "12.3 µs", "1.20 ms"
QString duration_text(double microseconds);

}  // namespace tilewright::ui
