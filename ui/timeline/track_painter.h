#pragma once

#include <QColor>
#include <QRect>
#include <array>
#include <vector>

#include "ui/timeline/level.h"
#include "ui/timeline/time_axis.h"

class QImage;

namespace tilewright::ui {

/// Arithmetic is blue, copies are amber, and a wait for data is red.
QColor color_of(trace::Activity activity);
/// A word or two, for the legend and for narrow spans.
QString caption_of(trace::Activity activity);

/// Draws a track at a cost that goes by its pixels, not its spans. A pixel that several spans share takes the
/// mean of their colours by time, so a wait looks as large as it is at any zoom.
class TrackPainter {
 public:
  /// `colors` has one for each label. The track must outlive this.
  TrackPainter(const Track& track, const std::vector<QColor>& colors);

  struct Run {
    const Track::Item* item = nullptr;
    int left = 0;
    int right = 0;
  };
  /// Fills lines `top` to `bottom` - 1 of an RGB32 image. Returns the items that are at least `wide` pixels.
  std::vector<Run> paint(QImage& image, const TimeAxis& axis, int top, int bottom, int wide) const;

 private:
  /// Red, green, blue and 1, each summed over time.
  using Ink = std::array<double, 4>;

  /// From the start to `time`, at which `index` is the first item not to have ended.
  [[nodiscard]] Ink ink_until(std::size_t index, double time) const;

  const Track* track_;
  std::vector<QRgb> colors_;  ///< Of each item.
  std::vector<Ink> before_;   ///< Each item, and the end.
};

}  // namespace tilewright::ui
