#include <QAbstractButton>
#include <QMenu>

#include "tests/ui/journeys/fixture.h"
#include "ui/measure/chart.h"
#include "ui/see/tile_picture.h"
#include "ui/timeline/timeline_view.h"
#include "ui/window/headline.h"

namespace tilewright::ui {
namespace {

class Groups : public WindowTest {
 protected:
  void SetUp() override {
    WindowTest::SetUp();
    entry(user->find<QMenu>("Problem menu"), {"moe"}).trigger();
    user->settle();
    user->window.session().override_with(
        {.sizes = {{4, 300, 128, 128}}, .knobs = {{"blocks", "1"}, {"tile_n", "64"}}});
    user->settle();
  }

  [[nodiscard]] QString caption() const {
    user->show_pane("Tiles");
    user->settle();
    return user->find<TilePicture>("Tiles").caption();
  }
};

TEST_F(Groups, TheTilesShowTheGroupsAndTheirPadding) {
  user->type_over("by ends", "by ends counts 129, 0, 128, 43");
  user->settle();
  EXPECT_EQ(user->find<QAbstractButton>("Routing").text().trimmed(), "counts");
  EXPECT_THAT(caption(), AllOf(Holds("8 tiles of 128×64"),
                               Holds("4 groups, 1 empty. Hatched: padding, 41% of the rows.")));
  auto& picture = user->find<TilePicture>("Tiles");
  const QRect bars = picture.groups_area().toRect();
  Driver::move_mouse(picture, bars.topLeft() + QPoint(2, 2));
  EXPECT_EQ(picture.caption(),
            "Group 0 has 129 rows.\nIt takes 2 row tiles of 128, with 127 rows of padding.");
  Driver::move_mouse(picture, bars.center() - QPoint(9, 0));
  EXPECT_THAT(picture.caption(), Holds("Group 1 has no rows"));
  user->command("Trace");
  user->finish();
  EXPECT_FALSE(user->find<TimelineView>("Timeline view").bands().empty());

  entry(user->find<QMenu>("Routing menu"), {"Deal again"}).trigger();
  user->settle();
  EXPECT_THAT(user->text(), Holds("group m by ends seed 2\n"));
  entry(user->find<QMenu>("Problem menu"), {"C = A @ B"}).trigger();
  user->settle();
  EXPECT_FALSE(user->find<QAbstractButton>("Routing").isVisible());
}

TEST_F(Groups, TheHeadlineSaysAllOfItsCaptionBesideTheRoutingButton) {
  EXPECT_THAT(user->find<Headline>("Headline").caption(), Holds("f unknown error"));
  EXPECT_TRUE(user->find<QWidget>("Primary").isVisible());
}

TEST_F(Groups, ASweepRunsOverTheSkew) {
  sweep("skew", "0, 1, 2.5");
  const ChartData& plot = user->find<Chart>("Speed chart").chart_data();
  ASSERT_FALSE(plot.series.empty());
  ASSERT_THAT(plot.series[0].points, testing::SizeIs(3));
  EXPECT_EQ(plot.series[0].points[2].x, 2.5);
  user->sweep("skew", "1, much");
  EXPECT_THAT(user->message(), Holds("it must be a number from 0 to 16"));
}

}  // namespace
}  // namespace tilewright::ui
