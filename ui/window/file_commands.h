#pragma once

#include <QStringList>
#include <functional>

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
  FileCommands(Session& session, Runs& runs, QWidget* window,
               std::function<void(const QString& path)> open_model)
      : session_(session), runs_(runs), window_(window), open_model_(std::move(open_model)) {}

  void create();
  void browse();
  void browse_results();
  /// By its ending: a report, a model, anything in JSON, or else a schedule or an exported file.
  bool open(const QString& path);
  bool save(Document& document);
  bool save_as(Document& document);
  void export_kernel();
  void export_cover(const jobs::Cover& cover);
  void close(Document& document);
  /// Offers to save a modified document. False if the user would rather keep it open.
  bool may_discard(Document& document);

  /// The same for all of them, with one question.
  bool may_quit();

  [[nodiscard]] static QStringList recent_files();
  void fill_recent(QMenu* menu);
  void fill_samples(QMenu* menu);

 private:
  bool open_recorded(const QString& path);
  bool save_to(Document& document, const QString& path);
  [[nodiscard]] QString folder() const;

  Session& session_;
  Runs& runs_;
  QWidget* window_;
  std::function<void(const QString&)> open_model_;
};

}  // namespace tilewright::ui
