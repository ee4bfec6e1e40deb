#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "explore/store.h"
#include "jobs/results.h"

namespace tilewright::jobs {

/// Keeps a run's measurements in the results store. A store that fails costs the run one warning, and is then
/// left alone. Any number of threads may use it at once.
class Recorder {
 public:
  explicit Recorder(const Result<std::string>& path = explore::Store::default_path());
  /// For a program that keeps the store open.
  explicit Recorder(const Result<std::shared_ptr<explore::Store>>& store);

  /// What the library calls this run. It must come before the first result.
  void name_run(std::string name) { run_name_ = std::move(name); }

  void add(explore::StoredResult result);
  /// A row that did not run is left out.
  void add(const ResultRow& row, const std::vector<gpu::Library>& libraries, gpu::Method method);
  std::vector<explore::StoredResult> find_like(const explore::StoredResult& pattern);

  /// Why results are not kept, the first time that it is asked after the store failed. Else empty.
  std::string take_warning();

 private:
  std::shared_ptr<explore::Store> store();
  Result<std::int64_t> run_on(explore::Store& open, const std::string& device);
  void give_up(const Failure& failure);

  std::mutex mutex_;
  std::shared_ptr<explore::Store> store_;
  std::string warning_;
  std::string run_name_;
  std::map<std::string, std::int64_t> runs_;  ///< For each kind of card.
};

}  // namespace tilewright::jobs
