#pragma once

#include <QMainWindow>

#include "ui/model/runs.h"
#include "ui/window/file_commands.h"

namespace tilewright::ui {

class Banner;
class LessonPane;
class Panes;
class ProblemBar;

/// Names the application and gives it its style and icon. Call it before making a window.
void set_up_application();

class MainWindow : public QMainWindow {
 public:
  explicit MainWindow(BackendFactory factory = worker_backend);
  ~MainWindow() override;

  /// Opens the files; with none, those that were open last time, or else a sample. Then recovers what a crash
  /// left unsaved.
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
  void add_file_menu();
  void add_edit_menu();
  void add_run_menu();
  void add_view_menu();
  void add_help_menu();
  void add_tool_bar();
  void show_title();

  Session session_;
  Runs runs_;
  FileCommands files_;
  Banner* banner_;
  ProblemBar* problem_bar_;
  Panes* panes_;
  LessonPane* lessons_;
  QString sought_;
};

}  // namespace tilewright::ui
