#pragma once

#include <QMainWindow>

#include "ui/common/banner.h"
#include "ui/model/runs.h"
#include "ui/window/file_commands.h"

namespace tilewright::ui {

class LessonPane;
class ModelPage;
class Panes;
class ProblemBar;
class ToolBar;
class Views;

/// Names the application and gives it its style and icon. Call it before making a window.
void set_up_application();

class MainWindow : public QMainWindow {
 public:
  explicit MainWindow(BackendFactory factory = worker_backend);
  ~MainWindow() override;

  /// Opens the tabs of last time and then the files, and recovers what a crash left unsaved. With none of
  /// those, it shows the start page.
  void start(const QStringList& paths);

  [[nodiscard]] Session& session() { return session_; }
  [[nodiscard]] Runs& runs() { return runs_; }
  [[nodiscard]] Panes& panes() const { return *panes_; }

 protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  QAction* add(QMenu* menu, const QString& title, const QKeySequence& keys, const std::function<void()>& run);
  /// The same for a command on the current schedule, which it brings into view.
  QAction* add_for_schedule(QMenu* menu, const QString& title, const QKeySequence& keys,
                            const std::function<void()>& run);
  Views* new_views();
  void follow_messages();
  void announce(const QString& message, std::vector<Banner::Offer> offers = {});
  void start_lessons();
  void create();
  void show_gpu();
  void add_file_menu();
  void add_edit_menu();
  void add_run_menu();
  void add_view_menu();
  void add_help_menu();
  void show_title();

  Session session_;
  Runs runs_;
  FileCommands files_;
  Banner* banner_;
  ProblemBar* problem_bar_;
  Panes* panes_;
  LessonPane* lessons_;
  ModelPage* model_;
  Views* views_;
  ToolBar* tools_ = nullptr;
  QString sought_;
  bool message_is_new_ = false;  ///< It has not been painted yet.
};

}  // namespace tilewright::ui
