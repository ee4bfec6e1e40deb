#include <QDropEvent>
#include <QMimeData>
#include <QTest>
#include <QToolTip>
#include <QTreeWidget>

#include "tests/ui/journeys/fixture.h"
#include "ui/common/text.h"
#include "ui/edit/schedule_editor.h"
#include "ui/explain/advice_pane.h"
#include "ui/model/samples.h"
#include "ui/see/tile_picture.h"
#include "ui/timeline/timeline_view.h"

namespace tilewright::ui {
namespace {

using trace::Activity;

/// The first sample, at a size whose stamps the simulator makes quickly: four tiles.
class Timeline : public WindowTest {
 protected:
  void SetUp() override {
    WindowTest::SetUp();
    user->window.session().override_with(
        {.sizes = {{std::nullopt, 256, 128, 192}}, .knobs = {{"blocks", "1"}, {"tile_n", "64"}}});
    user->settle();
  }

  void take_trace() {
    user->command("Trace");
    user->finish();
    QApplication::processEvents();
  }

  [[nodiscard]] TimelineView& view() const { return user->find<TimelineView>("Timeline view"); }
  [[nodiscard]] const Level& level(int band) const { return view().bands().at(band).level(); }

  /// The first span of that activity.
  [[nodiscard]] Level::Hit span_of(int band, Activity activity) const {
    for (const Track& track : level(band).tracks) {
      for (const Track::Item& item : track.items) {
        if (level(band).traced.trace->labels[item.label].activity == activity) return {&track, &item};
      }
    }
    throw std::runtime_error("no such span");
  }

  [[nodiscard]] QPoint middle(int band, const Level::Hit& hit) const {
    return {qRound(view().axis().x_of((hit.item->begin + hit.item->end) / 2)),
            static_cast<int>(view().bands().at(band).y_of(hit.track->top + (hit.track->height / 2)))};
  }

  void point_at(int band, Activity activity) {
    Driver::move_mouse(view(), middle(band, span_of(band, activity)));
  }

  [[nodiscard]] QString lit(const CodeView& code) const {
    QString lines;
    for (const int line : code.marks(CodeView::Mark::Linked)) lines += code.text(line);
    return lines;
  }

  void drag(const QPoint& from, const QPoint& to, Qt::KeyboardModifiers keys = {}) {
    QTest::mousePress(&view(), Qt::LeftButton, keys, from);
    Driver::move_mouse(view(), to, Qt::LeftButton);
    QTest::mouseRelease(&view(), Qt::LeftButton, keys, to);
  }

  void turn_wheel(const QPoint& at, int notches) {
    QWheelEvent event(at, view().mapToGlobal(at), {}, {0, 120 * notches}, {}, {}, Qt::NoScrollPhase, false);
    QApplication::sendEvent(&view(), &event);
  }

