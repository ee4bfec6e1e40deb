#include "ui/window/main_window.h"

#include <QActionGroup>
#include <QApplication>
#include <QCloseEvent>
#include <QFileInfo>
#include <QInputDialog>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QScreen>
#include <QSettings>
#include <QToolBar>
#include <QToolButton>

#include "support/file.h"
#include "support/version.h"
#include "ui/common/banner.h"
#include "ui/common/flat_style.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/edit/editor_pane.h"
#include "ui/edit/schedule_editor.h"
#include "ui/lessons/lesson_pane.h"
#include "ui/measure/cover_pane.h"
#include "ui/measure/search_pane.h"
#include "ui/model/samples.h"
#include "ui/window/machine_button.h"
#include "ui/window/panes.h"
#include "ui/window/problem_bar.h"
#include "ui/window/status_bar.h"

namespace tilewright::ui {
namespace {

constexpr auto kFirstSample = "hopper_persistent.tw";
constexpr int kSettingsVersion = 1;
constexpr QSize kFirstSize(1600, 940);
constexpr QSize kFrameAllowance(16, 48);

/// Calls a slot such as "copy" on the text field that has the focus.
void invoke_on_focus(const char* slot) {
  QWidget* field = QApplication::focusWidget();
  if (field != nullptr && field->metaObject()->indexOfMethod(QByteArray(slot).append("()")) >= 0) {
    QMetaObject::invokeMethod(field, slot);
  }
}

}  // namespace

void set_up_application() {
  QApplication::setOrganizationName("tilewright");
  QApplication::setApplicationName("tilewright");
  QApplication::setApplicationDisplayName("Tilewright");
  QApplication::setApplicationVersion(qt(version()));
  QApplication::setDesktopFileName("tilewright");
  QApplication::setWindowIcon(QIcon(":/resources/tilewright.svg"));
  // Without a home folder nothing is kept; Qt would write under the root or the working folder.
  if (!config_path("settings"))
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, "/dev/null");
  const bool desktop_is_dark = QApplication::palette().window().color().lightness() < 128;
  QApplication::setStyle(new_flat_style());
  apply_theme(QSettings().value("dark", desktop_is_dark).toBool());
}

MainWindow::MainWindow(BackendFactory factory)
    : session_(std::move(factory)),
      runs_(session_),
      files_(session_, runs_, this),
      banner_(new Banner("Message")),
      problem_bar_(new ProblemBar(session_)),
      panes_(new Panes(session_, runs_, [this](Document& document) { files_.close(document); })),
      lessons_(new LessonPane(session_, runs_, [this](const QString& title) { panes_->show_pane(title); })) {
  setCentralWidget(new QWidget);
  QVBoxLayout* layout = column(centralWidget());
  layout->addWidget(banner_);
  layout->addWidget(panes_, 1);
  addDockWidget(Qt::LeftDockWidgetArea, lessons_);
  setStatusBar(new StatusBar(session_, runs_));
  setAcceptDrops(true);
  add_file_menu();
  add_edit_menu();
  add_run_menu();
  add_view_menu();
  add_help_menu();
  add_tool_bar();
  panes_->cover().on_export([this](const jobs::Cover& cover) { files_.export_cover(cover); });

  const auto dismiss = [this] { banner_->announce({}, {}); };
  connect(&session_, &Session::reported, this,
          [this, dismiss](const QString& message) { banner_->announce(message, {{"Dismiss", dismiss}}); });
  const auto follow = [this, dismiss](const Document* document) {
    connect(document, &Document::state_changed, this, [this] { show_title(); });
    connect(document, &Document::text_changed, this, dismiss);
  };
  follow(&session_.document());
  connect(&session_, &Session::opened, this, follow);
  connect(&session_, &Session::switched, this, [this] { show_title(); });
  show_title();

  const QSettings settings;
  // The frame's size is unknown as yet, and on a small screen it would push the status bar off the bottom.
  const QSize room = screen()->availableSize() - kFrameAllowance;
  resize(kFirstSize.boundedTo(room));
  if (size() != kFirstSize) setWindowState(Qt::WindowMaximized);
  if (settings.value("version").toInt() == kSettingsVersion) {
    restoreGeometry(settings.value("layout/geometry").toByteArray());
    panes_->restore_layout(settings);
  }
}

