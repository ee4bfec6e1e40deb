#include "ui/model/task.h"

#include "ui/common/text.h"

namespace tilewright::ui {

void Task::start(const QString& title, int steps, Work work) {
  title_ = title;
  stage_.clear();
  done_ = 0;
  steps_ = steps;
  job_thread_.start(
      [this, run = std::move(work)](const JobThread::Job& job) {
        const auto progress = [&](const std::string& stage) {
          job.post([this, stage] {
            stage_ = qt(stage);
            emit changed();
          });
        };
        run(job, {job.stop(), progress});
      },
      [this](const QString& error) {
        if (!error.isEmpty()) emit crashed(error);
        emit changed();
      });
  emit changed();
}

void Task::cancel() {
  job_thread_.cancel();
  emit changed();
}

void Task::set_done(int steps) {
  done_ = steps;
  emit changed();
}

}  // namespace tilewright::ui
