#pragma once

#include <QStatusBar>

class QProgressBar;
class QToolButton;

namespace tilewright::ui {

class Runs;
class Note;
class Session;

/// What is known of the current kernel in one line, and the progress of running work or why nothing is timed.
class StatusBar : public QStatusBar {
 public:
  StatusBar(Session& session, Runs& runs);

  /// Hides what concerns a schedule, while none is on show.
  void set_editing(bool editing);

 private:
  void show_summary();
  void show_activity();

  Session& session_;
  Runs& runs_;
  Note* summary_;
  Note* activity_;
  QProgressBar* progress_;
  QToolButton* cancel_;
  bool editing_ = true;
};

}  // namespace tilewright::ui
