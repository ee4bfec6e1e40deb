#include <QAbstractButton>
#include <QDialogButtonBox>
#include <QLineEdit>
#include <QMenu>
#include <QProgressBar>
#include <QPushButton>
#include <QSemaphore>
#include <QSpinBox>
#include <QTest>
#include <QToolButton>
#include <QTreeWidget>

#include "jobs/tune.h"
#include "runner/settings.h"
#include "testing/workers.h"
#include "tests/ui/journeys/fixture.h"
#include "ui/code/code_view.h"
#include "ui/measure/heat_map.h"
#include "ui/measure/speed_pane.h"
#include "ui/model/sweep_plan.h"
#include "ui/window/panes.h"
#include "ui/window/runner_dialog.h"

namespace tilewright::ui {
namespace {

using testing::DoubleNear;
using testing::Not;
using testing::SizeIs;

class Measuring : public WindowTest {
 protected:
  [[nodiscard]] const ChartData& plot() const { return user->find<Chart>("Speed chart").chart_data(); }

  static void click_row(QTreeWidget& table, int row, Qt::KeyboardModifiers keys = {}) {
    QTest::mouseClick(table.viewport(), Qt::LeftButton, keys,
                      {8, table.visualItemRect(table.topLevelItem(row)).center().y()});
  }
};

TEST_F(Measuring, TheStatusBarShowsAMeasurementOnlyBesideItsOwnText) {
  gpu->allowance = 0;
  user->command("Measure");
  wait_until([&] { return gpu->started == 1; });
  user->click("stages=3");
  gpu->allowance = 1;
  user->finish();
  EXPECT_THAT(user->shown("Summary"), Not(Holds("TFLOPS")));
  user->command("Undo");
  user->finish();
  EXPECT_THAT(user->shown("Summary"), Holds("0.80× cuBLAS · 100 TFLOPS · checked · 77 registers"));
}

TEST_F(Measuring, ASweepFillsThePlotPointByPointAndCanBeCancelled) {
  gpu->allowance = 2;
  user->sweep("m = n = k", "256..8192");
  wait_until([&] { return user->find<QProgressBar>("Progress").value() == 2; });
  EXPECT_EQ(user->find<QProgressBar>("Progress").maximum(), 6);
  user->click("Cancel");
  wait_until(
      [&] { return gpu->started == 6; });  // The stand-in ignores the request; its late points must not land.
  QApplication::processEvents();
  ASSERT_THAT(plot().series, SizeIs(2));
  ASSERT_THAT(plot().series[0].points, SizeIs(2));
  const ChartPoint& point = plot().series[0].points[1];
  EXPECT_EQ(point.x, 512);
  EXPECT_THAT(point.y, DoubleNear(100, 1e-9));
  EXPECT_THAT(point.low, DoubleNear(100 / 1.01, 1e-9));
  EXPECT_EQ(plot().series[1].name, "cuBLAS");
  EXPECT_EQ(plot().caption, "Measured live on Imaginary GPU · after a kernel");
  user->choose("Metric", "× cuBLAS");
  EXPECT_THAT(plot().series[0].points[0].y, DoubleNear(0.8, 1e-9));
}

TEST_F(Measuring, TwoVersionsShareAPlotAndAPointOpensItsOwn) {
  sweep("m", "512, 768, 1024");
  user->click("stages=3");
  sweep("m", "512, 1024");
  ASSERT_THAT(plot().series, SizeIs(3));
  EXPECT_EQ(plot().series[1].name, "hopper_persistent v2");
  EXPECT_TRUE(plot().series[0].points[1].failed);
  user->click("Table");
  auto& rows = user->find<QTreeWidget>("Speed table");
  EXPECT_EQ(rows.topLevelItem(1)->text(table_headers().indexOf("failure")), "an illegal address");
  user->click("Table");

  auto& chart = user->find<Chart>("Speed chart");
  QTest::mouseClick(chart.canvas(), Qt::LeftButton, {}, chart.pixel_of(plot().series[0].points[0]));
  wait_until([&] { return user->text().contains("size m = 512"); });
  EXPECT_THAT(user->text(), Holds("stages = 4"));
}

TEST_F(Measuring, MethodsNeverShareAPlotOrAResult) {
  sweep("m", "512, 1024");
  user->command("Measure");
  user->finish();
  user->command("Back to back");
  user->finish();
  EXPECT_THAT(user->shown("Summary"), Not(Holds("TFLOPS")));
  sweep("m", "512, 1024");
  ASSERT_THAT(plot().series, SizeIs(2));
  EXPECT_THAT(plot().series[0].points[0].y, DoubleNear(200, 1e-9));
  EXPECT_THAT(plot().caption, Holds("back to back"));
  ASSERT_TRUE(user->window.panes().speed().save(path("a.json")));
  EXPECT_THAT(read("a.json"), Holds(R"("method": "back-to-back")"));

  user->command("After a kernel");
  user->finish();
  EXPECT_THAT(user->shown("Summary"), Holds("100 TFLOPS"));
  sweep("m", "512");
  ASSERT_THAT(plot().series, SizeIs(2));
  EXPECT_THAT(plot().caption, Holds("after a kernel"));
}

TEST_F(Measuring, TheTableNamesABaselineThatIsNotPlain) {
  sweep("m", "1001, 1024");
  EXPECT_EQ(plot().series.at(1).name, "cuBLAS, whole problem");
  user->click("Table");
  auto& rows = user->find<QTreeWidget>("Speed table");
  const auto kind = static_cast<int>(table_headers().indexOf("cublas_kind"));
  EXPECT_FALSE(rows.isColumnHidden(kind));
  EXPECT_EQ(rows.topLevelItem(0)->text(kind), "padded copies");
  EXPECT_EQ(rows.topLevelItem(0)->text(kind + 1), "999");
}

TEST_F(Measuring, ARecordedPointOpensWithItsResultAndNeverOverOtherEdits) {
  gpu->present = false;
  restart();
  auto& chart = user->find<Chart>("Speed chart");
  const auto open_point = [&](int index, const QString& size) {
    QTest::mouseClick(chart.canvas(), Qt::LeftButton, {}, chart.pixel_of(plot().series[0].points.at(index)));
    wait_until([&] { return user->text().contains(size); });
    user->settle();
  };
  open_point(2, "size m = 3072");
  EXPECT_THAT(user->shown("Summary"), Holds("Recorded: "));
  EXPECT_THAT(plot().caption, Not(Holds("before your edits")));
  const auto& documents = user->window.session().documents();
  ASSERT_THAT(documents, SizeIs(1));

  user->type_over("A @ B", "A @ B  # Mine");
  open_point(0, "size m = 1024");
  ASSERT_THAT(documents, SizeIs(2));
  EXPECT_THAT(documents[0]->text(), AllOf(Holds("# Mine"), Holds("size m = 3072")));
}

TEST_F(Measuring, KnobsAndShapeListsAreSweptToo) {
  sweep("stages", "2, 3, 4");
  EXPECT_THAT(plot().x_label, Holds("stages"));
  EXPECT_THAT(plot().series[0].points.at(1).y, DoubleNear(110, 1e-9));
  sweep("llama3-8b.csv", "tokens=16");
  EXPECT_THAT(plot().categories.front(), Holds("gate_up_proj"));
  EXPECT_THAT(user->shown("Totals"), Holds("0.80× cuBLAS"));
  sweep("m", "many");
  EXPECT_THAT(user->message(), AllOf(Holds("Cannot sweep"), Holds("many")));
}

TEST(SweepPlan, TakesOneGpusShareOfAModel) {
  const QString config = "tests/core/explore/models/gpt2.json";
  QString warnings;
  const auto points =
      SweepPlan{SweepPlan::Kind::Shapes, config, "tokens=1,16, tp=4"}.points(warnings).value();
  ASSERT_THAT(points, SizeIs(10));
  EXPECT_THAT(points[1].overrides.sizes.values, testing::ElementsAre(1, 16, 576, 768));
  EXPECT_TRUE(warnings.isEmpty());
}

TEST_F(Measuring, SizesAreDrawnAtRandomByASeed) {
  const auto drawn = [&](const QString& values) {
    sweep("k", values);
    std::vector<double> sizes;
    for (const ChartPoint& point : plot().series.at(0).points) sizes.push_back(point.x);
    return sizes;
  };
  const std::vector<double> first = drawn("64..4096:64 random 5");
  EXPECT_THAT(first, AllOf(SizeIs(5), testing::Each(AllOf(testing::Ge(64), testing::Le(4096)))));
  EXPECT_NE(drawn("64..4096:64 random 5 seed 2"), first);
  EXPECT_EQ(drawn("64..4096:64 random 5 seed 1"), first);
  sweep("llama3-8b.csv", "tokens=1..512 random 2");
  EXPECT_THAT(plot().categories, SizeIs(10));
}

TEST_F(Measuring, ThePlotIsSavedAndItsResultsReopenAsARecording) {
  restart({write("=cmd.tw", user->text().toUtf8())});
  sweep("k", "256, 512");
  for (const char* name : {"a.png", "a.svg", "a.pdf", "a.csv", "a.json"}) {
    EXPECT_TRUE(user->window.panes().speed().save(path(name))) << name;
  }
  EXPECT_FALSE(QImage(path("a.png")).isNull());
  EXPECT_THAT(read("a.svg"), Holds(">cuBLAS<"));
  EXPECT_TRUE(read("a.pdf").startsWith("%PDF"));
  EXPECT_THAT(read("a.csv"), AllOf(Holds(",1,4096,4096,512,f16,nt,171.798692,100,"), Not(Holds("\n=cmd"))));
  EXPECT_FALSE(user->window.panes().speed().save(path("missing/a.png")));
  EXPECT_THAT(user->message(), Holds("missing/a.png"));

  gpu->present = false;
  restart({path("a.json")});
  EXPECT_THAT(plot().caption, Holds("Recorded on Imaginary GPU, 20"));
  EXPECT_EQ(plot().series.at(0).name, "=cmd (recorded)");
  EXPECT_THAT(plot().x_label, Holds("k   (m = 4096"));
}

TEST_F(Measuring, WithNoGpuItSaysWhy) {
  gpu->present = false;
  restart();
  EXPECT_EQ(user->shown("Activity"), "No timing: there is no NVIDIA driver");
  EXPECT_THAT(user->find<QAction>("Measure").text(), Holds("needs a GPU"));
  user->command("Measure");
  EXPECT_EQ(user->message(), "Nothing can be timed: there is no NVIDIA driver");
  user->click("Add a runner…");
  EXPECT_NE(user->window.findChild<QLineEdit*>("Runner prefix"), nullptr);
}

TEST_F(Measuring, ASampleShowsItsRecordingAsOne) {
  gpu->present = false;
  restart();
  EXPECT_THAT(plot().caption.toStdString(),
              testing::MatchesRegex("Recorded on NVIDIA .*, 20[-0-9]{8} · after a kernel"));
  EXPECT_EQ(plot().series.at(0).name, "hopper_persistent (recorded)");
  EXPECT_THAT(user->shown("Summary"), Holds("Recorded: "));
  user->click("stages=3");
  EXPECT_THAT(plot().caption, Holds("before your edits"));
  EXPECT_THAT(user->shown("Summary"), Not(Holds("TFLOPS")));
  user->open_sample("02_coalescing.tw");
  ASSERT_THAT(plot().series, SizeIs(3));
  EXPECT_EQ(plot().series[1].name, "01_naive (recorded)");
}

TEST_F(Measuring, LiveModeKeepsAHistoryToCompareAndRestore) {
  user->show_pane("History");
  user->command("Live");
  user->finish();
  user->click("stages=3");
  user->finish();
  auto& history = user->find<QTreeWidget>("History");
  ASSERT_EQ(history.topLevelItemCount(), 2);
  EXPECT_EQ(history.topLevelItem(0)->text(1), "0.88×");
  EXPECT_EQ(history.topLevelItem(0)->text(4), "stages = 3");

  click_row(history, 0);
  click_row(history, 1, Qt::ControlModifier);
  user->click("Compare");
  EXPECT_THAT(user->shown("Verdict"), Holds("v2 is 1.10× as fast"));
  EXPECT_THAT(user->shown("Schedule diff"), Holds("- param stages = 4 in 2..8\n+ param stages = 3"));
  wait_until([&] { return !user->find<CodeView>("CUDA diff").marks(CodeView::Mark::Added).empty(); });
  user->find<QWidget>("Comparison").close();

  click_row(history, 1);
  user->click("Pin");
  user->click("Restore");
  user->finish();
  EXPECT_THAT(user->text(), Holds("stages = 4"));
  EXPECT_EQ(history.topLevelItem(1)->text(0), "★ v1");
  EXPECT_EQ(gpu->started, 2);
}

TEST_F(Measuring, ASearchListsItsCandidatesAndOneIsAdopted) {
  user->open_sample("09_wgmma_and_tma.tw");
  user->command("Tune");
  user->finish();
  wait_until([&] { return user->shown("Best").contains("The best of 3 candidates"); });
  auto& map = user->find<HeatMap>("Heat map");
  QTest::mouseDClick(&map, Qt::LeftButton, {}, map.cell_area(1, 0).center().toPoint());
  EXPECT_THAT(user->text(), Holds("stages = 3"));
  EXPECT_EQ(user->message(), "");
}

TEST_F(Measuring, AProblemFileOpensWithSizesAndAnotherCanBeChosen) {
  const std::string problem = find_problem("linear_residual").value().text;
  restart({write("layer.tw", QByteArray::fromStdString(problem))});
  user->settle();
  EXPECT_THAT(user->message(), Holds("a problem with open sizes"));
  EXPECT_TRUE(user->window.session().document().has_kernel());
  EXPECT_EQ(user->window.session().document().path(), "");

  user->open_sample("hopper_cooperative.tw");
  entry(user->find<QMenu>("Problem menu"), {"linear_residual"}).trigger();
  user->settle();
  EXPECT_THAT(user->text(), AllOf(Holds("tensor A[m, k] bf16\n"), Holds("compute C = A @ B + bias + R\n")));
  EXPECT_TRUE(user->window.session().document().has_kernel());

  user->type_over("tensor C[m, n] bf16", "tensor C[m, n] f32");
  user->choose("Type", "f16");
  EXPECT_THAT(user->message(), Holds("turns C from f32 into f16"));
}

TEST_F(Measuring, AnFp8ProblemIsSearchedAndItsWinnerAdopted) {
  user->open_sample("fp8_row.tw");
  user->find<QSpinBox>("Search seconds").setValue(1);
  user->command("Tune");
  user->finish();
  auto& candidates = user->find<QTreeWidget>("Candidates");
  wait_until([&] { return candidates.topLevelItemCount() > 0; });
  emit candidates.itemDoubleClicked(candidates.topLevelItem(0), 0);
  user->settle();
  EXPECT_THAT(user->text(), AllOf(Holds("tensor B[n, k] e4m3 constant"), Holds("A @ B * a_scale * b_scale"),
                                  Holds("bind(")));
  EXPECT_TRUE(user->window.session().document().has_kernel());
}

TEST_F(Measuring, EachShapeOfAModelIsTunedAndItsWinnerOpens) {
  user->open_sample("09_wgmma_and_tma.tw");
  user->choose("Sweep over", "llama3-8b.csv");
  user->choose("Search scope", "the knobs, at each point of the sweep");
  user->command("Tune");
  wait_until([&] {
    return user->shown("Best").contains("The best of 3 candidates for 09_wgmma_and_tma.tw at lm_head");
  });
  user->finish();
  user->show_pane("Speed");
  wait_until([&] { return plot().categories.size() == 5; });
  EXPECT_THAT(plot().categories.front(), Holds("gate_up_proj"));
  EXPECT_THAT(user->shown("Totals"), AllOf(Holds("09_wgmma_and_tma, tuned in all"), Holds("0.88× cuBLAS")));
  user->click("Table");
  auto& rows = user->find<QTreeWidget>("Speed table");
  wait_until([&] { return rows.topLevelItemCount() == 5; });
  emit rows.itemDoubleClicked(rows.topLevelItem(0), 0);
  EXPECT_THAT(user->text(), AllOf(Holds("stages = 3"), Holds("size n = 28672")));
}

TEST_F(Measuring, ClearingThePlotEndsTheSearchThatFillsIt) {
  user->open_sample("09_wgmma_and_tma.tw");
  user->choose("Search scope", "the knobs, at each point of the sweep");
  gpu->allowance = 0;
  user->command("Tune");
  wait_until([&] { return gpu->started > 0; });
  user->window.runs().clear_curves();
  EXPECT_FALSE(user->window.runs().batch().busy());

  user->choose("Sweep over", "stages");
  user->choose("Search scope", "the built-ins, at each point of the sweep");
  user->command("Tune");
  EXPECT_THAT(user->message(), Holds("Sweep a size or a shape list"));
}

TEST_F(Measuring, TheChosenRunnersJoinASearch) {
  ASSERT_TRUE(save_runners({{"one", {"env"}}, {"two", {"env"}}}));
  QMenu& menu = *user->find<QToolButton>("Machine").menu();
  emit menu.aboutToShow();
  entry(menu, {"Tune also on", "two"}).trigger();
  user->open_sample("09_wgmma_and_tma.tw");
  user->command("Tune");
  user->finish();
  EXPECT_EQ(gpu->partners, 1);
  ASSERT_TRUE(save_runners({}));
}

TEST(Backends, ASearchPoolsTheCardsLikeTheChosenOne) {
  Backend backend(pretending("A100,H100"));
  QStringList news;
  const Control control{{}, [&](const std::string& line) { news << QString::fromStdString(line); }};
  const auto machine = backend.tune_machine({1, "H100"}, {pretending("H100,H100")}, control);
  ASSERT_TRUE(machine) << machine.error().message();
  EXPECT_EQ((*machine)->card.name, "H100");
  EXPECT_EQ((*machine)->threads, (2 * 3) + (2 * 2));  // Two calls for each card, and one for each core.
  EXPECT_THAT(news.join('\n'), Holds("leaving out the A100"));
  EXPECT_EQ(backend.tune_machine({0, "B200"}, {}, {}).error().message(), "no runner has the B200 any more");
}

TEST_F(Measuring, CountersAndTheRooflineStandBesideCublas) {
  user->command("Profile");
  user->finish();
  const auto& counters = user->find<QTreeWidget>("Counters");
  EXPECT_EQ(counters.topLevelItem(0)->text(1) + " " + counters.topLevelItem(0)->text(2), "61.0% 88.0%");
  EXPECT_EQ(user->find<Chart>("Stalls").chart_data().series.at(1).points.at(0).y, 0.5);

  user->show_pane("Roofline");
  user->click("stages=2");
  const ChartData& roofline = user->find<Chart>("Roofline").chart_data();
  EXPECT_THAT(roofline.series.at(0).name, Holds("(estimate)"));
  user->command("Measure");
  user->finish();
  EXPECT_THAT(roofline.series.at(0).points[0].x, DoubleNear(4096.0 / 3, 1));
  EXPECT_THAT(roofline.series.at(2).points[0].y, DoubleNear(125, 1e-9));
}

TEST_F(Measuring, CountersStandBesideAPinnedVersion) {
  user->command("Profile");
  user->finish();
  user->show_pane("History");
  click_row(user->find<QTreeWidget>("History"), 0);
  user->click("Pin");
  user->click("stages=3");
  user->command("Profile");
  user->finish();
  user->choose("Rival", "v1");
  const QTreeWidgetItem& busy = *user->find<QTreeWidget>("Counters").topLevelItem(0);
  EXPECT_EQ(busy.text(1) + " " + busy.text(2), "67.0% 61.0%");
  EXPECT_EQ(user->find<Chart>("Stalls").chart_data().series.at(1).name, "v1");
}

TEST_F(Measuring, ARunnerIsTestedAndSaved) {
  Machine machine([](const RunnerSpec& spec) {
    return worker_backend(spec.prefix.empty() ? this_program_as_runner() : spec);
  });
  RunnerDialog dialog({}, machine, nullptr);
  dialog.show();
  const auto outcome_of = [&](const QString& prefix) {
    auto& field = child<QLineEdit>(dialog, "Runner prefix");
    field.selectAll();
    QTest::keyClicks(&field, prefix);
    child<QAbstractButton>(dialog, "Test").click();
    const auto& outcome = child<QLabel>(dialog, "Runner outcome");
    wait_until([&] { return !outcome.text().startsWith("Starting"); });
    return outcome.text();
  };
  child<QAbstractButton>(dialog, "Add").click();
  QTest::keyClicks(&child<QLineEdit>(dialog, "Runner program"), QApplication::applicationFilePath());
  EXPECT_THAT(outcome_of(path("no-such-launcher")), Holds("no-such-launcher"));
  EXPECT_THAT(outcome_of("env 'A=b c'"), Holds("Reached "));
  dialog.findChild<QDialogButtonBox*>()->button(QDialogButtonBox::Save)->click();
  EXPECT_THAT(find_runner("runner1").value().prefix, testing::ElementsAre("env", "A=b c"));
}

TEST(Lanes, OnlyTheNewestJobDeliversAndAThrowIsReported) {
  JobThread lane;
  QSemaphore posted;
  QStringList heard;
  lane.start([&](const JobThread::Job& job) {
    job.post([&] { heard << "old"; });
    posted.release();
  });
  posted.acquire();
  lane.start([](const JobThread::Job&) { throw std::runtime_error("oops"); },
             [&](const QString& error) { heard << error; });
  wait_until([&] { return !lane.busy(); });
  EXPECT_EQ(heard.join('|'), "this is a bug in Tilewright: oops");
}

}  // namespace
}  // namespace tilewright::ui
