#pragma once

#include <QDialog>
#include <vector>

#include "ui/common/job_thread.h"
#include "ui/model/backend.h"

class QLabel;
class QLineEdit;
class QListWidget;
class QToolButton;

namespace tilewright::ui {

class Machine;

/// Edits the named command prefixes behind which a worker runs, and tries them out.
class RunnerDialog : public QDialog {
 public:
  /// `runners` are those of the settings file, without "local".
  RunnerDialog(const std::vector<RunnerSpec>& runners, const Machine& machine, QWidget* parent);

 private:
  struct Entry {
    QString name;
    QString prefix;
    QString program;

    [[nodiscard]] Result<RunnerSpec> spec() const;
  };

  void add(const Entry& entry);
  void remove();
  void show_entry();
  void test(bool copy_first);
  void save();

  const Machine& machine_;
  std::vector<Entry> entries_;
  QListWidget* list_;
  QWidget* form_;
  QLineEdit* name_;
  QLineEdit* prefix_;
  QLineEdit* program_;
  QToolButton* copy_;
  QLabel* outcome_;
  JobThread job_thread_;
};

}  // namespace tilewright::ui