  QString save_trace() {
    choose_file("saved");
    user->click("Save trace");
    return path("saved.json");
  }
};

TEST_F(Timeline, ATraceShowsEverySmAndOneBlocksLanes) {
  take_trace();
  EXPECT_EQ(user->shown("Trace badge"), "LIVE");
  EXPECT_THAT(user->shown("Trace provenance"), AllOf(Holds("Imaginary GPU, 2026-01-02"), Holds("+2.0%")));
  EXPECT_THAT(user->shown("Trace account"), Holds("wait for As, Bs"));
  EXPECT_THAT(user->shown("Trace legend"), AllOf(Holds("epilogue"), testing::Not(Holds("fix-up"))));
  ASSERT_EQ(view().bands().size(), 2U);
  EXPECT_EQ(level(0).rows.size(), 132);
  EXPECT_THAT(level(1).rows.join(';'), AllOf(Holds("producer;consumers;"), Holds("stage 2")));

  user->choose("Levels", "Block");
  ASSERT_EQ(view().bands().size(), 1U);
  EXPECT_NE(level(0).block, nullptr);
}

TEST_F(Timeline, PointingLightsTheStepTheNestTheCudaAndTheTile) {
  take_trace();
  point_at(1, Activity::Products);
  EXPECT_THAT(lit(user->editor()), Holds("tensorize"));
  EXPECT_THAT(lit(user->find<CodeView>("Loop nest")), Holds("acc[mi, ni] +="));
  EXPECT_THAT(lit(user->find<CodeView>("CUDA")), Holds("wgmma"));
  point_at(1, Activity::WaitFull);
  EXPECT_THAT(QToolTip::text(), Holds("wait for As, Bs"));
  EXPECT_THAT(lit(user->find<CodeView>("Loop nest")), Holds("wait for As, Bs"));
  EXPECT_THAT(lit(user->find<CodeView>("CUDA")), Holds("mbarrier_wait"));

  turn_wheel({2, view().bands()[0].area().top()}, 12);
  const Track& track = level(0).tracks.back();
  const trace::Bar::Tile tile = track.items.front().bar->tile.value();
  Driver::move_mouse(view(), middle(0, {&track, &track.items.front()}));
  EXPECT_THAT(user->find<TilePicture>("Tiles").caption(),
              Holds(QString("rows %1 to %2 and columns %3 ").arg(tile.m).arg(tile.m + 127).arg(tile.n)));

  Driver::move_mouse(view(), {1, 1});
  EXPECT_EQ(lit(user->find<CodeView>("CUDA")), "");
  EXPECT_THAT(user->find<TilePicture>("Tiles").caption(), Holds("4 tiles"));
}

TEST_F(Timeline, AClickOnTheCardChoosesTheBlock) {
  take_trace();
  turn_wheel({2, view().bands()[0].area().top()}, 12);
  const auto rows = view().bands()[0].shown_rows();
  const Track& track = level(0).tracks.back();
  const std::int64_t block = track.items.back().bar->block;
  ASSERT_NE(level(1).block->number, block);
  QTest::mouseClick(&view(), Qt::LeftButton, {}, middle(0, {&track, &track.items.back()}));
  EXPECT_EQ(level(1).block->number, block);
  EXPECT_EQ(view().bands()[0].shown_rows(), rows);
}

TEST_F(Timeline, ItZoomsAboutThePointerPansAndMeasures) {
  take_trace();
  const TimeAxis whole = view().axis();
  const QPoint at(300, view().bands()[1].area().center().y());
  turn_wheel(at, 4);
  const TimeAxis& axis = view().axis();
  EXPECT_LT(axis.per_pixel(), whole.per_pixel() / 2);
  EXPECT_NEAR(axis.time_at(300), whole.time_at(300), axis.per_pixel() / 100);
  drag(at, at + QPoint(40, 0));
  EXPECT_NEAR(axis.time_at(340), whole.time_at(300), axis.per_pixel() / 100);
  drag({250, 4}, {200, 4});
  EXPECT_NEAR(view().measured()->end - view().measured()->begin, 50 * axis.per_pixel(),
              axis.per_pixel() / 100);
  user->click("Fit");
  EXPECT_EQ(axis.end, whole.end);

  const Level::Hit hit = span_of(1, Activity::Epilogue);
  QTest::mouseDClick(&view(), Qt::LeftButton, {}, middle(1, hit));
  const int y = middle(1, hit).y();
  drag({qRound(axis.x_of(hit.item->begin)) + 2, y}, {qRound(axis.x_of(hit.item->end)) - 2, y},
       Qt::ShiftModifier);
  EXPECT_EQ(view().measured()->begin, hit.item->begin);
  EXPECT_EQ(view().measured()->end, hit.item->end);
}

TEST_F(Timeline, ATraceOfAnOlderTextSaysSoAndLightsNothing) {
  take_trace();
  user->window.session().edit("# A comment changes no kernel.\n" + user->text().toStdString());
  user->settle();
  point_at(1, Activity::Products);
  EXPECT_THAT(lit(user->editor()), Holds("tensorize"));

  user->click("stages=2");
  EXPECT_THAT(user->shown("Trace notes"), Holds("another text"));
  point_at(1, Activity::WaitFull);
  EXPECT_EQ(lit(user->editor()) + lit(user->find<CodeView>("CUDA")), "");
}

TEST_F(Timeline, APinnedVersionStandsUnderTheCurrentOne) {
  take_trace();
  user->click("Pin trace");
  user->click("stages=2");
  take_trace();
  ASSERT_EQ(view().bands().size(), 4U);
  EXPECT_THAT(level(2).rows.back(), Holds("stage 1"));
  EXPECT_THAT(level(3).rows.back(), Holds("stage 3"));
  point_at(3, Activity::Products);
  EXPECT_EQ(lit(user->editor()), "");
  user->choose("Stacked trace", "alone");
  EXPECT_EQ(view().bands().size(), 2U);
}

TEST_F(Timeline, ASavedTraceOpensWithItsScheduleAsARecording) {
  take_trace();
  const QString text = user->text();
  const QString account = user->shown("Trace account");
  const QString saved = save_trace();
  gpu->present = false;
  restart({saved});
  QApplication::processEvents();
  EXPECT_TRUE(user->text().startsWith(text));
  EXPECT_TRUE(view().isVisible());
  EXPECT_EQ(user->shown("Trace badge"), "RECORDED");
  EXPECT_EQ(user->shown("Trace account"), account);
  point_at(1, Activity::Products);
  EXPECT_THAT(lit(user->editor()), Holds("tensorize"));

  user->command("Trace");
  EXPECT_THAT(user->message(), Holds("no NVIDIA driver"));
  restart({write("cut.json", read("saved.json").left(900).toUtf8())});
  EXPECT_THAT(user->message(), AllOf(Holds("cut.json"), Holds("no trace")));
}

TEST_F(Timeline, TracesOfTwoCardsNeverShareAnAxis) {
  take_trace();
  user->click("Pin trace");
  save_trace();
  for (const auto& [card, bands] : {std::pair("Imaginary GPU", 4U), {"Another GPU", 2U}}) {
    QMimeData dragged;
    dragged.setUrls({QUrl::fromLocalFile(
        write("other.json", read("saved.json").replace("Imaginary GPU", card).toUtf8()))});
    QDragEnterEvent enter({}, Qt::CopyAction, &dragged, Qt::LeftButton, {});
    QDropEvent release({}, Qt::CopyAction, &dragged, Qt::LeftButton, {});
    QApplication::sendEvent(&user->window, &enter);
    QApplication::sendEvent(&user->window, &release);
    user->settle();
    EXPECT_EQ(view().bands().size(), bands) << card;
  }
}

TEST_F(Timeline, WithNoGpuASampleShowsItsRecordedTraceAndCounters) {
  gpu->present = false;
  restart();
  user->show_pane("Timeline");
  QApplication::processEvents();
  const trace::Provenance& from = recorded_trace("hopper_persistent.tw")->provenance;
  EXPECT_EQ(user->shown("Trace badge"), "RECORDED");
  EXPECT_THAT(user->shown("Trace provenance"), Holds(qt(from.device) + ", " + qt(from.date).left(10)));
  point_at(1, Activity::WaitFull);
  EXPECT_THAT(lit(user->find<CodeView>("CUDA")), Holds("mbarrier_wait"));
  user->click("stages=3");
  EXPECT_THAT(user->shown("Trace notes"), Holds("another text"));

  user->show_pane("Counters");
  const auto& counters = user->find<QTreeWidget>("Counters");
  EXPECT_EQ(counters.topLevelItemCount(), 0);
  user->click("stages=4");
  EXPECT_THAT(user->shown("Counters note"), Holds("Recorded on " + qt(from.device) + ", 20"));
  ASSERT_GT(counters.topLevelItemCount(), 0);
  EXPECT_EQ(counters.topLevelItem(0)->text(0), "Tensor pipe busy");
}

TEST_F(Timeline, ALessonIsOfferedTheOneBefore) {
  user->open_sample("10_warp_roles.tw");
  user->show_pane("Timeline");
  EXPECT_EQ(view().bands().size(), 2U);
  user->choose("Stacked trace", "over 09_wgmma_and_tma");
  ASSERT_EQ(view().bands().size(), 4U);
  EXPECT_EQ(level(2).rows.front(), "producer");
  EXPECT_EQ(level(3).rows.front(), "consumers");
}

TEST_F(Timeline, PointingAtAStepFadesTheOtherSpans) {
  take_trace();
  const auto color_at = [&](Activity activity) {
    return view().grab().toImage().pixelColor(middle(1, span_of(1, activity)));
  };
  QTest::mouseDClick(&view(), Qt::LeftButton, {}, middle(1, span_of(1, Activity::Epilogue)));
  const QColor plain = color_at(Activity::Epilogue);
  user->point_at(user->editor(), "tensorize(");
  EXPECT_NE(color_at(Activity::Epilogue), plain);
  user->point_at(user->editor(), "size m");
  EXPECT_EQ(color_at(Activity::Epilogue), plain);
}

TEST_F(Timeline, StopCancelsATrace) {
  gpu->allowance = 0;
  user->command("Trace");
  wait_until([&] { return gpu->started == 1; });
  EXPECT_EQ(user->window.runs().single().title(), "Tracing");
  user->command("Stop");
  user->finish();
  EXPECT_EQ(user->window.session().document().version()->trace, nullptr);
}

TEST_F(Timeline, AdviceUsesTheTraceOfItsOwnKernelOnly) {
  auto& pane = user->find<AdvicePane>("Advice");
  const auto advice = [&] {
    wait_until([&] { return !pane.thinking(); });
    QString all;
    for (const QLabel* label : pane.findChildren<QLabel*>()) all += label->text();
    return all;
  };
  user->show_pane("Advice");
  take_trace();
  EXPECT_THAT(advice(), AllOf(Holds("measured: "), Holds("traced live on Imaginary GPU")));
  user->click("stages=2");
  EXPECT_THAT(advice(), testing::Not(Holds("measured: ")));
}

TEST(TrackPainter, APixelTakesTheMeanOfItsSpans) {
  Track track;
  for (int index = 0; index < 1000; ++index) {
    track.items.push_back({{index + 0.0, index + 0.75, 0}});
    track.items.push_back({{index + 0.75, index + 1.0, 1}});
  }
  QImage image(20, 1, QImage::Format_RGB32);
  image.fill(Qt::white);
  TrackPainter(track, {QColor(0, 0, 200), QColor(200, 0, 0)}).paint(image, {0, 2000, 0, 20}, 0, 1, 20);
  EXPECT_EQ(image.pixelColor(9, 0), QColor(50, 0, 150));
  EXPECT_EQ(image.pixelColor(10, 0), QColor(Qt::white));
}

}  // namespace
}  // namespace tilewright::ui