/// The panes refer to the session, so they go first.
MainWindow::~MainWindow() {
  delete lessons_;
  delete centralWidget();
}

void MainWindow::start(const QStringList& paths) {
  bool opened = false;
  for (const QString& path : paths) opened = (files_.open(path) && !path.endsWith(".json")) || opened;
  if (paths.isEmpty()) {
    for (const QString& tab : QSettings().value("tabs").toStringList()) {
      if (QFileInfo(tab).isAbsolute() && QFileInfo::exists(tab)) opened = session_.open(tab) || opened;
    }
    const QString sample = QSettings().value("sample").toString();
    if (!opened) session_.open_sample(find_sample(sample) != nullptr ? sample : kFirstSample);
  }
  session_.recover();
}

QAction* MainWindow::add(QMenu* menu, const QString& title, const QKeySequence& keys,
                         const std::function<void()>& run) {
  QAction* action = menu->addAction(title, keys, this, [this, run] {
    problem_bar_->commit();
    run();
  });
  action->setObjectName(QString(title).remove('&').remove("…"));
  return action;
}

void MainWindow::add_file_menu() {
  QMenu* menu = menuBar()->addMenu("&File");
  add(menu, "&New…", QKeySequence::New, [this] {
    const Document* before = &session_.document();
    files_.create();
    if (&session_.document() != before) panes_->show_pane("Loop tree");
  });
  add(menu, "&Open…", QKeySequence::Open, [this] { files_.browse(); });
  QMenu* recent = named("Recent", menu->addMenu("Open &recent"));
  connect(recent, &QMenu::aboutToShow, this, [this, recent] { files_.fill_recent(recent); });
  files_.fill_samples(named("Samples", menu->addMenu("Open sa&mple")));
  add(menu, "Open res&ults…", {}, [this] { files_.browse_results(); });
  menu->addSeparator();
  add(menu, "&Save", QKeySequence::Save, [this] { files_.save(session_.document()); });
  add(menu, "Save &as…", {"Ctrl+Shift+S"}, [this] { files_.save_as(session_.document()); });
  add(menu, "&Export…", {"Ctrl+E"}, [this] {
    files_.export_kernel();
  })->setToolTip("Write a stand-alone CUDA file (Ctrl+E)");
  menu->addSeparator();
  add(menu, "&Close tab", {"Ctrl+W"}, [this] { files_.close(session_.document()); });
  add(menu, "&Quit", {"Ctrl+Q"}, [this] { close(); });
}

void MainWindow::add_edit_menu() {
  QMenu* menu = menuBar()->addMenu("&Edit");
  const auto editor = [this]() -> ScheduleEditor& { return panes_->editors().editor(); };
  add(menu, "&Undo", QKeySequence::Undo, [editor] { editor().undo(); });
  add(menu, "&Redo", {}, [editor] { editor().redo(); })->setShortcuts({{"Ctrl+Shift+Z"}, {"Ctrl+Y"}});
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
  add(menu, "&Find…", QKeySequence::Find, [find] { find(true); });
  add(menu, "Find &next", {"F3"}, [find] { find(false); });
  menu->addSeparator();
  add(menu, "C&omplete", {"Ctrl+Space"}, [editor] { editor().complete(); });
  add(menu, "Apply the fi&x", {"Ctrl+."}, [this] { panes_->editors().apply_first_fix(); });
  add(menu, "Make a &knob…", {"Ctrl+K"}, [editor] { editor().make_knob(); });
  add(menu, "Toggle co&mment", {"Ctrl+/"}, [editor] { editor().toggle_comment(); });
}

