#pragma once

#include <QObject>

#include "runner/control.h"
#include "ui/common/job_thread.h"

namespace tilewright::ui {

/// Work that the status bar shows, with its progress and a way to cancel it.
class Task : public QObject {
  Q_OBJECT

 public:
  using Work = std::function<void(const JobThread::Job& job, const Control& control)>;

  /// Cancels what it was doing. `steps` is 0 if they cannot be counted.
  void start(const QString& title, int steps, Work work);
  void cancel();
  void set_done(int steps);

  [[nodiscard]] bool busy() const { return job_thread_.busy(); }
  [[nodiscard]] const QString& title() const { return title_; }
  /// "Measuring: compiling"
  [[nodiscard]] QString label() const { return stage_.isEmpty() ? title_ : title_ + ": " + stage_; }
  [[nodiscard]] int done() const { return done_; }
  [[nodiscard]] int steps() const { return steps_; }

 signals:
  void changed();
  void crashed(const QString& message);

 private:
  QString title_;
  QString stage_;
  int done_ = 0;
  int steps_ = 0;
  JobThread job_thread_;
};

}  // namespace tilewright::ui
