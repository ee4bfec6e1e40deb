#pragma once

#include <QDialog>
#include <functional>
#include <vector>

#include "export/export.h"
#include "ui/common/job_thread.h"

class QComboBox;
class QLabel;
class QLineEdit;

namespace tilewright::ui {

class CodeView;
class Note;

/// Shows the file that an export would write, and writes exactly that.
class ExportDialog : public QDialog {
 public:
  /// It runs away from the window's thread.
  using Programs = std::function<Result<std::vector<ScheduledProgram>>()>;

  /// `path` has no ending yet.
  ExportDialog(Programs programs, const Target& target, const QString& path, QWidget* parent);

 private:
  void generate();
  void browse();
  void save();

  Programs programs_;
  QComboBox* kind_;
  QLineEdit* name_;
  QLineEdit* path_;
  CodeView* preview_;
  QLabel* routing_;
  Note* problem_;
  QPushButton* save_;
  std::string text_;
  QString confirmed_;  ///< An existing file that the user has agreed to replace.
  JobThread job_thread_;
};

}  // namespace tilewright::ui
