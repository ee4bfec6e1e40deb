#pragma once

#include <QFileSystemWatcher>
#include <QObject>
#include <QTimer>
#include <optional>
#include <vector>

#include "ui/common/job_thread.h"
#include "ui/model/build.h"
#include "ui/model/history.h"
#include "ui/model/recovery.h"

namespace tilewright::ui {

/// One open schedule. Its text is the only state; the rest follows from it, in the background.
class Document : public QObject {
  Q_OBJECT

 public:
  /// `saved` is the text that closing would not lose.
  Document(TextFile file, QString saved, CardSpec card);

  [[nodiscard]] const QString& name() const { return file_.name; }
  [[nodiscard]] const QString& path() const { return file_.path; }
  [[nodiscard]] const QString& text() const { return file_.text; }
  [[nodiscard]] const QString& saved() const { return saved_; }
  [[nodiscard]] bool modified() const { return file_.text != saved_; }

  /// Makes `text` the text, as one step of the editor's undo stack.
  void edit(const QString& text);
  void set_card(const CardSpec& card);

  Result<void> save_as(const QString& path);
  /// Writes the copy that survives a crash, without waiting for a pause in the typing.
  Result<void> keep_draft();

  /// The file's new text, if it changed on disk under unsaved edits.
  [[nodiscard]] const std::optional<QString>& conflict() const { return conflict_; }
  void resolve_conflict(bool reload);

  /// The newest build, the newest with a loop nest, and the newest with a kernel. Any may be null.
  [[nodiscard]] const BuildPtr& latest() const { return latest_; }
  [[nodiscard]] const BuildPtr& readable() const { return readable_; }
  [[nodiscard]] const BuildPtr& good() const { return good_; }
  /// Whether one of those has given way to a text that is refused.
  [[nodiscard]] bool is_stale(const BuildPtr& build) const { return build && build != latest_; }
  [[nodiscard]] bool building() const { return job_thread_.busy(); }
  /// Whether good() is the kernel of the text as it stands.
  [[nodiscard]] bool has_kernel() const { return !building() && good_ && good_ == latest_; }

  [[nodiscard]] History& history() { return history_; }
  /// What is known of the text as it stands, or null.
  [[nodiscard]] const Version* version() const { return history_.find(text().toStdString()); }

 signals:
  void text_changed();
  /// The name, the path, modified() or conflict() may have changed.
  void state_changed();
  void built();
  void warned(const QString& message);

 private:
  void rebuild();
  void accept(const BuildPtr& result);
  void watch();
  void look_at_disk();

  TextFile file_;
  QString saved_;
  CardSpec card_;
  std::optional<QString> conflict_;
  BuildPtr latest_;
  BuildPtr readable_;
  BuildPtr good_;
  History history_;
  RecoveryFile recovery_;
  bool draft_failed_ = false;
  QTimer draft_timer_;
  QTimer disk_timer_;
  QFileSystemWatcher watcher_;
  JobThread job_thread_;
};

struct LoadedFile {
  QStringList texts;  ///< One, unless the file is an export of several.
  bool exported = false;
  std::vector<const Target*> targets;  ///< For each schedule of an export, its architecture or null.
};

/// The schedules in a .tw file or an exported .cu, as clean text.
Result<LoadedFile> load_schedules(const QString& path);

}  // namespace tilewright::ui
