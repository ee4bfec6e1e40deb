#include "ui/common/job_thread.h"

#include <exception>
#include <utility>

namespace tilewright::ui {

void JobThread::Job::post(std::function<void()> delivery) const {
  // Jobs are cancelled on the window's thread, so the test there cannot race.
  QMetaObject::invokeMethod(
      receiver_,
      [stop = stop_, deliver = std::move(delivery)] {
        if (!stop.stop_requested()) deliver();
      },
      Qt::QueuedConnection);
}

JobThread::JobThread() : thread_([this](const std::stop_token& closing) { serve(closing); }) {}

JobThread::~JobThread() { cancel(); }

void JobThread::start(Work work, Done done) {
  cancel();
  newest_ = {};
  busy_ = true;
  const std::scoped_lock lock(mutex_);
  waiting_ = [this, job = Job(newest_.get_token(), &receiver_), run = std::move(work),
              finish = std::move(done)] {
    if (job.cancelled()) return;
    QString error;
    try {
      run(job);
    } catch (const std::exception& thrown) {
      error = QString("this is a bug in Tilewright: ") + thrown.what();
    }
    job.post([this, finish, error] {
      busy_ = false;
      if (finish) finish(error);
    });
  };
  wake_.notify_one();
}

void JobThread::cancel() {
  newest_.request_stop();
  busy_ = false;
}

void JobThread::serve(const std::stop_token& closing) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!wake_.wait(lock, closing, [this] { return waiting_ != nullptr; })) return;
    const auto job = std::exchange(waiting_, nullptr);
    lock.unlock();
    job();
  }
}

}  // namespace tilewright::ui
