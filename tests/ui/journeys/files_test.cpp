#include <QAbstractButton>
#include <QDir>
#include <QDropEvent>
#include <QLineEdit>
#include <QMenu>
#include <QMessageBox>
#include <QMimeData>
#include <QPushButton>
#include <QSpinBox>
#include <QTabWidget>
#include <QTest>
#include <QToolButton>
#include <QTreeWidget>

#include "support/file.h"
#include "tests/ui/journeys/fixture.h"
#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

using testing::Not;

class Files : public WindowTest {
 protected:
  void SetUp() override {
    WindowTest::SetUp();
    original = user->text();
    restart({write("mine.tw", original.toUtf8())});
  }

  static void answer(QMessageBox::StandardButton choice) {
    on_dialog([choice](QWidget& dialog) { static_cast<QMessageBox&>(dialog).button(choice)->click(); });
  }

  void drop(const QString& file) {
    QMimeData dragged;
    dragged.setUrls({QUrl::fromLocalFile(file)});
    QDragEnterEvent enter({}, Qt::CopyAction, &dragged, Qt::LeftButton, {});
    QDropEvent release({}, Qt::CopyAction, &dragged, Qt::LeftButton, {});
    QApplication::sendEvent(&user->window, &enter);
    QApplication::sendEvent(&user->window, &release);
    user->settle();
  }

  QString original;
};

TEST_F(Files, TheWindowIsTitledAfterItsFileAndSavesIt) {
  EXPECT_EQ(user->window.windowTitle(), "mine.tw[*]");
  user->click("band=4");
  user->command("Save");
  EXPECT_EQ(read("mine.tw"), QString(original).replace("band = 8", "band = 4"));
  EXPECT_FALSE(user->window.isWindowModified());
}

TEST_F(Files, ASampleIsSavedUnderANewName) {
  user->open_sample("dynamic_m.tw");
  choose_file("copy");
  user->command("Save");
  EXPECT_EQ(read("copy.tw"), user->text());
  EXPECT_EQ(user->window.windowTitle(), "copy.tw[*]");
}

TEST_F(Files, AnExportIsWhatThePreviewShowsAndOpensAgain) {
  user->command("Export");
  const auto& save = user->find<QAbstractButton>("Save");
  user->fill("Launcher", "not a name");
  wait_until([&] { return user->shown("Export problem").contains("not a name"); });
  EXPECT_FALSE(save.isEnabled());
  user->fill("Launcher", "my_gemm");
  wait_until([&] { return save.isEnabled(); });
  const QString preview = user->shown("Preview");
  write("mine.cu", "precious");
  user->click("Save");
  EXPECT_EQ(read("mine.cu"), "precious");
  user->click("Save");
  EXPECT_EQ(read("mine.cu"), preview);
  EXPECT_THAT(preview, Holds("cudaError_t my_gemm("));

  drop(path("mine.cu"));
  EXPECT_EQ(user->find<QTabWidget>("Documents").count(), 2);
  EXPECT_EQ(user->text(), original);
  EXPECT_EQ(user->window.session().document().path(), "");
}

TEST_F(Files, TypeFormulaSizesAndArchitectureSurviveFromSearchToReopening) {
  const auto generate_for = [&](const QString& arch) {
    QMenu& menu = *user->find<QToolButton>("Machine").menu();
    emit menu.aboutToShow();
    entry(menu, {"Generate code for", arch}).trigger();
    emit menu.aboutToHide();
  };
  const auto arch = [&] {
    user->settle();
    return user->window.session().document().good()->program->target.name;
  };
  const auto is_whole = AllOf(Holds("tensor A[m, k] bf16\n"), Holds("tensor C[m, n] f32\n"),
                              Holds("compute C = silu(A @ B + bias)\n"), Holds("size m = 100 dynamic"),
                              Holds("size n = 256\n"), Holds("arch sm_89\n"));
  const QString problem =
      write("layer.tw",
            "tensor A[m, k] bf16\ntensor B[n, k] bf16\ntensor C[m, n] f32\ntensor bias[n] f32\n"
            "compute C = silu(A @ B + bias)\nsize m = 100 dynamic\nsize n = 256\nsize k = 128\n");
  generate_for("sm_89");
  restart({problem});
  user->finish();
  EXPECT_EQ(arch(), "sm_89");

  user->find<QSpinBox>("Search seconds").setValue(1);
  user->command("Tune");
  user->finish();
  auto& candidates = user->find<QTreeWidget>("Candidates");
  wait_until([&] { return candidates.topLevelItemCount() > 0; });
  generate_for("sm_90a");
  emit candidates.itemDoubleClicked(candidates.topLevelItem(0), 0);
  EXPECT_THAT(user->text(), is_whole);
  EXPECT_EQ(arch(), "sm_89");

  user->command("Export");
  user->fill("Path", path("layer.cu"));
  wait_until([&] { return user->find<QAbstractButton>("Save").isEnabled(); });
  user->click("Save");
  restart({path("layer.cu")});
  EXPECT_THAT(user->text(), is_whole);
  EXPECT_EQ(arch(), "sm_89");
  generate_for("sm_86");
  EXPECT_THAT(user->text(), Holds("arch sm_86\n"));
  EXPECT_EQ(arch(), "sm_86");
}

