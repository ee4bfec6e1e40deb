#pragma once

#include <QDialog>
#include <string>
#include <vector>

#include "schedule/steps.h"
#include "ui/model/build.h"

class QComboBox;
class QFormLayout;
class QLabel;
class QListWidget;

namespace tilewright::ui {

class Session;

/// Adds any step, with any of its options. Its form is made from the table of steps.
class StepDialog : public QDialog {
 public:
  /// The current document must have a loop nest. `loop` is offered first, if it is not empty.
  StepDialog(Session& session, QString loop, QWidget* parent);

 private:
  struct Field {
    const Parameter* parameter;
    QComboBox* box;
  };

  [[nodiscard]] const StepInfo& step() const;
  [[nodiscard]] QStringList choices_for(const Parameter& parameter) const;
  [[nodiscard]] std::string statement() const;
  void make_form();
  void judge();

  BuildPtr basis_;
  QString loop_;
  QListWidget* steps_;
  QLabel* help_;
  QFormLayout* form_;
  QLabel* statement_;
  QLabel* verdict_;
  QPushButton* add_;
  std::vector<Field> fields_;
};

/// Opens one, or says why there is nothing to add a step to.
void ask_for_step(Session& session, const QString& loop, QWidget* parent);

}  // namespace tilewright::ui
