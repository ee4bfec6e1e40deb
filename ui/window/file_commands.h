#pragma once

#include <QStringList>

class QMenu;
class QWidget;

namespace tilewright::jobs {
struct Cover;
}

namespace tilewright::ui {

class Document;
class Runs;
class Session;

/// The File menu's commands, with the questions that they ask.
class FileCommands {
 public:
  FileCommands(Session& session, Runs& runs, QWidget* window)
      : session_(session), runs_(runs), window_(window) {}

  void create();
  void browse();
  void browse_results();
  /// A schedule, an exported file, or (ending in .json) results or a trace.
  bool open(const QString& path);
  bool save(Document& document);
  bool save_as(Document& document);
  void export_kernel();
  void export_cover(const jobs::Cover& cover);
  void close(Document& document);
  /// Offers to save a modified document. False if the user would rather keep it open.
  bool may_discard(Document& document);

  void fill_recent(QMenu* menu);
  void fill_samples(QMenu* menu);

 private:
  bool save_to(Document& document, const QString& path);
  [[nodiscard]] QString folder() const;

  Session& session_;
  Runs& runs_;
  QWidget* window_;
};

}  // namespace tilewright::ui
