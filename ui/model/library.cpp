#include "ui/model/library.h"

#include "ui/common/text.h"

namespace tilewright::ui {

Library::Library() { writer_.setMaxThreadCount(1); }

Result<std::shared_ptr<explore::Store>> Library::store() {
  const std::scoped_lock lock(mutex_);
  if (store_) return store_;
  return explore::Store::open().map(
      [this](std::unique_ptr<explore::Store> open) { return store_ = std::move(open); });
}

std::unique_ptr<jobs::Recorder> Library::begin_run(const QString& name) {
  auto recorder = std::make_unique<jobs::Recorder>(store());
  recorder->name_run(name.toStdString());
  return recorder;
}

void Library::record(const QString& run, const jobs::ResultRow& row,
                     const std::vector<gpu::Library>& libraries, gpu::Method method) {
  writer_.start([=, this] {
    std::unique_ptr<jobs::Recorder>& recorder = recorders_[{run, method}];
    if (!recorder) recorder = begin_run(run);
    recorder->add(row, libraries, method);
    if (const std::string warning = recorder->take_warning(); !warning.empty()) emit failed(qt(warning));
    emit changed();
  });
}

void Library::rename(std::int64_t run, const QString& name) {
  change([=](explore::Store& open) { return open.rename_run(run, name.toStdString()); });
}

void Library::remove(std::int64_t run) {
  change([=](explore::Store& open) { return open.delete_run(run); });
}

void Library::change(const std::function<Result<void>(explore::Store&)>& edit) {
  writer_.start([=, this] {
    const Result<void> done = store().and_then([&](const auto& open) { return edit(*open); });
    if (!done) emit failed(qt(done.error().message()));
    emit changed();
  });
}

}  // namespace tilewright::ui
