#include "ui/explain/roofline_pane.h"

#include <algorithm>

#include "analyze/analyze.h"
#include "ui/common/text.h"
#include "ui/measure/chart.h"
#include "ui/model/runs.h"

namespace tilewright::ui {
namespace {

constexpr double kTera = 1e12;

Series roof(const QString& name, int color, double bytes_per_second, double peak, double left, double right) {
  const double ridge = peak / bytes_per_second;
  return {name,
          color,
          Series::Shape::Guide,
          {{left, left * bytes_per_second / kTera}, {ridge, peak / kTera}, {right, peak / kTera}}};
}

}  // namespace

RooflinePane::RooflinePane(Session& session, Runs& runs)
    : session_(session), runs_(runs), chart_(named("Roofline", new Chart)) {
  column(this)->addWidget(chart_);
  chart_->on_described([this](int id) { return tips_.value(id); });
  connect(&session, &Session::analyzed, this, [this] { invalidate(); });
  connect(&session, &Session::switched, this, [this] { invalidate(); });
  connect(&session, &Session::built, this,
          [this] { set_stale(session_.document().is_stale(session_.document().good())); });
  connect(&runs, &Runs::version_changed, this, [this] { invalidate(); });
}

void RooflinePane::refresh() {
  ChartData plot{"FLOP a byte", "TFLOPS", true, true};
  plot.placeholder = "No kernel to analyse.";
  tips_.clear();
  const analyze::Analysis* analysis = session_.analysis();
  if (analysis == nullptr || analysis->flops <= 0 || analysis->estimated_us <= 0)
    return chart_->set_data(plot);

  const Version* current = session_.document().version();
  // A speed is shown only under the roofs of the card that reached it.
  const Machine& machine = session_.machine();
  const CardSpec& card = analysis->card;
  const auto ran_on_card = [&](const Version& version) {
    return version.measurement && version.measurement->ok && version.measured_for == card.name &&
           version.measured_by == machine.method() && machine.spec_is_own() &&
           version.measurement->device == machine.card()->name;
  };
  const bool live = current != nullptr && ran_on_card(*current);
  const Measurement* measured = live ? &*current->measurement : runs_.recording();
  const QString kind = live ? "" : (measured != nullptr ? " (recorded)" : " (estimate)");
  const double ours =
      measured != nullptr ? measured->tflops() : analysis->flops / analysis->estimated_us / 1e6;
  const double at_dram = analysis->intensity(analysis->traffic.dram);
  const double at_l2 = analysis->intensity(analysis->traffic.l2);
  const double l2_rate = card.per_second(card.l2_bytes_per_cycle);
  double left = analysis->peak_flops / l2_rate;
  double right = analysis->peak_flops / card.dram_bytes_per_second;
  const auto point = [&](const QString& name, double intensity, double tflops) {
    left = std::min(left, intensity);
    right = std::max(right, intensity);
    tips_ << QString("%1: %2 TFLOPS at %3 FLOP a byte").arg(name, figure(tflops), figure(intensity));
    return ChartPoint{.x = intensity, .y = tflops, .id = static_cast<int>(tips_.size()) - 1};
  };

  Series earlier{"other versions, by L2", 3, Series::Shape::Dots};
  for (const Version& version : session_.document().history().versions()) {
    if (&version == current || !ran_on_card(version) || version.l2_intensity <= 0) continue;
    earlier.points.push_back(point(QString("v%1, ").arg(version.number) + version.change,
                                   version.l2_intensity, version.measurement->tflops()));
  }
  plot.series = {{"ours by DRAM" + kind, 0, Series::Shape::Dots, {point("Ours" + kind, at_dram, ours)}},
                 {"ours by L2" + kind, 1, Series::Shape::Dots, {point("Ours" + kind, at_l2, ours)}}};
  for (Series& series : plot.series) series.estimated = measured == nullptr;
  if (measured != nullptr && measured->cublas_us() > 0) {
    plot.series.push_back({"cuBLAS by DRAM" + kind,
                           Series::kBaseline,
                           Series::Shape::Dots,
                           {point("cuBLAS" + kind, at_dram, measured->tflops_at(measured->cublas_us()))}});
  }
  plot.series.push_back(
      roof("DRAM roof", 0, card.dram_bytes_per_second, analysis->peak_flops, left / 4, right * 4));
  plot.series.push_back(roof("L2 roof", 1, l2_rate, analysis->peak_flops, left / 4, right * 4));
  if (!earlier.points.empty()) plot.series.push_back(std::move(earlier));
  plot.caption = "Roofs and traffic are the model's, for " + qt(card.name) +
                 (measured != nullptr ? "; speeds from " + qt(measured->device) : "; nothing is measured");
  chart_->set_data(std::move(plot));
}

}  // namespace tilewright::ui
