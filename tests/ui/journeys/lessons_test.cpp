#include <QAbstractButton>
#include <QLabel>
#include <QTabWidget>
#include <QTest>
#include <QTreeWidget>

#include "tests/ui/journeys/fixture.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/lessons/course.h"
#include "ui/lessons/gains.h"
#include "ui/model/samples.h"
#include "ui/window/panes.h"

namespace tilewright::ui {
namespace {

using testing::Not;

using Lessons = WindowTest;

TEST(Course, CoversEveryLessonFileInOrder) {
  for (const Sample& sample : samples()) {
    if (sample.group != "Lessons") continue;
    const Lesson* lesson = lesson_for(sample.name);
    ASSERT_NE(lesson, nullptr) << sample.name.toStdString();
    EXPECT_EQ(lesson->number(), sample.name.left(2).toInt());
  }
  EXPECT_TRUE(std::ranges::is_sorted(course(), {}, &Lesson::number));
}

TEST(Course, EachLessonGainsOnItsOwnProblemOrSaysWhyNot) {
  for (const Lesson& lesson : course().subspan(1)) {
    SCOPED_TRACE(lesson.file);
    const Gain gain = recorded_gain(lesson).value();
    const Measurement& before = gain.before.value();
    EXPECT_EQ(shape_text(before), shape_text(gain.after));
    EXPECT_EQ(before.us() < 1.03 * gain.after.us(), QString(lesson.why).contains("no gain here"));
  }
}

TEST_F(Lessons, FollowOneAnotherInOneTab) {
  EXPECT_FALSE(user->find<QWidget>("Lesson").isVisible());
  user->command("Start the lessons");
  EXPECT_TRUE(user->find<QWidget>("Lesson").isVisible());
  EXPECT_FALSE(user->find<QWidget>("Previous lesson").isEnabled());
  user->click("Next lesson");
  EXPECT_EQ(user->window.windowTitle(), "02_coalescing.tw[*]");
  EXPECT_EQ(user->find<QTabWidget>("Documents").count(), 1);
  EXPECT_THAT(user->shown("Idea"), Holds("Coalescing"));
  EXPECT_THAT(user->shown("Changes"),
              AllOf(Holds("bind(ni, threadIdx.x)"), Not(Holds("blockIdx")), Not(Holds("Lesson 2"))));

  user->open_sample("dynamic_m.tw");
  EXPECT_FALSE(user->find<QWidget>("Lesson").isVisible());
}

TEST_F(Lessons, TheLadderOpensALessonWithItsRecordedGain) {
  user->command("Start the lessons");
  auto& ladder = user->find<QTreeWidget>("Ladder");
  QTreeWidgetItem* rung = ladder.topLevelItem(15);
  ladder.scrollToItem(rung);
  QTest::mouseClick(ladder.viewport(), Qt::LeftButton, {}, ladder.visualItemRect(rung).center());
  EXPECT_EQ(user->window.windowTitle(), "16_last_wave.tw[*]");

  const jobs::Results after = recorded_results("16_last_wave.tw").value();
  const jobs::Results before = recorded_results("16_baseline.tw").value();
  ASSERT_EQ(after.rows.at(2).measurement.sizes[Axis::M], 2432);
  const QString factor = ratio_text(before.rows.at(2).measurement.us() / after.rows.at(2).measurement.us());
  EXPECT_EQ(rung->text(2), factor);
  EXPECT_THAT(user->shown("Recorded gain"),
              AllOf(Holds(factor), Holds("the baseline"), Holds("Recorded on " + qt(after.card.name)),
                    Holds(qt(after.date).left(10))));
  EXPECT_EQ(user->shown("Live gain"), "");

  user->click("Previous lesson");
  EXPECT_EQ(user->window.windowTitle(), "15_split_k.tw[*]");
  user->open_sample(course().back().file);
  EXPECT_FALSE(user->find<QWidget>("Next lesson").isEnabled());
}

TEST_F(Lessons, BeforeShowsWhatALessonIsComparedWithAndKeepsItsPage) {
  user->open_sample("08_swizzling.tw");
  user->click("Before");
  EXPECT_EQ(user->window.windowTitle(), "07_tensor_cores.tw[*]");
  EXPECT_THAT(user->shown("Idea"), Holds("Swizzling"));
  user->click("Previous lesson");
  EXPECT_THAT(user->shown("Idea"), Holds("Tensor cores"));
  EXPECT_FALSE(user->find<QAbstractButton>("Before").isChecked());

  user->open_sample("14_baseline.tw");
  EXPECT_THAT(user->shown("Idea"), Holds("Ping-pong"));
  user->click("Before");
  EXPECT_EQ(user->window.windowTitle(), "14_ping_pong.tw[*]");
}

TEST_F(Lessons, EachRaisesTheViewThatItNames) {
  const auto in_front = [this] {
    QStringList titles;
    for (const QTabWidget* tabs : user->window.panes().findChildren<QTabWidget*>())
      titles << tabs->tabText(tabs->currentIndex());
    return titles;
  };
  for (const Lesson& lesson : course()) {
    user->open_sample(lesson.file);
    for (const char* other : {"Loop nest", "CUDA", "Resources", "Speed"}) user->show_pane(other);
    ASSERT_THAT(in_front(), Not(Holds(lesson.view)));
    user->click("Show why");
    EXPECT_THAT(in_front(), Holds(lesson.view)) << lesson.file;
  }
}

TEST_F(Lessons, ALiveGainNeedsBothSchedulesMeasuredAsWritten) {
  user->open_sample("09_wgmma_and_tma.tw");
  user->command("Measure");
  user->finish();
  user->click("Next lesson");
  user->type_over("stages = 4", "stages = 3");
  user->command("Measure");
  user->finish();
  EXPECT_EQ(user->shown("Live gain"), "");

  user->type_over("stages = 3", "stages = 4");
  user->command("Measure");
  user->finish();
  EXPECT_THAT(user->shown("Live gain"), AllOf(Holds("A tie"), Holds("live on Imaginary GPU")));
  EXPECT_THAT(user->shown("Recorded gain"), Not(Holds("Imaginary")));
}

TEST_F(Lessons, MeasureBothTimesTheBaselineToo) {
  user->open_sample("07_tensor_cores.tw");
  user->click("Measure both");
  user->finish();
  EXPECT_EQ(gpu->started, 2);
  EXPECT_THAT(user->shown("Live gain"), AllOf(Holds("the baseline"), Holds("4096×4096×4096 f16")));

  gpu->present = false;
  restart();
  user->open_sample("07_tensor_cores.tw");
  user->click("Measure both");
  EXPECT_THAT(user->message(), Holds("Nothing can be timed"));
  EXPECT_EQ(user->shown("Live gain"), "");
}

TEST_F(Lessons, ThePageFollowsTheTheme) {
  user->open_sample("02_coalescing.tw");
  user->command("Dark theme");
  wait_until([this] { return user->shown("Idea").contains(theme().call.name()); }, "the dark page");
  EXPECT_THAT(user->shown("Recorded gain"), Holds(theme().muted.name()));
}

}  // namespace
}  // namespace tilewright::ui
