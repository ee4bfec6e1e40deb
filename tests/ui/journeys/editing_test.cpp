#include <QAbstractButton>
#include <QComboBox>
#include <QDialog>
#include <QLineEdit>
#include <QMenu>
#include <QSpinBox>
#include <QTest>
#include <QTreeWidget>

#include "tests/ui/journeys/fixture.h"
#include "ui/edit/knobs_pane.h"
#include "ui/edit/schedule_editor.h"
#include "ui/model/assist.h"
#include "ui/model/starter.h"

namespace tilewright::ui {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

class Editing : public WindowTest {
 protected:
  void start_plain(int size) {
    on_dialog([size](QWidget& dialog) {
      for (QSpinBox* box : dialog.findChildren<QSpinBox*>())
        box->setValue(box->objectName() == "Batch, b" ? 1 : size);
      static_cast<QDialog&>(dialog).accept();
    });
    user->command("New");
    user->settle();
  }
};

TEST_F(Editing, AKnobChangesTextNestAndCudaAndUndoTakesItBack) {
  const QString text = user->text();
  const QString nest = user->shown("Loop nest");
  const QString cuda = user->shown("CUDA");
  user->click("tile_n=128");
  EXPECT_EQ(user->text(), QString(text).replace("tile_n = 256", "tile_n = 128"));
  EXPECT_NE(user->shown("Loop nest"), nest);
  EXPECT_THAT(user->shown("CUDA"), Holds("m64n128k16"));
  EXPECT_THAT(user->find<CodeView>("CUDA").marks(CodeView::Mark::Changed), Not(IsEmpty()));
  EXPECT_TRUE(user->window.isWindowModified());

  user->command("Undo");
  user->settle();
  EXPECT_EQ(user->text(), text);
  EXPECT_EQ(user->shown("CUDA"), cuda);
  EXPECT_TRUE(user->find<QAbstractButton>("tile_n=256").isChecked());
  EXPECT_FALSE(user->window.isWindowModified());
}

TEST_F(Editing, BadTextKeepsTheLastKernelAndOneClickMendsIt) {
  const QString text = user->text();
  const QString cuda = user->shown("CUDA");
  user->type_over("pipeline(", "pipelin(");
  const auto errors = user->editor().marks(CodeView::Mark::Error);
  ASSERT_THAT(errors, Not(IsEmpty()));
  EXPECT_THAT(user->editor().text(errors[0]), Holds("pipelin("));
  EXPECT_THAT(user->editor().annotation(errors[0]), Holds("pipeline"));
  EXPECT_EQ(user->shown("CUDA"), cuda);
  EXPECT_THAT(user->shown("Kernel staleness"), Holds("stale"));
  user->command("Measure");
  EXPECT_THAT(user->message(), Holds("There is no kernel yet"));

  QTest::mouseClick(user->find<QWidget>("Fixes").findChildren<QAbstractButton*>().back(), Qt::LeftButton);
  user->settle();
  EXPECT_EQ(user->text(), text);
  EXPECT_EQ(user->shown("Kernel staleness"), "");
}

TEST_F(Editing, KnobsMarkTheValuesThatWouldBeRefused) {
  wait_until([&] { return !user->find<KnobsPane>("Knobs").judging(); });
  EXPECT_THAT(user->find<QAbstractButton>("stages=8").toolTip(), Holds("shared memory"));
  EXPECT_EQ(user->find<QAbstractButton>("stages=3").toolTip(), "");
  user->click("stages=8");
  EXPECT_THAT(user->shown("Summary"), Holds("Refused"));
  user->click("stages=3");
  EXPECT_THAT(user->shown("Summary"), Holds("384 threads"));
}

TEST_F(Editing, TheToolBarEditsSizesTypeAndLayout) {
  user->fill("Size n", "1024");
  QTest::keyClick(&user->find<QLineEdit>("Size n"), Qt::Key_Return);
  user->choose("Type", "bf16");
  user->choose("Layout", "nn");
  EXPECT_THAT(user->text(), AllOf(Holds("size n = 1024"), Holds("tensor B[k, n] bf16"), Holds("# Hopper")));
  user->type_over("size k = 4096", "size k = 512");
  EXPECT_EQ(user->find<QLineEdit>("Size k").text(), "512");
}

TEST_F(Editing, ASizeStillBeingTypedBelongsToItsOwnSchedule) {
  restart({write("one.tw", user->text().toUtf8()), write("two.tw", user->text().toUtf8())});
  Session& session = user->window.session();
  user->find<QLineEdit>("Size m").setFocus();
  user->fill("Size m", "768");
  session.select(*session.documents()[0]);
  user->settle();
  EXPECT_THAT(user->text(), Holds("size m = 4096"));
  EXPECT_THAT(session.documents()[1]->text(), Holds("size m = 768"));

  user->fill("Size k", "512");
  user->command("Save");
  EXPECT_THAT(read("one.tw"), Holds("size k = 512"));
}

TEST_F(Editing, TheWindowsKeysWorkInTheEditorAndTheToolBar) {
  const QString text = user->text();
  auto& size = user->find<QLineEdit>("Size m");
  size.setFocus();
  user->fill("Size m", "768");
  QTest::keyClick(&size, Qt::Key_Return);
  ASSERT_NE(user->text(), text);
  QTest::keyClick(&size, Qt::Key_Z, Qt::ControlModifier);
  EXPECT_EQ(user->text(), text);

  user->editor().setFocus();
  user->editor().setCursorPosition(static_cast<int>(text.left(text.indexOf("pipeline(")).count('\n')), 0);
  QTest::keyClick(&user->editor(), Qt::Key_Slash, Qt::ControlModifier);
  EXPECT_THAT(user->text(), Holds("# pipeline("));
  QTest::keyClick(&user->editor(), Qt::Key_L, Qt::ControlModifier);
  EXPECT_TRUE(user->find<QAction>("Live").isChecked());
}

TEST_F(Editing, AnExtentThatFollowsFromAKnobTurnsTheKnob) {
  user->open_sample("tma_matmul.tw");
  const QString text = user->text();
  user->loop_command("ms", {"Change the extent to", "1"});
  EXPECT_EQ(user->text(), QString(text).replace("tile_m = 128", "tile_m = 64"));
  const QAction& impossible = entry(user->loop_menu("ms"), {"Change the extent to", "32"});
  EXPECT_FALSE(impossible.isEnabled());
  EXPECT_THAT(impossible.toolTip(), Holds("tile_m / 64"));
}

TEST_F(Editing, AHalfTypedLineGreysThePicturesAndBlamesNoKnob) {
  user->show_pane("Memory");
  user->type_over("pipeline(", "pipelin(");
  wait_until([&] { return !user->find<KnobsPane>("Knobs").judging(); });
  EXPECT_EQ(user->find<QAbstractButton>("band=4").toolTip(), "");
  const QWidget& memory = *user->find<QWidget>("Access").parentWidget();
  EXPECT_NE(memory.graphicsEffect(), nullptr);
  user->type_over("pipelin(", "pipeline(");
  EXPECT_EQ(memory.graphicsEffect(), nullptr);
}

TEST_F(Editing, TheMouseAloneMakesATiledStagedKernelThatIsRight) {
  user = std::make_unique<Driver>([](const RunnerSpec&) { return worker_backend(this_program_as_runner()); });
  start_plain(72);
  user->loop_command("m", {"Tile with n", "16 × 16"});
  user->loop_command("k", {"Split by", "8"});
  user->drag_loop("ko", "mi");
  for (const auto& [loop, target] :
       {std::pair("mo", "blockIdx.y"), {"no", "blockIdx.x"}, {"mi", "threadIdx.y"}, {"ni", "threadIdx.x"}}) {
    user->loop_command(loop, {"Bind to", target});
  }
  user->loop_command("ko", {"Stage A here", "in shared memory"});
  user->loop_command("ko", {"Stage B here", "in shared memory"});
  user->loop_command("ko", {"Pipeline", "2 stages"});
  EXPECT_THAT(user->text(), Holds("mo, no, mi, ni = tile(m, n, 16, 16)\nko, ki = split(k, 8)\n"
                                  "reorder(mo, no, ko, mi, ni, ki)\nbind(mo, blockIdx.y)\n"));
  EXPECT_THAT(user->shown("CUDA"), Holds("__syncthreads"));
  user->command("Check");
  user->finish();
  EXPECT_THAT(user->shown("Summary"), AllOf(Holds("checked"), Holds("256 threads")))
      << user->message().toStdString();
}

TEST_F(Editing, TheMenuFusesFactorsUnrollsAndVectorizes) {
  start_plain(32);
  user->loop_command("m", {"Fuse with n"});
  user->loop_command("m_n", {"Bind to", "blockIdx.x"});
  user->loop_command("k", {"Split by", "4"});
  user->loop_command("ki", {"Keep partial sums (rfactor)"});
  user->loop_command("ki", {"Vectorize"});
  user->loop_command("ko", {"Unroll"});
  EXPECT_THAT(user->text(), AllOf(Holds("m_n = fuse(m, n)"), Holds("rfactor(ki)"), Holds("vectorize(ki)"),
                                  Holds("unroll(ko)")));
  user->command("Check");
  user->finish();
  EXPECT_THAT(user->shown("Summary"), Holds("checked in the simulator"));
  user->loop_command("ko", {"Unroll"});
  EXPECT_THAT(user->text(), Not(Holds("unroll")));
}

TEST_F(Editing, ALongSimulationShowsProgressCanBeCancelledAndClaimsNothing) {
  restart({write("long.tw",
                 "tensor A[m, k] f32\ntensor B[k, n] f32\ntensor C[m, n] f32\ncompute C = A @ B\n"
                 "size m = 32\nsize n = 32\nsize k = 4194304\nkp, ki = split(k, 1024)\n"
                 "bind(kp, blockIdx.x)\nbind(m, threadIdx.y)\nbind(n, threadIdx.x)\n")});
  user->finish();
  user->command("Check");
  wait_until([&] { return user->shown("Activity").contains("of 4,096 blocks"); });
  user->click("Cancel");
  user->finish();
  EXPECT_THAT(user->shown("Summary"), Not(Holds("checked")));
  user->command("Check");
  user->finish();
  EXPECT_THAT(user->shown("Summary"), Holds("NOT checked: no element of C was finished"));
}

TEST_F(Editing, TheMenuTensorizesAndChangesAPipeline) {
  start_plain(64);
  user->choose("Type", "f16");
  user->loop_command("m", {"Tile with n", "16 × 16"});
  user->loop_command("ni", {"Change the extent to", "8"});
  user->loop_command("k", {"Split by", "16"});
  user->drag_loop("ko", "mi");
  user->loop_command("ki", {"Tensorize", "mma"});
  user->loop_command("ko", {"Stage A here", "in shared memory"});
  user->loop_command("ko", {"Pipeline", "2 stages"});
  user->loop_command("ko", {"Pipeline", "3 stages"});
  EXPECT_THAT(user->text(), AllOf(Holds("tensorize(mi, ni, ki, mma)"), Holds("pipeline(ko, 3)")));
  EXPECT_EQ(user->text().count("pipeline("), 1);
  user->command("Check");
  user->finish();
  EXPECT_THAT(user->shown("Summary"), Holds("checked in the simulator"));
}

TEST_F(Editing, TheMenuStagesTheEpiloguesInputs) {
  user->open_sample("03_shared_memory.tw");
  user->type_over("C = A @ B", "C = A @ B + C");
  user->loop_command("ko", {"Stage the epilogue's inputs meanwhile"});
  EXPECT_THAT(user->shown("Loop nest"), AllOf(Holds("copy C_tile["), Holds("acc + C_tile[")));
  user->loop_command("ko", {"Stage the epilogue's inputs meanwhile"});
  EXPECT_THAT(user->text(), Not(Holds("cache_epilogue")));
}

TEST_F(Editing, GesturesRewriteTheirStepsInsteadOfPilingUp) {
  user->open_sample("03_shared_memory.tw");
  const QString before = user->text();
  user->loop_command("mi", {"Change the extent to", "8"});
  user->loop_command("ki", {"Change the extent to", "16"});
  user->loop_command("mo", {"Bind to", "blockIdx.z"});
  user->loop_command("ko", {"Stage A here", "in shared memory, by cp.async"});
  EXPECT_EQ(user->text(), QString(before)
                              .replace("n, 32, 32", "n, 8, 32")
                              .replace("tile_k = 32", "tile_k = 16")
                              .replace("mo, blockIdx.y", "mo, blockIdx.z")
                              .replace("A, shared, at=ko", "A, shared, at=ko, via=async"));
  user->drag_loop("ko", "mi");
  user->drag_loop("mo", "no");
  EXPECT_EQ(user->text().count("reorder("), 1);
  EXPECT_THAT(user->text(), Holds("reorder(no, mo, ko, mi, ni, ki)"));
}

TEST_F(Editing, WhatIsIllegalAtALoopIsGreyedWithTheReason) {
  QMenu& menu = user->loop_menu("mw");
  EXPECT_FALSE(entry(menu, {"Split by"}).isEnabled());
  EXPECT_THAT(entry(menu, {"Split by"}).toolTip(), AllOf(Holds("mw"), Holds("bound")));
  EXPECT_THAT(entry(menu, {"Tensorize"}).toolTip(), Holds("three innermost loops: mi, ni, ki"));
  EXPECT_TRUE(entry(menu, {"Bind to", "warpgroup"}).isChecked());
}

TEST_F(Editing, ANumberBecomesAKnob) {
  ASSERT_TRUE(user->editor().find_next("split(k, 4"));
  on_dialog([](QWidget& dialog) {
    QTest::keyClicks(&child<QLineEdit>(dialog, "Knob name"), "slices");
    static_cast<QDialog&>(dialog).accept();
  });
  user->command("Make a knob");
  user->settle();
  user->click("slices=2");
  EXPECT_THAT(user->text(), AllOf(Holds("param slices = 2 in 2, 4, 8\n"), Holds("split(k, slices, 16)")));
}

TEST_F(Editing, TypingCompletes) {
  start_plain(64);
  user->editor().setCursorPosition(user->editor().lines() - 1, 0);
  QTest::keyClicks(&user->editor(), "bin\t(m, bl\t)");
  EXPECT_THAT(user->text(), Holds("bind(m, blockIdx.x)"));
}

TEST_F(Editing, EditsBesideNonAsciiTextKeepItWhole) {
  restart({write("greek.tw", "# αβγ\n" + user->text().toUtf8())});
  const QString changed = user->text().replace("αβγ", "αδγ");
  user->window.session().document().edit(changed);
  EXPECT_EQ(user->text(), changed);
}

TEST(Assist, OffersWhatFitsThePlace) {
  const QString head =
      starter_text({}) + "param each = 4\nmo, mi = split(m, 8)\nAs = cache_read(A, shared, at=mo)\n";
  const auto after = [&](const QString& typed) {
    return completions(head + typed, static_cast<int>(head.count('\n')), static_cast<int>(typed.size()));
  };
  EXPECT_THAT(after("bind("), ElementsAre("k", "mi", "mo", "n"));
  EXPECT_THAT(after("reorder(mo, mi, "), ElementsAre("k", "mi", "mo", "n"));
  EXPECT_THAT(after("Ar = cache_read("), ElementsAre("A", "As", "B"));
  EXPECT_THAT(after("Bs = cache_read(B, shared, via="), ElementsAre("async", "load", "tma"));
  EXPECT_THAT(after("pipeline(mo, "), ElementsAre("each"));
  EXPECT_THAT(after("# bin"), IsEmpty());
}

TEST(Assist, ExplainsStepsLoopsAndOptions) {
  const QString text = starter_text({}) + "mo, mi = split(m, 8)\ncache_read(A, shared, at=mo, vector=4)";
  const BuildPtr built = build(text.toStdString(), typical_card(default_target()));
  const int last = static_cast<int>(text.count('\n'));
  EXPECT_THAT(help_at(text, last - 1, 10, built.get()), Holds("split(loop"));
  EXPECT_THAT(help_at(text, last, 25, built.get()), Holds("128 iterations"));
  EXPECT_THAT(help_at(text, last, 30, built.get()), Holds("<b>vector</b>"));
  EXPECT_EQ(help_at(text, 0, 4, built.get()), "");
}

}  // namespace
}  // namespace tilewright::ui
