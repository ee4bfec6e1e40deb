#pragma once

#include <QObject>
#include <QThreadPool>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "jobs/recorder.h"
#include "ui/common/job_thread.h"

namespace tilewright::ui {

/// The results store, for the window. It is opened once, and never on the window's thread.
class Library : public QObject {
  Q_OBJECT
 public:
  Library();

  /// For any thread but the window's: opening a large store takes seconds.
  Result<std::shared_ptr<explore::Store>> store();
  std::unique_ptr<jobs::Recorder> begin_run(const QString& name);

  /// These three take effect in the background, in order. The measurements of one name and method make one
  /// run.
  void record(const QString& run, const jobs::ResultRow& row, const std::vector<gpu::Library>& libraries,
              gpu::Method method);
  void rename(std::int64_t run, const QString& name);
  void remove(std::int64_t run);

  /// Calls `question` with the store on that thread, and then `answer` on the window's with what it gave.
  template <typename Question, typename Answer>
  void ask(JobThread& thread, const Question& question, const Answer& answer) {
    thread.start([this, question, answer](const JobThread::Job& job) {
      job.post([answer, found = store().and_then([&](const auto& open) { return question(*open); })] {
        answer(found);
      });
    });
  }

 signals:
  void changed();
  void failed(const QString& message);

 private:
  void change(const std::function<Result<void>(explore::Store&)>& edit);

  std::mutex mutex_;
  std::shared_ptr<explore::Store> store_;
  std::map<std::pair<QString, gpu::Method>, std::unique_ptr<jobs::Recorder>>
      recorders_;  ///< The writer's alone.
  QThreadPool writer_;
};

}  // namespace tilewright::ui
