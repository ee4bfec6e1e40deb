// A model's layers, estimates, and rates in bytes.

#include <QFileInfo>
#include <QLineEdit>
#include <QSpinBox>
#include <QTreeWidget>
#include <algorithm>

#include "jobs/estimate.h"
#include "support/file.h"
#include "tests/ui/journeys/fixture.h"
#include "ui/common/text.h"
#include "ui/measure/heat_map.h"
#include "ui/measure/speed_pane.h"
#include "ui/model/estimates.h"
#include "ui/model/samples.h"
#include "ui/pages/model_page.h"
#include "ui/window/headline.h"
#include "ui/window/panes.h"

namespace tilewright::ui {
namespace {

class ModelJourney : public WindowTest {
 protected:
  /// Opens two layers, and presses that button.
  void serve(const QString& command) {
    restart({write("net.csv",
                   "name,m,n,k,dtype,layout,count\nhead,4,64,64,f16,nt,1\nup,tokens,256,128,f16,nt,3\n")});
    wait_until([&] { return layers().topLevelItemCount() == 2; });
    user->fill("Tokens", "8, 16");
    emit user->find<QLineEdit>("Tokens").editingFinished();
    wait_until([&] { return model().tokens().size() == 2; });
    user->find<QSpinBox>("Model seconds").setValue(2);
    user->click(command);
    user->finish();
  }

  [[nodiscard]] QTreeWidget& layers() const { return user->find<QTreeWidget>("Layers"); }
  [[nodiscard]] ModelRun& model() const { return user->find<ModelPage>("Model").model(); }

