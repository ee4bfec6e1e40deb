#pragma once

#include <QDialog>

#include "ui/common/job_thread.h"
#include "ui/model/build.h"

class QComboBox;
class QLineEdit;

namespace tilewright::ui {

class CodeView;
class Note;

/// Shows the file that an export would write, and writes exactly that.
class ExportDialog : public QDialog {
 public:
  /// `path` has no ending yet.
  ExportDialog(BuildPtr built, const QString& path, QWidget* parent);

 private:
  void generate();
  void browse();
  void save();

  BuildPtr built_;
  QComboBox* kind_;
  QLineEdit* name_;
  QLineEdit* path_;
  CodeView* preview_;
  Note* problem_;
  QPushButton* save_;
  std::string text_;
  QString confirmed_;  ///< An existing file that the user has agreed to replace.
  JobThread job_thread_;
};

}  // namespace tilewright::ui
