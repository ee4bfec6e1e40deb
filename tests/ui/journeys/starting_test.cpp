// The first minute: the start page, layouts, help, and steps by mouse.

#include <QCheckBox>
#include <QContextMenuEvent>
#include <QDialog>
#include <QListWidget>
#include <QMenu>
#include <QTabWidget>
#include <QTextBrowser>
#include <QToolButton>
#include <QTreeWidget>

#include <QApplication>
#include <QComboBox>
#include "schedule/steps.h"
#include "tests/ui/journeys/fixture.h"
#include "ui/common/text.h"
#include "ui/edit/schedule_editor.h"
#include "ui/see/tile_picture.h"
#include "ui/window/headline.h"

namespace tilewright::ui {
namespace {

class Starting : public WindowTest {
 protected:
  void start_afresh() {
    user.reset();
    user = std::make_unique<Driver>(backend_of(gpu), QStringList(), Driver::Opening::AsItIs);
  }

  [[nodiscard]] bool is_shown(const QString& name) const { return user->find<QWidget>(name).isVisible(); }
  [[nodiscard]] QString primary() const { return user->find<QToolButton>("Primary").text().trimmed(); }
};

TEST_F(Starting, TheStartPageLeadsToTheLessonsInTheirLayout) {
  start_afresh();
  EXPECT_TRUE(is_shown("Start"));
  EXPECT_FALSE(is_shown("Schedule"));
  user->click("Take the lessons");
  EXPECT_TRUE(is_shown("Lesson") && is_shown("Loop nest"));
  EXPECT_FALSE(is_shown("CUDA") || is_shown("Speed"));
  user->command("Measuring");
  EXPECT_TRUE(is_shown("Speed"));
  EXPECT_FALSE(is_shown("Loop nest"));
  user->show_pane("Tiles");
  EXPECT_TRUE(is_shown("Tiles"));
}

TEST_F(Starting, TheFastKernelRunsOnTheChosenCardAndRecentFilesOpen) {
  restart({write("mine.tw", user->text().toUtf8())});
  start_afresh();
  user->window.session().machine().choose_target(*find_target("sm_80"));
  user->click("See a fast kernel");
  EXPECT_EQ(user->window.session().document().name(), "ampere_mma.tw");
  EXPECT_TRUE(user->window.session().document().has_kernel());
  user->command("Start");
  auto& recent = user->find<QTreeWidget>("Recent files");
  emit recent.itemClicked(recent.topLevelItem(0), 0);
  EXPECT_EQ(user->window.session().document().path(), path("mine.tw"));
  EXPECT_TRUE(is_shown("Documents"));
}

TEST_F(Starting, ANewScheduleStartsFromAnyShippedProblem) {
  for (const EmbeddedFile& problem : builtin_problems()) {
    const QString name = qt(problem.name).chopped(3);
    on_dialog([&](QWidget& dialog) {
      child<QComboBox>(dialog, "New problem").setCurrentText(name);
      child<QCheckBox>(dialog, "Dynamic n").click();
      static_cast<QDialog&>(dialog).accept();
    });
    user->command("New");
    user->settle();
    EXPECT_THAT(user->text(),
                AllOf(Holds(qt(problem.text).section('\n', 0, 0)), Holds("size n = 1024 dynamic")));
    EXPECT_TRUE(user->window.session().document().has_kernel()) << problem.name;
    EXPECT_EQ(primary(), "Tune");
  }
  EXPECT_EQ(user->find<QTabWidget>("Documents").tabText(1), "untitled.tw (2)");
}

TEST_F(Starting, TheTilePictureNamesScaleBlocks) {
  user->open_sample("fp8_block.tw");
  EXPECT_THAT(user->find<TilePicture>("Tiles").caption(), Holds("a_scale 1×128, b_scale 128×128"));
  user->open_sample("mxfp4.tw");
  EXPECT_THAT(user->find<TilePicture>("Tiles").caption(), Holds("scale 32×1"));
}

TEST_F(Starting, ThePrimaryButtonMeasuresIntoTheHeadlineOrElseChecks) {
  user->click("stages=3");
  user->click("Primary");
  user->finish();
  EXPECT_EQ(user->find<Headline>("Headline").text(), "0.88× cuBLAS\n1249 µs · 110 TFLOPS");
  gpu->present = false;
  restart();
  EXPECT_EQ(primary(), "Check");
}

TEST_F(Starting, ATritonScriptGetsOneMessageAndTheTranslationPage) {
  restart(
      {write("matmul.py", "import torch\nimport triton\n\n@triton.jit\ndef kernel(a, b):\n    pid = 0\n")});
  const Diagnostics& errors = user->window.session().document().latest()->diagnostics;
  ASSERT_EQ(errors.size(), 1);
  EXPECT_THAT(errors[0].message, testing::HasSubstr("a Triton script"));
  user->click("Open the translation page");
  EXPECT_THAT(user->find<QTextBrowser>("Help page").toPlainText(), Holds("te.create_schedule"));
}

TEST_F(Starting, HelpHasTheStepReference) {
  user->command("Step reference");
  EXPECT_THAT(user->find<QTextBrowser>("Help page").toPlainText(), Holds("stream_k(loop, sum"));
}

TEST_F(Starting, AMessageGoesWithItsTab) {
  user->window.session().report("News");
  QApplication::processEvents();
  user->open_sample("dynamic_m.tw");
  EXPECT_EQ(user->message(), "");
}

TEST_F(Starting, AnyStepAndOptionIsReachedByMouse) {
  user->open_sample("09_wgmma_and_tma.tw");
  user->loop_command("ko", {"Write C", "through shared memory, by TMA"});
  EXPECT_THAT(user->text(), Holds("cache_write(C, shared, via=tma)"));

  user->command("Add a step");
  auto& steps = user->find<QListWidget>("Steps");
  EXPECT_EQ(steps.count(), all_steps().size());
  steps.setCurrentItem(steps.findItems("overlap_launch", Qt::MatchExactly).at(0));
  user->choose("Argument with", "own");
  user->click("Add the step");
  EXPECT_THAT(user->text(), Holds("overlap_launch(with=own)"));

  ASSERT_TRUE(user->editor().find_next("overlap_launch"));
  QContextMenuEvent menu_key(QContextMenuEvent::Keyboard, {}, {});
  QApplication::sendEvent(user->editor().viewport(), &menu_key);
  auto& menu = user->find<QMenu>("Text menu");
  entry(menu, {"prefetch=", "2"}).trigger();
  menu.close();
  EXPECT_THAT(user->text(), Holds("overlap_launch(with=own, prefetch=2)"));
}

TEST_F(Starting, StreamKTakesThePlaceOfPersistent) {
  user->open_sample("11_persistence.tw");
  user->loop_command("t", {"Share k among the blocks (stream-K)"});
  EXPECT_THAT(user->text(), AllOf(Holds("stream_k(t, ko)"), testing::Not(Holds("persistent(t)"))));
  user->show_pane("Resources");
  EXPECT_EQ(user->find<QTreeWidget>("Resources").findItems("Producer's registers", Qt::MatchExactly).size(),
            1);
}

}  // namespace
}  // namespace tilewright::ui
