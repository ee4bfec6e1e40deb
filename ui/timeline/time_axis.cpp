#include "ui/timeline/time_axis.h"

#include <algorithm>
#include <cmath>

#include "ui/common/text.h"

namespace tilewright::ui {

double TimeAxis::x_of(double time) const {
  return left + std::clamp((time - begin) / per_pixel(), -1.0, width + 1.0);
}

void TimeAxis::show(double from, double length, double limit) {
  const double shortest = std::max(0.02, limit * 1e-8);
  limit = std::max(limit, shortest);
  length = std::clamp(length, shortest, limit);
  begin = std::clamp(from, 0.0, limit - length);
  end = begin + length;
}

std::vector<TimeAxis::Tick> TimeAxis::ticks(int spacing) const {
  const double least = spacing * per_pixel();
  double step = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {2.0, 2.5, 2.0}) {
    if (step < least) step *= factor;
  }
  const bool in_milliseconds = step >= 100 && end >= 2000;
  const double unit = in_milliseconds ? 1000 : 1;
  const int decimals = std::max(0, static_cast<int>(std::ceil(-std::log10(step / unit) - 1e-9)));
  std::vector<Tick> all;
  for (auto index = std::llround(std::ceil(begin / step)); static_cast<double>(index) * step <= end;
       ++index) {
    const double time = static_cast<double>(index) * step;
    all.push_back({time, QString::number(time / unit, 'f', decimals) + (in_milliseconds ? " ms" : " µs")});
  }
  return all;
}

QString duration_text(double microseconds) {
  if (microseconds < 1) return QString::number(microseconds * 1000, 'f', 0) + " ns";
  return microseconds < 1000 ? figure(microseconds) + " µs" : figure(microseconds / 1000) + " ms";
}

}  // namespace tilewright::ui
