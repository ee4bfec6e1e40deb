#include "ui/window/file_commands.h"

#include <QFileDialog>
#include <QMenu>
#include <QMessageBox>
#include <QSettings>

#include <QJsonDocument>
#include <QJsonObject>
#include <algorithm>
#include "jobs/cover.h"
#include "jobs/saved.h"
#include "language/text.h"
#include "support/file.h"
#include "trace/chrome.h"
#include "ui/common/text.h"
#include "ui/edit/new_dialog.h"
#include "ui/model/runs.h"
#include "ui/model/samples.h"
#include "ui/window/export_dialog.h"
#include "ui/window/json_dialog.h"

namespace tilewright::ui {
namespace {

constexpr auto kRecent = "recent";
constexpr qsizetype kMostRecent = 10;

void remember(const QString& path) {
  QSettings settings;
  QStringList recent = settings.value(kRecent).toStringList();
  recent.prepend(QFileInfo(path).absoluteFilePath());
  recent.removeDuplicates();
  settings.setValue(kRecent, recent.mid(0, kMostRecent));
}

}  // namespace

void FileCommands::create() {
  NewDialog dialog(window_);
  if (dialog.exec() != QDialog::Accepted) return;
  const QString text = starter_text(dialog.starter());
  session_.add({kUntitled, {}, text}, text);
}

void FileCommands::browse() {
  for (const QString& path :
       QFileDialog::getOpenFileNames(window_, "Open", folder(),
                                     "Schedules, exports, results, reports and models (*.tw *.cu *.json "
                                     "*.html *.csv *.log);;All files (*)")) {
    open(path);
  }
}

void FileCommands::browse_results() {
  for (const QString& path : QFileDialog::getOpenFileNames(window_, "Open results", folder(),
                                                           "Results and reports (*.json *.html)")) {
    open(path);
  }
}

bool FileCommands::open(const QString& path) {
  const QString ending = QFileInfo(path).suffix().toLower();
  bool opened = true;
  if (ending == "csv" || ending == "log" || QFileInfo(QDir(path).filePath("config.json")).isFile()) {
    open_model_(path);
  } else {
    opened = ending == "json" || ending.startsWith("htm") ? open_recorded(path) : session_.open(path);
  }
  if (opened) remember(path);
  return opened;
}

bool FileCommands::open_recorded(const QString& path) {
  const auto refuse = [&](const Failure& failure) {
    session_.report("Cannot show " + path + ": " + qt(failure.message()));
    return false;
  };
  const Result<std::string> text =
      read_file(path.toStdString(), std::max(trace::kLargestFile, jobs::kLargestResults));
  if (!text) return refuse(text.error());
  if (text->find("\"traceEvents\"") != std::string::npos || text->starts_with("{\"displayTimeUnit\""))
    return runs_.open_trace(path, *text);
  const auto recorded = jobs::read_saved_results(*text);
  if (recorded && !recorded->front().card.name.empty()) {
    runs_.show_results(*recorded);
    return true;
  }
  const QJsonDocument json = QJsonDocument::fromJson(QByteArray::fromStdString(language::decode_text(*text)));
  const QJsonObject object = json.object();
  if (json.isArray() || object.contains("model_type") || object["shapes"].isArray() ||
      path.endsWith("config.json")) {
    open_model_(path);
  } else if (recorded || (object["ok"].isBool() && !object["format"].toString().startsWith("tilewright-"))) {
    show_json(window_, QFileInfo(path).fileName(), object);
  } else {
    return refuse(recorded.error());
  }
  return true;
}

bool FileCommands::save(Document& document) {
  if (document.conflict()) {
    QMessageBox question(QMessageBox::Warning, "Changed on disk",
                         document.name() + " has changed on disk. Replace it with your text?",
                         QMessageBox::Save | QMessageBox::Cancel, window_);
    question.setTextFormat(Qt::PlainText);
    question.setDefaultButton(QMessageBox::Cancel);
    if (question.exec() != QMessageBox::Save) return false;
  }
  return document.path().isEmpty() ? save_as(document) : save_to(document, document.path());
}

bool FileCommands::save_as(Document& document) {
  QFileDialog dialog(window_, "Save as", QDir(folder()).filePath(document.name()), "Schedules (*.tw)");
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  dialog.setDefaultSuffix("tw");
  return dialog.exec() == QDialog::Accepted && save_to(document, dialog.selectedFiles().front());
}

bool FileCommands::save_to(Document& document, const QString& path) {
  if (const auto saved = document.save_as(path); !saved) {
    session_.report(saved.error());
    return false;
  }
  remember(path);
  return true;
}

void FileCommands::export_kernel() {
  runs_.with_kernel([this] {
    const Document& document = session_.document();
    const QString stem = QFileInfo(document.name()).completeBaseName();
    const auto programs = [built = document.good()] {
      return std::vector<ScheduledProgram>{
          {write_overrides(built->text, {.sm_count = built->card.sm_count}).value_or(built->text),
           *built->program}};
    };
    auto* dialog =
        new ExportDialog(programs, document.good()->program->target, QDir(folder()).filePath(stem), window_);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->open();
  });
}

void FileCommands::export_cover(const jobs::Cover& cover) {
  const Target* declared = declared_target(cover.kernels.front().text);
  const Target& target = declared != nullptr ? *declared : session_.machine().target();
  auto* dialog = new ExportDialog([cover, &target] { return jobs::programs_of(cover, target); }, target,
                                  QDir(folder()).filePath("gemm"), window_);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->open();
}

void FileCommands::close(Document& document) {
  if (may_discard(document)) session_.close(document);
}

bool FileCommands::may_discard(Document& document) {
  if (!document.modified()) return true;
  session_.select(document);
  QMessageBox question(QMessageBox::Question, "Unsaved edits", "Save the edits to " + document.name() + "?",
                       QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, window_);
  question.setTextFormat(Qt::PlainText);
  const int answer = question.exec();
  return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save(document));
}

