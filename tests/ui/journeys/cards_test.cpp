#include <QMenu>
#include <QToolButton>

#include "tests/ui/journeys/fixture.h"
#include "ui/measure/chart.h"

namespace tilewright::ui {
namespace {

class Cards : public WindowTest {
 protected:
  void choose_card(const QString& name) {
    QMenu& menu = *user->find<QToolButton>("Machine").menu();
    emit menu.aboutToShow();
    entry(menu, {"Make kernels for a card", name}).trigger();
    user->finish();
  }

  [[nodiscard]] const ChartData& roofline() const { return user->find<Chart>("Roofline").chart_data(); }
};

TEST_F(Cards, ARecordingStandsOnlyBesideItsOwnCard) {
  gpu->present = false;
  restart();
  user->open_sample("08_swizzling.tw");
  user->show_pane("Roofline");
  user->finish();
  EXPECT_THAT(roofline().series.at(0).name, Holds("(recorded)"));
  EXPECT_THAT(user->shown("Summary"), Holds("Recorded"));
  for (const char* other : {"L40S", "H100 PCIe"}) {
    choose_card(other);
    EXPECT_THAT(roofline().series.at(0).name, Holds("(estimate)"));
    EXPECT_THAT(roofline().caption, Holds(other));
    EXPECT_THAT(user->shown("Summary"), testing::Not(Holds("Recorded")));
  }
}

TEST_F(Cards, AMeasurementStandsOnlyUnderItsOwnCardsRoofs) {
  user->open_sample("08_swizzling.tw");
  user->show_pane("Roofline");
  user->command("Measure");
  user->finish();
  EXPECT_THAT(roofline().caption, Holds("speeds from Imaginary GPU"));
  choose_card("L4");
  EXPECT_THAT(user->shown("Summary"), testing::Not(Holds("TFLOPS")));
  user->command("Measure");
  user->finish();
  EXPECT_THAT(user->shown("Summary"), Holds("TFLOPS"));
  EXPECT_THAT(roofline().caption, Holds("L4; nothing is measured"));
}

TEST_F(Cards, SchedulesFollowTheChosenOnesSmCount) {
  user->open_sample("hopper_split_k.tw");
  const QString on_h100 = user->shown("CUDA");
  choose_card("H20");
  EXPECT_NE(user->shown("CUDA"), on_h100);
}

TEST_F(Cards, ASlowCompileShowsAndCanBeCancelled) {
  gpu->compiles_end = false;
  user->open_sample("08_swizzling.tw");
  wait_until([&] { return user->shown("Activity") == "Compiling"; });
  user->click("Cancel");
  EXPECT_FALSE(user->window.session().compiling());
  EXPECT_THAT(user->shown("Activity"), Holds("Imaginary GPU"));
}

}  // namespace
}  // namespace tilewright::ui
