#pragma once

#include <QObject>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

namespace tilewright::ui {

/// Runs one job at a time away from the window's thread. The newest request wins: starting a job cancels the
/// one before, and nothing that a cancelled job has posted is delivered.
class JobThread {
 public:
  class Job {
   public:
    Job(std::stop_token stop, QObject* receiver) : stop_(std::move(stop)), receiver_(receiver) {}

    [[nodiscard]] const std::stop_token& stop() const { return stop_; }
    [[nodiscard]] bool cancelled() const { return stop_.stop_requested(); }
    /// Runs `delivery` on the window's thread, unless the job is cancelled first.
    void post(std::function<void()> delivery) const;

   private:
    std::stop_token stop_;
    QObject* receiver_;
  };
  using Work = std::function<void(const Job&)>;
  /// Runs on the window's thread after the job's last delivery. `error` is what it threw, if anything.
  using Done = std::function<void(const QString& error)>;

  JobThread();
  JobThread(const JobThread&) = delete;
  JobThread& operator=(const JobThread&) = delete;
  ~JobThread();

  void start(Work work, Done done = {});
  void cancel();
  /// True from start() until the job's last delivery or its cancellation.
  [[nodiscard]] bool busy() const { return busy_; }

 private:
  void serve(const std::stop_token& closing);

  QObject receiver_;
  std::stop_source newest_;
  bool busy_ = false;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::function<void()> waiting_;
  std::jthread thread_;
};

}  // namespace tilewright::ui
