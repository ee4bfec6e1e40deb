// Covering a range of sizes in the window.

#include <QInputDialog>
#include <QMenu>
#include <QTest>

#include "tests/ui/journeys/fixture.h"
#include "ui/measure/cover_pane.h"

namespace tilewright::ui {
namespace {

class CoverJourney : public WindowTest {
 protected:
  void cover(const QString& range) {
    user->open_sample("09_wgmma_and_tma.tw");
    user->show_pane("Cover");
    user->fill("Cover range", range);
    user->choose("Cover scope", "these knobs");
    user->command("Cover a range");
  }

  [[nodiscard]] const ChartData& plotted() const { return user->find<Chart>("Cover chart").chart_data(); }
};

TEST_F(CoverJourney, IsPlottedOpenedExportedSavedAndReopened) {
  cover("m=1..48");
  wait_until([&] {
    return user->shown("Cover summary").contains("for m = 1..48") && !user->window.runs().batch().busy();
  });
  EXPECT_THAT(user->shown("Cover summary"), AllOf(Holds("0.88× cuBLAS"), testing::Not(Holds("quick"))));
  EXPECT_THAT(plotted().caption, Holds("Measured live on Imaginary GPU"));
  EXPECT_LT(plotted().bands.front().from, 1);
  const std::size_t bands = plotted().bands.size();

  auto& chart = user->find<Chart>("Cover chart");
  QTest::qWait(20);
  EXPECT_GT(chart.pixel_of({.x = 48, .y = 1}).x(), chart.width() * 3 / 4);
  QTest::mouseClick(chart.canvas(), Qt::LeftButton, {},
                    chart.pixel_of(plotted().series.at(1).points.front()));
  wait_until([&] { return user->text().contains("serves 1"); });
  EXPECT_THAT(user->text(), AllOf(Holds("stages = 3"), Holds("size m = 1 dynamic")));

  user->click("Export cover");
  wait_until([&] { return user->shown("Preview").contains("1 <= call.m"); });
  user->find<QWidget>("Export dialog").close();

  Covering& covering = user->find<CoverPane>("Cover").covering();
  covering.save(covering.covers().front(), path("kept"));
  EXPECT_THAT(user->message(), Holds("Saved"));
  restart({path("kept/results.json")});
  wait_until([&] { return plotted().bands.size() == bands; });
  EXPECT_THAT(plotted().caption, Holds("Recorded on Imaginary GPU"));
}

TEST_F(CoverJourney, StopsAndRefusesWhatIsNoRange) {
  gpu->allowance = 0;
  cover("m=1..48");
  wait_until([&] { return gpu->started > 0; });
  user->click("Find");
  EXPECT_FALSE(user->window.runs().batch().busy());
  cover("m=48..1");
  EXPECT_THAT(user->message(), Holds("write 1..48"));
}

TEST_F(CoverJourney, WithoutAGpuItIsMarkedAsAnEstimate) {
  gpu->present = false;
  restart();
  cover("m=1..16");
  wait_until([&] { return user->shown("Cover summary").contains("nothing was measured"); });
  EXPECT_EQ(plotted().y_label, "Estimated µs");
}

TEST_F(CoverJourney, ASizesMenuEditsItsRanges) {
  user->open_sample("09_wgmma_and_tma.tw");
  const auto answer = [&](const QString& command, const QString& words) {
    on_dialog([words](QWidget& dialog) {
      static_cast<QInputDialog&>(dialog).setTextValue(words);
      static_cast<QInputDialog&>(dialog).accept();
    });
    entry(user->find<QMenu>("Menu of m"), {command}).trigger();
    user->settle();
  };
  answer("Largest value…", "8,192");
  answer("Ranges that it serves…", "1..16,33..48");
  EXPECT_THAT(user->text(), Holds(" dynamic max 8192 serves 1..16, 33..48\n"));
  EXPECT_TRUE(user->window.session().document().has_kernel());
  answer("Ranges that it serves…", "16..1");
  EXPECT_THAT(user->message(), Holds("write 1..16"));
  entry(user->find<QMenu>("Menu of m"), {"Known only at run time"}).trigger();
  EXPECT_THAT(user->text(), testing::Not(Holds("dynamic")));
}

}  // namespace
}  // namespace tilewright::ui
