#include "jobs/recorder.h"

#include <utility>

namespace tilewright::jobs {

Recorder::Recorder(const Result<std::string>& path) {
  Result<std::unique_ptr<explore::Store>> opened = explore::Store::open(path);
  if (opened) {
    store_ = std::move(*opened);
  } else {
    warning_ = opened.error().message() + ". This run's results are not kept there";
  }
}

void Recorder::add(const explore::StoredResult& result) {
  const std::shared_ptr<explore::Store> open = store();
  if (const Result<void> added = open ? open->add(result) : Result<void>(); !added) give_up(added.error());
}

void Recorder::add(const ResultRow& row, const std::vector<gpu::Library>& libraries, gpu::Method method) {
  if (row.not_run) return;
  add({.source = row.source,
       .schedule = row.text,
       .libraries = explore::library_versions(libraries),
       .method = std::string(name_of(method)),
       .measurement = row.measurement});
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