TEST_F(Files, OtherEncodingsReadLikeACleanFile) {
  const QString windows = QChar(0xfeff) + QString(original).replace("\n", "\r\n");
  drop(write("wide.tw", QByteArray(reinterpret_cast<const char*>(windows.utf16()), windows.size() * 2)));
  EXPECT_EQ(user->window.windowTitle(), "wide.tw[*]");
  EXPECT_EQ(user->text(), original);
}

TEST_F(Files, WhatCannotBeOpenedIsReportedAndChangesNothing) {
  for (const auto& [file, reason] :
       {std::pair(path("absent.tw"), "absent.tw"),
        {write("binary.tw", QByteArray("\177ELF\2\1\1\0\0\0\0", 11)), "not a text file"},
        {write("huge.tw", QByteArray(2 << 20, '#')), "MiB"},
        {write("cut.json", "{\"results\": ["), "cut.json"}}) {
    drop(file);
    EXPECT_THAT(user->message(), Holds(reason));
    EXPECT_EQ(user->text(), original);
  }
  drop(write("empty.tw", ""));
  EXPECT_THAT(user->shown("CUDA"), Holds("No kernel yet"));
}

TEST_F(Files, AChangeOnDiskIsFollowedUnlessItWouldLoseEdits) {
  write("mine.tw", QString(original).replace("band = 8", "band = 1").toUtf8());
  wait_until([&] { return user->text().contains("band = 1"); });
  EXPECT_FALSE(user->window.isWindowModified());

  user->click("stages=3");
  write("mine.tw", original.toUtf8());
  wait_until([&] { return user->find<QWidget>("Conflict").isVisible(); });
  EXPECT_THAT(user->text(), Holds("stages = 3"));
  user->click("Reload");
  EXPECT_EQ(user->text(), original);

  QFile::remove(path("mine.tw"));
  wait_until([&] { return user->window.isWindowModified(); });
  EXPECT_THAT(user->message(), Holds("deleted"));
}

TEST_F(Files, ItAsksBeforeLosingEditsAndRemembersItsTabs) {
  user->click("stages=3");
  user->show_pane("History");
  answer(QMessageBox::Cancel);
  EXPECT_FALSE(user->window.close());
  answer(QMessageBox::Save);
  EXPECT_TRUE(user->window.close());

  restart();
  EXPECT_THAT(user->text(), Holds("stages = 3"));
  EXPECT_TRUE(user->find<QWidget>("History").isVisible());
  auto& recent = user->find<QMenu>("Recent");
  recent.popup({});
  EXPECT_EQ(recent.actions().at(0)->text(), path("mine.tw"));
  recent.close();

  user->click("stages=2");
  answer(QMessageBox::Discard);
  user->command("Close tab");
  EXPECT_EQ(user->window.windowTitle(), "untitled.tw[*]");
  EXPECT_THAT(read("mine.tw"), Holds("stages = 3"));
}

TEST_F(Files, UnsavedTextSurvivesACrashButIsNotTakenFromALiveWindow) {
  user->click("stages=3");
  const QDir drafts(qt(data_path("drafts").value()));
  wait_until([&] { return drafts.entryList({"*.json"}).size() == 1; });
  EXPECT_THAT(Driver(backend_of(gpu)).text(), Not(Holds("stages = 3")));

  // A crash leaves the draft, and no living holder of its lock.
  QFile::copy(drafts.filePath(drafts.entryList({"*.json"})[0]), drafts.filePath("left.json"));
  ASSERT_TRUE(save_file(drafts.filePath("newer.json").toStdString(), R"({"version": 2})"));
  restart();
  EXPECT_THAT(user->message(), AllOf(Holds("Recovered"), Holds("mine.tw"), Holds("newer Tilewright")));
  EXPECT_THAT(user->text(), Holds("stages = 3"));
  EXPECT_TRUE(user->window.isWindowModified());
  EXPECT_TRUE(drafts.exists("newer.json"));
  EXPECT_FALSE(drafts.exists("left.json"));
}

TEST_F(Files, ARecoveredDraftDoesNotHideAChangeOnDisk) {
  user->click("stages=3");
  const QDir drafts(qt(data_path("drafts").value()));
  wait_until([&] { return drafts.entryList({"*.json"}).size() == 1; });
  QFile::copy(drafts.filePath(drafts.entryList({"*.json"})[0]), drafts.filePath("left.json"));
  user.reset();
  write("mine.tw", "# Theirs\n" + original.toUtf8());
  restart();
  wait_until([&] { return user->find<QWidget>("Conflict").isVisible(); });
  answer(QMessageBox::Cancel);
  user->command("Save");
  EXPECT_THAT(read("mine.tw"), Holds("# Theirs"));
  answer(QMessageBox::Save);
  user->command("Save");
  EXPECT_THAT(read("mine.tw"), Holds("stages = 3"));
}

TEST_F(Files, EachKindOfExportHasItsOwnNameAndAnOpenedOneKeepsItsTab) {
  user->command("Export");
  const auto& save = user->find<QAbstractButton>("Save");
  const auto& place = user->find<QLineEdit>("Path");
  user->choose("Kind", "PyTorch operator");
  EXPECT_EQ(place.text(), path("mine.py"));
  user->choose("Kind", "Benchmark program");
  wait_until([&] { return save.isEnabled(); });
  user->click("Save");
  EXPECT_THAT(read("mine_benchmark.cu"), Holds("int main("));

  drop(path("mine_benchmark.cu"));
  user->open_sample("dynamic_m.tw");
  EXPECT_EQ(user->find<QTabWidget>("Documents").count(), 3);
}

}  // namespace
}  // namespace tilewright::ui
