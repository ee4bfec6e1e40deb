#pragma once

#include <QString>
#include <cstdint>
#include <vector>

#include "jobs/curves.h"
#include "jobs/results.h"

namespace tilewright::ui {

using XAxis = jobs::SweepAxis;

/// The measurements of one schedule.
struct Curve {
  enum class Source : std::uint8_t {
    Live,    ///< Measured by this window.
    File,    ///< From a results file that the user opened.
    Sample,  ///< Shipped with the open sample.
  };

  Source source = Source::Live;
  QString name;
  XAxis x_axis;
  jobs::Results results;
  bool shown = true;
  int color = 0;

  [[nodiscard]] bool recorded() const { return source != Source::Live; }
  [[nodiscard]] bool can_share_plot(const Curve& other) const {
    return x_axis == other.x_axis && results.method == other.results.method;
  }
  /// The name, marked if it is a recording.
  [[nodiscard]] QString legend() const { return recorded() ? name + " (recorded)" : name; }
  /// "Recorded on NVIDIA H100, 2026-03-01"
  [[nodiscard]] QString provenance() const;
  /// Why cuBLAS is out of reach on its card, or empty.
  [[nodiscard]] QString handicap() const;
};

/// A curve for each schedule among the rows.
std::vector<Curve> curves_of(const jobs::Results& results, Curve::Source source);

/// "2048×512×512", with the batch in front if there is one.
QString sizes_text(const Measurement& measurement);

/// "2048×512×512 f16 nt"
QString shape_text(const Measurement& measurement);

/// "0.98× cuBLAS · 741 TFLOPS"
QString speed_text(const Measurement& measurement);

/// "after a kernel", "back to back", "sustained"
QString method_text(gpu::Method method);

/// Whether their bands overlap, or their medians are within 1%.
bool is_tie(const Measurement& a, const Measurement& b);

/// All that is known of a measurement, a fact a line.
QString describe(const Measurement& measurement, gpu::Method method);

/// A row's schedule, with the sizes, type, layout and knobs of its measurement written in.
Result<std::string> text_of(const jobs::ResultRow& row);

/// Whether `text` is a row's schedule but for sizes, type, layout and knobs.
bool is_schedule_of(const jobs::ResultRow& row, const std::string& text);

}  // namespace tilewright::ui
