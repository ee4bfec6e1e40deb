// MainWindow's menus.

#include <QActionGroup>
#include <QApplication>
#include <QInputDialog>
#include <QMenuBar>
#include <QMessageBox>
#include <QSettings>
#include <QTabBar>

#include "language/foreign.h"
#include "support/version.h"
#include "ui/common/help.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/edit/editor_pane.h"
#include "ui/edit/schedule_editor.h"
#include "ui/edit/step_dialog.h"
#include "ui/measure/cover_pane.h"
#include "ui/measure/save_report.h"
#include "ui/measure/search_pane.h"
#include "ui/window/main_window.h"
#include "ui/window/problem_bar.h"
#include "ui/window/views.h"

namespace tilewright::ui {
namespace {

/// Calls a slot such as "copy" on the text field that has the focus.
void invoke_on_focus(const char* slot) {
  QWidget* field = QApplication::focusWidget();
  if (field != nullptr && field->metaObject()->indexOfMethod(QByteArray(slot).append("()")) >= 0) {
    QMetaObject::invokeMethod(field, slot);
  }
}

}  // namespace

QAction* MainWindow::add(QMenu* menu, const QString& title, const QKeySequence& keys,
                         const std::function<void()>& run) {
  QAction* action = menu->addAction(title, keys, this, [this, run] {
    banner_->announce({}, {});
    problem_bar_->commit();
    run();
  });
  action->setObjectName(QString(title).remove('&').remove("…"));
  return action;
}

QAction* MainWindow::add_for_schedule(QMenu* menu, const QString& title, const QKeySequence& keys,
                                      const std::function<void()>& run) {
  return add(menu, title, keys, [this, run] {
    views_->show_page(Views::Page::Panes);
    run();
  });
}

void MainWindow::add_file_menu() {
  QMenu* menu = menuBar()->addMenu("&File");
  add(menu, "&New…", QKeySequence::New, [this] { create(); });
  add(menu, "&Open…", QKeySequence::Open, [this] { files_.browse(); });
  QMenu* recent = named("Recent", menu->addMenu("Open &recent"));
  connect(recent, &QMenu::aboutToShow, this, [this, recent] { files_.fill_recent(recent); });
  files_.fill_samples(named("Samples", menu->addMenu("Open sa&mple")));
  add(menu, "Open res&ults…", {}, [this] { files_.browse_results(); });
  menu->addSeparator();
  add(menu, "&Save", QKeySequence::Save, [this] { files_.save(session_.document()); });
  add(menu, "Save &as…", {"Ctrl+Shift+S"}, [this] { files_.save_as(session_.document()); });
  add(menu, "Save a re&port…", {}, [this] { ask_to_save_report(session_, runs_.curves(), this); });
  add_for_schedule(menu, "&Export…", {"Ctrl+E"}, [this] {
    files_.export_kernel();
  })->setToolTip("Write a stand-alone CUDA file (Ctrl+E)");
  menu->addSeparator();
  add(menu, "&Close tab", {"Ctrl+W"}, [this] { files_.close(session_.document()); });
  add(menu, "&Quit", {"Ctrl+Q"}, [this] { close(); });
}

void MainWindow::add_edit_menu() {
  QMenu* menu = menuBar()->addMenu("&Edit");
  const auto editor = [this]() -> ScheduleEditor& { return panes_->editors().editor(); };
  add_for_schedule(menu, "&Undo", QKeySequence::Undo, [editor] { editor().undo(); });
  add_for_schedule(menu, "&Redo", {}, [editor] {
    editor().redo();
  })->setShortcuts({{"Ctrl+Shift+Z"}, {"Ctrl+Y"}});
  menu->addSeparator();
  add(menu, "Cu&t", QKeySequence::Cut, [] { invoke_on_focus("cut"); });
  add(menu, "&Copy", QKeySequence::Copy, [] { invoke_on_focus("copy"); });
  add(menu, "&Paste", QKeySequence::Paste, [] { invoke_on_focus("paste"); });
  menu->addSeparator();
  const auto find = [this, editor](bool ask) {
    auto* focused = dynamic_cast<CodeView*>(QApplication::focusWidget());
    if (ask || sought_.isEmpty())
      sought_ = QInputDialog::getText(this, "Find", "Find", QLineEdit::Normal, sought_);
    if (!sought_.isEmpty() && !(focused != nullptr ? *focused : editor()).find_next(sought_)) {
      session_.report("“" + sought_ + "” does not occur there.");
    }
  };
  add_for_schedule(menu, "&Find…", QKeySequence::Find, [find] { find(true); });
  add_for_schedule(menu, "Find &next", {"F3"}, [find] { find(false); });
  menu->addSeparator();
  add_for_schedule(menu, "C&omplete", {"Ctrl+Space"}, [editor] { editor().complete(); });
  add_for_schedule(menu, "Apply the fi&x", {"Ctrl+."}, [this] { panes_->editors().apply_first_fix(); });
  add_for_schedule(menu, "&Add a step…", {"Ctrl+I"},
                   [this] { runs_.when_built([this] { ask_for_step(session_, {}, this); }); });
  add_for_schedule(menu, "Make a &knob…", {"Ctrl+K"}, [editor] { editor().make_knob(); });
  add_for_schedule(menu, "Toggle co&mment", {"Ctrl+/"}, [editor] { editor().toggle_comment(); });
}

void MainWindow::add_run_menu() {
  QMenu* menu = menuBar()->addMenu("&Run");
  add_for_schedule(menu, "&Check", {"F5"}, [this] {
    runs_.check();
  })->setToolTip("Run on random data against a reference, on the GPU or else in the simulator (F5)");
  add_for_schedule(menu, "&Measure", {"F6"}, [this] {
    runs_.measure();
  })->setToolTip("Check, then time beside cuBLAS (F6)");
  add_for_schedule(menu, "&Sweep", {"F7"}, [this] {
    panes_->show_pane("Speed");
    runs_.sweep();
  })->setToolTip("Measure over the range given in the Speed pane; with no GPU, estimate (F7)");
  add_for_schedule(menu, "Est&imate the sweep", {"Shift+F7"}, [this] {
    panes_->show_pane("Speed");
    runs_.estimate();
  });
  add_for_schedule(menu, "T&une", {"F8"}, [this] {
    panes_->show_pane("Search");
    panes_->search().start_search();
  })->setToolTip("Search for the fastest knobs (F8)");
  add_for_schedule(menu, "Open the &best known", {"Ctrl+B"}, [this] {
    runs_.open_best_known();
  })->setToolTip("Open the library's fastest kernel for this problem on this card (Ctrl+B)");
  add_for_schedule(menu, "C&over a range", {"Shift+F8"}, [this] {
    panes_->show_pane("Cover");
    panes_->cover().start();
  });
  add_for_schedule(menu, "&Profile", {"F9"}, [this] {
    panes_->show_pane("Counters");
    runs_.profile();
  });
  add_for_schedule(menu, "T&race", {"F10"}, [this] {
    panes_->show_pane("Timeline");
    runs_.trace();
  });
  for (const char* name : {"Measure", "Profile", "Trace"})
    findChild<QAction*>(name)->setProperty(kNeedsGpu, true);
  menu->addSeparator();
  QAction* live = add(menu, "&Live", {"Ctrl+L"}, [] {});
  live->setCheckable(true);
  live->setToolTip("Measure after every edit; with no GPU, check (Ctrl+L)");
  connect(live, &QAction::toggled, &runs_, &Runs::set_live);
  QMenu* methods = menu->addMenu("Time &each call");
  methods->setToolTipsVisible(true);
  auto* one_method = new QActionGroup(methods);
  for (const gpu::Method method : gpu::kMethods) {
    const QString words = method_text(method);
    QAction* action = add(methods, words.front().toUpper() + words.mid(1), {},
                          [this, method] { session_.machine().choose_method(method); });
    action->setCheckable(true);
    action->setChecked(method == session_.machine().method());
    action->setToolTip(as_tip(qt(describe(method))));
    one_method->addAction(action);
  }
  add(menu, "S&top", {"Shift+F5"}, [this] {
    runs_.single().cancel();
    runs_.batch().cancel();
  });
}

void MainWindow::add_view_menu() {
  QMenu* menu = menuBar()->addMenu("&View");
  for (int tab = 0; tab < views_->switcher()->count(); ++tab)
    add(menu, views_->switcher()->tabText(tab), {QString("Ctrl+%1").arg(tab + 1)},
        [this, tab] { views_->choose(tab); });
  menu->addSeparator();
  QAction* dark = add(menu, "&Dark theme", {}, [] {
    apply_theme(!theme().dark);
    QSettings().setValue("dark", theme().dark);
  });
  dark->setCheckable(true);
  dark->setChecked(theme().dark);
  const auto zoom = [this](int step) {
    for (QsciScintilla* view : findChildren<QsciScintilla*>())
      step == 0 ? view->zoomTo(0) : view->zoomIn(step);
  };
  add(menu, "&Larger code", {}, [zoom] { zoom(1); })->setShortcuts({{"Ctrl++"}, {"Ctrl+="}});
  add(menu, "&Smaller code", QKeySequence::ZoomOut, [zoom] { zoom(-1); });
  add(menu, "&Normal code", {"Ctrl+0"}, [zoom] { zoom(0); });
  menu->addSeparator();
  add(menu, "&Enlarge the pane under the mouse", {"Ctrl+M"},
      [this] { panes_->toggle_enlarged_under_mouse(); });
  add(menu, "&Reset the layout", {}, [this] { panes_->reset_layout(); });
}

void MainWindow::add_help_menu() {
  QMenu* menu = menuBar()->addMenu("&Help");
  add(menu, "Start the &lessons", QKeySequence::HelpContents, [this] { start_lessons(); });
  menu->addSeparator();
  for (const auto& [title, page] : {std::pair<QString, QString>("The &window", "window.md"),
                                    {"&Keys", "window.md#keys"},
                                    {"The lan&guage", "language.md"},
                                    {"&Step reference", "steps.md"},
                                    {"Coming from &TVM or Triton", qt(language::kTranslationPage)}}) {
    add(menu, title, {}, [this, place = page] { show_help(this, place); });
  }
  menu->addSeparator();
  add(menu, "&About", {}, [this] {
    QMessageBox::about(
        this, "About",
        "<b>Tilewright " + qt(version()) +
            "</b><p>Schedules for GPU matrix multiplication.<p>The window uses Qt (LGPL-3), and "
            "QCustomPlot and QScintilla (GPL-3). The kernels that you export carry no obligation.");
  });
}

}  // namespace tilewright::ui
