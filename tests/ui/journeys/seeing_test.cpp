#include <QAbstractButton>
#include <QComboBox>
#include <QSlider>
#include <QTest>
#include <QTreeWidget>
#include <set>

#include "tests/ui/journeys/fixture.h"
#include "ui/common/diff.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/edit/schedule_editor.h"
#include "ui/explain/advice_pane.h"
#include "ui/model/samples.h"
#include "ui/model/starter.h"
#include "ui/see/tile_picture.h"

namespace tilewright::ui {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

using Seeing = WindowTest;

QString marked_text(const CodeView& view, CodeView::Mark mark = CodeView::Mark::Linked) {
  QString lines;
  for (const int line : view.marks(mark)) lines += view.text(line);
  return lines;
}

Tiling tiling_for(const QString& text, const Overrides& overrides = {}) {
  return tiling_of(read_schedule(text.toStdString(), overrides).value());
}

TEST_F(Seeing, PointingLightsTheCounterpartsInEveryPane) {
  user->finish();
  auto& nest = user->find<CodeView>("Loop nest");
  auto& cuda = user->find<CodeView>("CUDA");
  auto& ptx = user->find<CodeView>("PTX");
  user->point_at(user->editor(), "As = cache_read");
  EXPECT_THAT(marked_text(nest), Holds("As"));
  EXPECT_THAT(marked_text(cuda), AllOf(Holds("As"), Not(Holds("wgmma"))));
  ASSERT_EQ(ptx.marks(CodeView::Mark::Linked).size(), cuda.marks(CodeView::Mark::Linked).size());

  user->point_at(user->editor(), "tensorize(");
  const int product = cuda.marks(CodeView::Mark::Linked).at(0);
  user->point_at(user->editor(), "size m");
  EXPECT_EQ(marked_text(cuda), "");
  user->show_pane("PTX");
  user->point_at(ptx, QString("line%1;").arg(product));
  EXPECT_THAT(cuda.marks(CodeView::Mark::Linked), ElementsAre(product));
  EXPECT_THAT(marked_text(user->editor()), Holds("tensorize("));
  EXPECT_THAT(user->shown("SASS"), Holds("nvdisasm is missing"));
}

TEST_F(Seeing, TheSliderReplaysStepsAndThenPasses) {
  auto& slider = user->find<QSlider>("Step");
  const QString whole = user->shown("Loop nest");
  wait_until([&] { return slider.maximum() > slider.value(); });
  QTest::keyClick(&slider, Qt::Key_Home);
  EXPECT_EQ(user->shown("Step title"), "The plain nest");
  EXPECT_THAT(user->shown("Loop nest"), Not(Holds("mo")));
  QTest::keyClick(&slider, Qt::Key_Right);
  EXPECT_THAT(user->shown("Step title"), Holds("split(m, 2, 2, 64)"));
  EXPECT_THAT(marked_text(user->find<CodeView>("Loop nest"), CodeView::Mark::Added),
              AllOf(Holds("mw"), Not(Holds("for n "))));
  EXPECT_THAT(marked_text(user->editor()), Holds("split(m,"));
  QTest::keyClick(&slider, Qt::Key_End);
  EXPECT_THAT(user->shown("Step title"), Holds("Pass "));
  user->click("Whole");
  EXPECT_EQ(user->shown("Loop nest"), whole);
}

TEST_F(Seeing, TheTilePictureTellsWhatAThreadDoes) {
  user->open_sample("04_register_tiles.tw");
  auto& picture = user->find<TilePicture>("Tiles");
  EXPECT_THAT(picture.caption(), Holds("256 tiles of 128×128, each for 256 threads"));
  Driver::move_mouse(picture, picture.block_area().bottomRight().toPoint() - QPoint(2, 2));
  EXPECT_EQ(
      picture.caption(),
      "Thread 255 (warp 7, lane 31) writes 64 elements of C.\nIt reads 8 rows of A and 8 columns of B.");
  user->type_over("size m = 2048", "size m = 1000");
  EXPECT_THAT(picture.caption(), Holds("past the edge"));
}

TEST_F(Seeing, ResourcesStandBesideTheirLimits) {
  user->finish();
  user->show_pane("Resources");
  const auto value = [&](const char* what) {
    return user->find<QTreeWidget>("Resources")
        .findItems(what, Qt::MatchExactly | Qt::MatchRecursive)
        .at(0)
        ->text(1);
  };
  EXPECT_EQ(value("Threads"), "384 of 1,024");
  EXPECT_EQ(value("Registers"), "77 of 168");
  EXPECT_EQ(value("As"), "64 KiB");
  EXPECT_THAT(value("Shared memory"), Holds("of 227 KiB"));
}

TEST_F(Seeing, BadgesShowAConflictAndAdviceRemovesIt) {
  user->open_sample("07_tensor_cores.tw");
  const auto conflicts = [&] {
    return std::ranges::count_if(user->find<CodeView>("Loop nest").badges(), [](const auto& badge) {
      return badge.second.tip.contains("bank conflicts");
    });
  };
  const auto before = conflicts();
  EXPECT_GT(before, 0);
  EXPECT_THAT(user->find<CodeView>("CUDA").badges(), Not(IsEmpty()));
  user->show_pane("Memory");
  EXPECT_THAT(user->find<QComboBox>("Access").currentText(), Holds("4-way bank conflicts"));
  user->show_pane("Advice");
  wait_until([&] { return !user->find<AdvicePane>("Advice").thinking(); });
  user->click("Apply");
  EXPECT_LT(conflicts(), before);
}

TEST_F(Seeing, TheDarkThemeReachesTheCodeAndThePlot) {
  user->command("Dark theme");
  for (const char* name : {"CUDA", "Speed chart", "Tiles"}) {
    QApplication::processEvents();
    const QImage picture = user->find<QWidget>(name).grab().toImage();
    EXPECT_EQ(picture.pixelColor(1, 1), theme().base) << name;
  }
  EXPECT_LT(theme().base.lightness(), 64);
}

TEST(TilingOf, BlocksWalkInBandsAndClustersTogether) {
  const Tiling tiling = tiling_for(find_sample("hopper_persistent.tw")->text, {.knobs = {{"band", "4"}}});
  ASSERT_EQ(tiling.walk.size(), 32 * 16);
  EXPECT_EQ(tiling.walk[1].m, 128);
  EXPECT_EQ(tiling.walk[7].m, 7 * 128);
  EXPECT_EQ(tiling.walk[8].m, 0);
  EXPECT_EQ(tiling.walk[8].n, 256);
  EXPECT_EQ(tiling.depth, 64);
  EXPECT_EQ(tiling.owner(64 + 17, 3), 128 + 32 + 4 + 1);
}

TEST(TilingOf, AShiftedTileEndsAtTheEdge) {
  const Tiling tiling = tiling_for(starter_text({.sizes = {{1, 100, 8, 8}}}) +
                                   "mo, mi = split(m, 32, tail=shift)\nbind(mo, blockIdx.x)\n");
  ASSERT_EQ(tiling.walk.size(), 4);
  EXPECT_EQ(tiling.walk[2].m, 64);
  EXPECT_EQ(tiling.walk[3].m, 68);
  EXPECT_EQ(tiling.covered.m, 100);
}

TEST(TilingOf, AnUnscheduledNestIsOneThreadInManyPasses) {
  const Tiling tiling = tiling_for(starter_text({.sizes = {{1, 1'000'000, 1'000'000, 8}}}));
  EXPECT_EQ(tiling.threads, 1);
  EXPECT_EQ(tiling.tile.m, 1'000'000);
  EXPECT_GT(tiling.passes, 1);
}

TEST(Samples, EachGivesAKernelWhoseThreadsAllOwnSomething) {
  ASSERT_NE(find_sample("01_naive.tw"), nullptr);
  for (const Sample& sample : samples()) {
    const BuildPtr built = build(sample.text.toStdString(), typical_card(default_target()));
    ASSERT_TRUE(built->program) << sample.name.toStdString() << ": " << built->diagnostics[0].message;
    if (sample.group != "Lessons") continue;
    const Tiling tiling = tiling_of(*built->schedule);
    EXPECT_EQ(std::set(tiling.owners.begin(), tiling.owners.end()).size(), tiling.threads)
        << sample.name.toStdString();
  }
}

TEST(Diff, IgnoresIndentationAndKeepsOrder) {
  EXPECT_THAT(changed_lines("for m\n  c", "for mo\n  for mi\n    c"), ElementsAre(0, 1));
  EXPECT_THAT(changed_lines("a\nb\nc\nd", "x\na\nc\ny\nd"), ElementsAre(0, 3));
  EXPECT_THAT(changed_lines("a\na", "a"), IsEmpty());
}

}  // namespace
}  // namespace tilewright::ui
