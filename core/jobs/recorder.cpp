#include "jobs/recorder.h"

#include <utility>

namespace tilewright::jobs {

Recorder::Recorder(const Result<std::string>& path)
    : Recorder(Result<std::shared_ptr<explore::Store>>(explore::Store::open(path))) {}

Recorder::Recorder(const Result<std::shared_ptr<explore::Store>>& store) : store_(store.value_or(nullptr)) {
  if (!store) warning_ = store.error().message() + ". This run's results are not kept there";
}

void Recorder::add(explore::StoredResult result) {
  const std::shared_ptr<explore::Store> open = store();
  if (!open) return;
  const Result<void> added = run_on(*open, result.measurement.device).and_then([&](std::int64_t run) {
    result.run = run;
    return open->add(result);
  });
  if (!added) give_up(added.error());
}

Result<std::int64_t> Recorder::run_on(explore::Store& open, const std::string& device) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = runs_.find(device); known != runs_.end()) return known->second;
  return open.begin_run(run_name_, device).map([&](std::int64_t run) { return runs_[device] = run; });
}

void Recorder::add(const ResultRow& row, const std::vector<gpu::Library>& libraries, gpu::Method method) {
  if (row.not_run) return;
  add({.source = row.source,
       .schedule = row.text,
       .libraries = explore::library_versions(libraries),
       .method = std::string(name_of(method)),
       .measurement = row.measurement,
       .name = row.name,
       .count = row.count});
}

std::vector<explore::StoredResult> Recorder::find_like(const explore::StoredResult& pattern) {
  const std::shared_ptr<explore::Store> open = store();
  if (!open) return {};
  Result<std::vector<explore::StoredResult>> found = open->find_like(pattern);
  if (found) return *std::move(found);
  give_up(found.error());
  return {};
}

std::string Recorder::take_warning() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(warning_, {});
}

std::shared_ptr<explore::Store> Recorder::store() {
  const std::scoped_lock lock(mutex_);
  return store_;
}

void Recorder::give_up(const Failure& failure) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(store_, nullptr)) warning_ = failure.message() + "; further results are not kept";
}

}  // namespace tilewright::jobs
