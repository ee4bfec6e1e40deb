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
    Live,      ///< Measured by this window.
    Estimate,  ///< By the cost model. Its rows have times, and none is `ok`.
    File,      ///< From a file, the library or an earlier start.
    Sample,    ///< Shipped with the open sample.
  };

  Source source = Source::Live;
  QString name;
  XAxis x_axis;
  jobs::Results results;
  bool shown = true;
  int color = 0;

  [[nodiscard]] bool recorded() const { return source == Source::File || source == Source::Sample; }
  [[nodiscard]] bool estimated() const { return source == Source::Estimate; }
  [[nodiscard]] bool has_time(const jobs::ResultRow& row) const {
    return estimated() ? row.measurement.us() > 0 : row.measurement.ok;
  }
  [[nodiscard]] bool can_share_plot(const Curve& other) const {
    return x_axis == other.x_axis && results.method == other.results.method;
  }
  /// The name, marked if it is a recording or an estimate.
  [[nodiscard]] QString legend() const;
  /// "Recorded on NVIDIA H100, 2026-03-01"
  [[nodiscard]] QString provenance() const;
  /// Why cuBLAS is out of reach on its card, or empty.
  [[nodiscard]] QString handicap() const;
};

/// A curve for each schedule among the rows.
std::vector<Curve> curves_of(const jobs::Results& results, Curve::Source source);

/// Gives a curve a colour and a legend that none of the others has.
void set_apart(Curve& curve, const std::vector<Curve>& others);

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