  void export_all() {
    model().export_to(path("out"));
    wait_until([&] { return !user->message().isEmpty(); });
    EXPECT_THAT(user->message(), Holds("Exported 2 launchers"));
    EXPECT_THAT(read("out/up.cu"), Holds("cudaError_t up("));
  }
};

TEST_F(ModelJourney, AConfigShowsItsLayersByWeight) {
  restart({"tests/core/explore/models/gpt2.json"});
  wait_until([&] { return layers().topLevelItemCount() == 5; });
  EXPECT_TRUE(layers().isVisible());
  EXPECT_GT(layers().topLevelItem(0)->text(1).chopped(1).toDouble(),
            layers().topLevelItem(4)->text(1).chopped(1).toDouble());
}

TEST_F(ModelJourney, AllLayersAreTunedTotalledExportedAndOpened) {
  serve("Tune all");
  const Series& total = chart_named("Model chart").series.at(0);
  ASSERT_EQ(total.points.size(), 2);
  EXPECT_THAT(total.points[1].y, AllOf(testing::Ge(0.799), testing::Le(0.881)));
  ASSERT_EQ(layers().topLevelItemCount(), 3);
  EXPECT_THAT(layers().topLevelItem(2)->text(5), Holds(ratio_text(total.points[1].y)));
  export_all();
  EXPECT_THAT(read("out/results.json"), Holds("Imaginary GPU"));
  emit layers().itemDoubleClicked(layers().topLevelItem(0), 5);
  EXPECT_THAT(user->text(), AllOf(Holds("size m = 16"), Holds("size n = 256")));
}

TEST_F(ModelJourney, WithNoGpuACoverIsAnEstimate) {
  gpu->present = false;
  serve("Cover all");
  EXPECT_THAT(layers().topLevelItem(0)->text(4), Holds("≈"));
  EXPECT_TRUE(chart_named("Model chart").series.at(0).estimated);
  export_all();
  EXPECT_THAT(read("out/up_1.tw"), Holds("serves 8"));
  EXPECT_FALSE(QFileInfo::exists(path("out/results.json")));
}

using Estimating = WindowTest;

TEST_F(Estimating, WithNoGpuAnEditAndASweepGetMarkedEstimates) {
  gpu->present = false;
  restart();
  user->click("stages=3");
  EXPECT_THAT(user->shown("Summary"), Holds("Estimate: ≈ "));
  EXPECT_THAT(user->find<Headline>("Headline").text(), Holds("Estimate, typically 6% off"));
  sweep("m", "512, 1024");
  const ChartData& plot = chart_named("Speed chart");
  ASSERT_EQ(plot.series.size(), 1);
  EXPECT_TRUE(plot.series[0].estimated);
  EXPECT_EQ(plot.series[0].name, "hopper_persistent v2 (estimate)");
  EXPECT_GT(plot.series[0].points.at(1).y, 100);
  EXPECT_THAT(plot.x_label, Holds("n = 4096, k = 4096, f16 nt"));
  EXPECT_EQ(plot.caption, "Estimate for H100 SXM, typically 6% off");
  EXPECT_FALSE(user->window.panes().speed().save(path("a.json")));
  EXPECT_THAT(user->message(), Holds("holds no estimates"));
  user->command("Save a report");
  EXPECT_THAT(user->message(), Holds("A report needs measurements"));
}

TEST_F(Estimating, TheHistoryHasEachVersionsEstimateForTheChosenCardOnly) {
  user->open_sample("08_swizzling.tw");
  user->click("swizzled=0");
  user->show_pane("History");
  const auto time = [&](int row) { return user->find<QTreeWidget>("History").topLevelItem(row)->text(3); };
  ASSERT_THAT(time(0), Holds("≈ "));
  EXPECT_GT(time(0).mid(2).toDouble(), time(1).mid(2).toDouble());
  user->window.session().machine().choose_spec(find_card("L4").value());
  user->settle();
  EXPECT_THAT(time(0), Holds("≈ "));
  EXPECT_EQ(time(1), "");
}

TEST_F(Estimating, ASearchAtEachPointGivesAnEstimatedCurve) {
  gpu->present = false;
  restart();
  user->open_sample("09_wgmma_and_tma.tw");
  user->fill("Sweep values", "1024, 2048");
  user->choose("Search scope", "the knobs, at each point of the sweep");
  user->command("Tune");
  wait_until([&] { return user->window.runs().curves().back().results.rows.size() == 2; });
  user->show_pane("Speed");
  const std::vector<Series>& series = chart_named("Speed chart").series;
  const auto tuned = std::ranges::find(series, true, &Series::estimated);
  ASSERT_NE(tuned, series.end());
  EXPECT_EQ(tuned->points.size(), 2);
  EXPECT_THAT(chart_named("Speed chart").caption, Holds("Estimate for"));
}

TEST_F(Estimating, TheHeatMapFillsWhatTheSearchSkipped) {
  const auto trial = [&](const char* stages, const char* tile) {
    return Trial{"a.tw", user->text().toStdString(), {{"stages", stages}, {"tile_n", tile}}, 100};
  };
  HeatMap map({});
  map.show_trials({trial("2", "256"), trial("6", "64")}, "stages", "tile_n");
  map.estimate_gaps(typical_card(default_target()));
  wait_until([&] { return map.trial_at(6, 3) != nullptr; });
  EXPECT_TRUE(map.trial_at(0, 0)->skipped && map.trial_at(0, 0)->us > 0);
  EXPECT_FALSE(map.trial_at(4, 0)->skipped);
  EXPECT_GT(map.trial_at(1, 1)->us, 0) << "no trial had either of these values";
  EXPECT_THAT(map.trial_at(6, 3)->failure, Holds("shared memory"));
}

TEST(Estimates, StateTheErrorThatTheManualGives) {
  EXPECT_THAT(qt(read_file("docs/analysis.md", 1 << 20).value()),
              Holds(QString("| %1% | %2% |").arg(kMedianErrorPercent).arg(kNinetiethErrorPercent)));
  EXPECT_EQ(estimate_error("H100 SXM",
                           find_problem("w4a16").value().text + "size m = 1\nsize n = 8\nsize k = 128\n"),
            "of unknown error");
}

TEST_F(Estimating, TheErrorIsUnknownForKernelsThatTheModelWasNotScoredOn) {
  const std::string dense = find_sample("hopper_persistent.tw")->text.toStdString();
  const auto provenance = [](const std::vector<std::string>& texts) {
    Curve curve{.source = Curve::Source::Estimate, .results = {.card = {.name = "H100 SXM"}}};
    for (const std::string& text : texts)
      curve.results.rows.push_back(jobs::estimate_point("a.tw", text, {}, typical_card(default_target())));
    return curve.provenance();
  };
  for (const char* name : {"19_gating.tw", "20_experts.tw", "hopper_converted.tw", "hopper_fp8_experts.tw"})
    EXPECT_THAT(provenance({dense, find_sample(name)->text.toStdString()}), Holds("typically")) << name;
  EXPECT_THAT(provenance({dense, find_sample("01_naive.tw")->text.toStdString()}), Holds("of unknown error"));
}

TEST(Figures, KeepThreeDigitsWhenTheyRoundUp) {
  EXPECT_EQ(figure(99.96), "100");
  EXPECT_EQ(figure(99.94), "99.9");
  EXPECT_EQ(figure(0.09999), "0.100");
}

using FewRows = WindowTest;

TEST_F(FewRows, AreSweptOverMUnlessTheUserHasChosen) {
  const auto plan = [&] { return user->window.runs().plan().key + " " + user->window.runs().plan().values; };
  user->open_sample("hopper_converted.tw");
  EXPECT_EQ(plan(), "m 1..64");
  user->open_sample("hopper_persistent.tw");
  EXPECT_EQ(plan(), "m=n=k 256..8192");
  user->fill("Sweep values", "512");
  user->open_sample("hopper_converted.tw");
  EXPECT_EQ(plan(), "m=n=k 512");
}

TEST_F(FewRows, ArePlottedInBytesUnderTheMemorysRoof) {
  user->open_sample("w4a16.tw");
  sweep("m", "1, 16");
  const ChartData& plot = chart_named("Speed chart");
  EXPECT_EQ(plot.y_label, "GB/s");
  const double bytes = (1024 * 1024 / 2.0) + (1024 * 8 * 2) + (2 * 16 * 1024 * 2);
  const double seconds = 2.0 * 16 * 1024 * 1024 / 100e12;
  EXPECT_NEAR(plot.series.at(0).points.at(1).y, bytes / seconds / 1e9, 1e-6);
  EXPECT_EQ(plot.series.back().name, "memory roof, 3000");
  user->choose("Metric", "TFLOPS");
  EXPECT_EQ(plot.y_label, "TFLOPS");
}

}  // namespace
}  // namespace tilewright::ui
