#include "ui/timeline/track_painter.h"

#include <QImage>
#include <algorithm>

#include "ui/common/theme.h"

namespace tilewright::ui {

QColor color_of(trace::Activity activity) {
  using enum trace::Activity;
  const Theme& colors = theme();
  const QColor blue = colors.tint(colors.series_color(colors.dark ? 4 : 0), 0.9);
  const QColor amber = colors.series_color(1);
  switch (activity) {
    case Products: return blue;
    case InUse: return colors.tint(blue, 0.5);
    case Copy:
    case InFlight: return amber;
    case Prefetched: return colors.tint(amber, 0.35);
    case WaitFull: return colors.stall;
    case WaitEmpty: return colors.tint(colors.muted, 0.28);
    case Barrier: return colors.tint(colors.stall, 0.42);
    case Epilogue: return colors.series_color(2);
    case FixUp: return colors.series_color(6);
    case Reduction: return colors.series_color(3);
    case SideKernel: return colors.tint(colors.keyword, 0.8);
    case SetUp: break;
  }
  return colors.tint(colors.muted, 0.65);
}

QString caption_of(trace::Activity activity) {
  static constexpr std::array kCaptions{
      "set-up", "products", "copy",        "wait for data", "wait for a stage", "barrier", "reduction",
      "fix-up", "epilogue", "side kernel", "in flight",     "prefetched",       "in use"};
  static_assert(kCaptions.size() == static_cast<std::size_t>(trace::Activity::InUse) + 1);
  return kCaptions.at(static_cast<std::size_t>(activity));
}

TrackPainter::TrackPainter(const Track& track, const std::vector<QColor>& colors)
    : track_(&track), before_(1) {
  colors_.reserve(track.items.size());
  before_.reserve(track.items.size() + 1);
  for (const Track::Item& item : track.items) {
    const QColor& color = colors[item.label];
    colors_.push_back((item.shaded ? theme().tint(color, 0.8) : color).rgb());
    before_.push_back(ink_until(colors_.size() - 1, item.end));
  }
}

TrackPainter::Ink TrackPainter::ink_until(std::size_t index, double time) const {
  const Ink& ink = before_[index];
  if (index == colors_.size()) return ink;
  const double length = std::max(0.0, time - track_->items[index].begin);
  const QRgb color = colors_[index];
  return {ink[0] + (qRed(color) * length), ink[1] + (qGreen(color) * length),
          ink[2] + (qBlue(color) * length), ink[3] + length};
}

std::vector<TrackPainter::Run> TrackPainter::paint(QImage& image, const TimeAxis& axis, int top, int bottom,
                                                   int wide) const {
  std::vector<Run> runs;
  auto* const pixels = reinterpret_cast<QRgb*>(image.bits());  // Lines of 32-bit pixels have no padding.
  const std::ptrdiff_t stride = image.width();
  const auto fill = [&](int from, int to, QRgb color) {
    for (int y = top; y < bottom; ++y)
      std::fill(pixels + (y * stride) + from, pixels + (y * stride) + to, color);
  };
  const int right = axis.left + axis.width;
  for (int x = axis.left; x < right;) {
    const double from = axis.time_at(x);
    const double to = axis.time_at(x + 1);
    const std::size_t index = track_->first_after(from);
    if (index == colors_.size()) break;
    const Track::Item& item = track_->items[index];
    const auto column_of = [&](double time) {
      return std::clamp(static_cast<int>(axis.x_of(time)), x + 1, right);
    };
    if (item.begin >= to) {
      x = column_of(item.begin);
    } else if (item.begin <= from && item.end >= to) {
      const int stop = column_of(item.end);
      fill(x, stop, colors_[index]);
      if (stop - x >= wide) runs.push_back({&item, x, stop});
      x = stop;
    } else {
      const Ink first = ink_until(index, from);
      const Ink last = ink_until(track_->first_after(to), to);
      const double bare = (to - from) - (last[3] - first[3]);
      const auto mean = [&](int channel, int under) {
        return std::clamp(qRound((last[channel] - first[channel] + (under * bare)) / (to - from)), 0, 255);
      };
      const QRgb under = pixels[(top * stride) + x];
      fill(x, x + 1, qRgb(mean(0, qRed(under)), mean(1, qGreen(under)), mean(2, qBlue(under))));
      ++x;
    }
  }
  return runs;
}

}  // namespace tilewright::ui