void MainWindow::add_run_menu() {
  QMenu* menu = menuBar()->addMenu("&Run");
  add(menu, "&Check", {"F5"}, [this] {
    runs_.check();
  })->setToolTip("Run on random data against a reference, on the GPU or else in the simulator (F5)");
  add(menu, "&Measure", {"F6"}, [this] {
    runs_.measure();
  })->setToolTip("Check, then time beside cuBLAS (F6)");
  add(menu, "&Sweep", {"F7"}, [this] {
    panes_->show_pane("Speed");
    runs_.sweep();
  })->setToolTip("Measure over the range given in the Speed pane (F7)");
  add(menu, "T&une", {"F8"}, [this] {
    panes_->show_pane("Search");
    panes_->search().start_search();
  })->setToolTip("Search for the fastest knobs (F8)");
  add(menu, "C&over a range", {"Shift+F8"}, [this] {
    panes_->show_pane("Cover");
    panes_->cover().start();
  });
  add(menu, "&Profile", {"F9"}, [this] {
    panes_->show_pane("Counters");
    runs_.profile();
  });
  add(menu, "T&race", {"F10"}, [this] {
    panes_->show_pane("Timeline");
    runs_.trace();
  });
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
  add(menu, "Start the &lessons", QKeySequence::HelpContents, [this] { lessons_->start(); });
  add(menu, "&About", {}, [this] {
    QMessageBox::about(
        this, "About",
        "<b>Tilewright " + qt(version()) +
            "</b><p>Schedules for GPU matrix multiplication.<p>The window uses Qt (LGPL-3), and "
            "QCustomPlot and QScintilla (GPL-3). The kernels that you export carry no obligation.");
  });
}

void MainWindow::add_tool_bar() {
  QToolBar* bar = named("Tools", addToolBar("Tools"));
  bar->setMovable(false);
  bar->toggleViewAction()->setVisible(false);
  QToolButton* sample_list = button("Samples  ", "Open a sample or a lesson", {});
  sample_list->setMenu(findChild<QMenu*>("Samples"));
  sample_list->setPopupMode(QToolButton::InstantPopup);
  bar->addWidget(sample_list);
  bar->addSeparator();
  bar->addWidget(problem_bar_);
  bar->addSeparator();
  bar->addWidget(new MachineButton(session_));
  auto* gap = new QWidget;
  gap->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
  bar->addWidget(gap);
  for (const char* name : {"Live", "Check", "Measure", "Sweep", "Tune", "Export"}) {
    auto* action = findChild<QAction*>(name);
    bar->addAction(action);
    auto* tool = static_cast<QToolButton*>(bar->widgetForAction(action));
    tool->setAutoRaise(false);
    tool->setMinimumWidth(tool->sizeHint().width() + 10);
    if (action->isCheckable()) bar->addSeparator();
  }
  bar->layout()->setSpacing(3);
}

void MainWindow::show_title() {
  setWindowTitle(QString(session_.document().name()).replace("[*]", "[*][*]") + "[*]");
  setWindowModified(session_.document().modified());
}

void MainWindow::closeEvent(QCloseEvent* event) {
  problem_bar_->commit();
  const QString sample = session_.document().name();
  QStringList tabs;
  for (const auto& document : session_.documents()) {
    if (!files_.may_discard(*document)) return event->ignore();
    if (!document->path().isEmpty()) tabs << document->path();
  }
  QSettings settings;
  settings.setValue("version", kSettingsVersion);
  settings.setValue("tabs", tabs);
  settings.setValue("sample", sample);
  settings.setValue("layout/geometry", saveGeometry());
  panes_->save_layout(settings);
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (event->mimeData()->hasUrls()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
  for (const QUrl& url : event->mimeData()->urls()) {
    if (url.isLocalFile()) files_.open(url.toLocalFile());
  }
}

}  // namespace tilewright::ui
