#pragma once

#include <QWidget>

#include "ir/workload.h"

class QComboBox;
class QLineEdit;
class QMenu;
class QToolButton;

namespace tilewright::ui {

class Session;

/// The problem, its sizes, the type and the layout. Changing one edits the text.
class ProblemBar : public QWidget {
 public:
  explicit ProblemBar(Session& session);

  /// Writes a size that is still being typed into the text.
  void commit();

 private:
  QMenu* problem_menu();
  void show_problem();
  void set_size(Axis axis);

  Session& session_;
  PerAxis<QLineEdit*> sizes_;
  PerAxis<QToolButton*> names_;
  QComboBox* type_;
  QComboBox* layout_;
  QToolButton* routing_;
};

}  // namespace tilewright::ui
