#include "ui/model/document.h"

#include <QFileInfo>

#include "export/export.h"
#include "language/text.h"
#include "support/file.h"
#include "support/interruption.h"
#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

constexpr int kDraftMilliseconds = 700;
/// Lets another program finish writing.
constexpr int kDiskMilliseconds = 100;

}  // namespace

Result<LoadedFile> load_schedules(const QString& path) {
  const auto bytes = read_file(path.toStdString(), kLargestExport);
  if (!bytes) return tl::unexpected(bytes.error());
  const auto refuse = [&](const Failure& failure) {
    return fail(failure.kind, "cannot open " + path.toStdString() + ": " + failure.message());
  };
  const auto schedules = schedules_in(*bytes);
  if (!schedules) return refuse(schedules.error());
  LoadedFile loaded{.exported = schedules->front() != *bytes, .targets = exported_targets(*bytes)};
  for (const std::string& schedule : *schedules) {
    if (schedule.size() > language::kLongestText) return refuse(read_schedule(schedule).error());
    const std::string text = language::decode_text(schedule);
    // UTF-16 has zero bytes too, but decodes with no replacement characters.
    if (schedule.find('\0') != std::string::npos && qt(text).contains(QChar::ReplacementCharacter))
      return refuse({FailureKind::Refused, {{{}, "it is not a text file"}}});
    loaded.texts << qt(text);
  }
  return loaded;
}

Document::Document(TextFile file, QString saved, CardSpec card)
    : file_(std::move(file)), saved_(std::move(saved)), card_(std::move(card)) {
  draft_timer_.setSingleShot(true);
  draft_timer_.setInterval(kDraftMilliseconds);
  connect(&draft_timer_, &QTimer::timeout, this, [this] {
    const auto kept = keep_draft();
    if (!std::exchange(draft_failed_, !kept) && !kept) {
      emit warned("Unsaved text would not survive a crash: " + qt(kept.error().message()));
    }
  });
  disk_timer_.setSingleShot(true);
  disk_timer_.setInterval(kDiskMilliseconds);
  connect(&disk_timer_, &QTimer::timeout, this, [this] { look_at_disk(); });
  connect(&watcher_, &QFileSystemWatcher::fileChanged, &disk_timer_, qOverload<>(&QTimer::start));
  connect(&watcher_, &QFileSystemWatcher::directoryChanged, this, [this] {
    if (watcher_.files().isEmpty()) disk_timer_.start();
  });
  if (modified()) draft_timer_.start();
  // A draft's file may have changed since the crash.
  if (modified() && !path().isEmpty()) disk_timer_.start();
  watch();
  rebuild();
}

void Document::edit(const QString& text) {
  if (text == file_.text) return;
  file_.text = text;
  if (!draft_timer_.isActive()) draft_timer_.start();
  rebuild();
  emit text_changed();
  emit state_changed();
}

void Document::set_card(const CardSpec& card) {
  if (std::exchange(card_, card) != card) rebuild();
}

Result<void> Document::save_as(const QString& path) {
  if (auto written = save_file(path.toStdString(), text().toStdString()); !written) return written;
  const QFileInfo file(path);
  file_.name = file.fileName();
  file_.path = file.absoluteFilePath();
  saved_ = text();
  conflict_.reset();
  recovery_.discard();
  watch();
  emit state_changed();
  return {};
}

Result<void> Document::keep_draft() {
  if (modified()) return recovery_.keep(file_, saved_);
  recovery_.discard();
  return {};
}

void Document::resolve_conflict(bool reload) {
  if (!conflict_) return;
  saved_ = *std::exchange(conflict_, std::nullopt);
  if (reload) edit(saved_);
  draft_timer_.start();
  emit state_changed();
}

void Document::rebuild() {
  job_thread_.start(
      [this, source = text().toStdString(), card = card_](const JobThread::Job& job) {
        run_until(job.stop(), [&] { job.post([this, result = build(source, card)] { accept(result); }); });
      },
      [this](const QString& error) {
        if (!error.isEmpty()) {
          accept(std::make_shared<Build>(Build{
              .text = text().toStdString(), .card = card_, .diagnostics = {{{}, error.toStdString()}}}));
        }
        emit built();
      });
}

void Document::accept(const BuildPtr& result) {
  latest_ = result;
  if (result->schedule) readable_ = result;
  if (!result->program) return;
  if (!good_) history_.visit(result->text);
  good_ = result;
}

void Document::watch() {
  if (const QStringList old = watcher_.files() + watcher_.directories(); !old.isEmpty())
    watcher_.removePaths(old);
  if (path().isEmpty()) return;
  // The folder tells of a file that comes back after it was deleted.
  watcher_.addPath(QFileInfo(path()).path());
  if (QFileInfo(path()).isFile()) watcher_.addPath(path());
}

void Document::look_at_disk() {
  watch();  // An atomic save replaces the file that was watched.
  const auto loaded = load_schedules(path());
  if (!loaded || loaded->exported) {
    if (saved_.isEmpty()) return;
    saved_.clear();  // The tab now holds the only copy.
    draft_timer_.start();
    emit warned(name() + " was deleted or replaced on disk; its text is still here, unsaved.");
    emit state_changed();
    return;
  }
  const QString& on_disk = loaded->texts.front();
  if (on_disk == saved_) return;
  conflict_ = on_disk;
  if (!modified() || on_disk == text()) return resolve_conflict(true);
  emit state_changed();
}

}  // namespace tilewright::ui