bool FileCommands::may_quit() {
  std::vector<Document*> edited;
  QStringList titles;
  for (const auto& document : session_.documents()) {
    if (!document->modified()) continue;
    edited.push_back(document.get());
    titles << session_.title_of(*document);
  }
  if (edited.size() < 2) return edited.empty() || may_discard(*edited[0]);
  QMessageBox question(QMessageBox::Question, "Unsaved edits",
                       "Save the edits to these schedules?\n\n" + titles.join('\n'),
                       QMessageBox::SaveAll | QMessageBox::Discard | QMessageBox::Cancel, window_);
  question.setTextFormat(Qt::PlainText);
  const int answer = question.exec();
  return answer == QMessageBox::Discard ||
         (answer == QMessageBox::SaveAll &&
          std::ranges::all_of(edited, [this](Document* document) { return save(*document); }));
}

QStringList FileCommands::recent_files() { return QSettings().value(kRecent).toStringList(); }

void FileCommands::fill_recent(QMenu* menu) {
  menu->clear();
  for (const QString& path : recent_files()) {
    menu->addAction(QString(path).replace("&", "&&"), menu, [this, path] { open(path); });
  }
  if (menu->isEmpty()) menu->addAction("None yet")->setEnabled(false);
}

void FileCommands::fill_samples(QMenu* menu) {
  QMenu* holder = menu;
  for (const Sample& sample : samples()) {
    if (sample.group != samples().front().group && sample.group != holder->title()) {
      if (holder == menu) menu->addSeparator();
      holder = menu->addMenu(sample.group);
    }
    holder->setToolTipsVisible(true);
    holder->addAction(sample.name, menu, [this, &sample] { session_.open_sample(sample.name); })
        ->setToolTip(as_tip(sample.summary()));
  }
}

QString FileCommands::folder() const {
  const QString& path = session_.document().path();
  return path.isEmpty() ? QDir::currentPath() : QFileInfo(path).path();
}

}  // namespace tilewright::ui
