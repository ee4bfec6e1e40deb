#pragma once

#include <QDialog>

#include "ui/model/starter.h"

class QCheckBox;
class QComboBox;
class QSpinBox;

namespace tilewright::ui {

/// Asks what a new schedule computes.
class NewDialog : public QDialog {
 public:
  explicit NewDialog(QWidget* parent);

  [[nodiscard]] Starter starter() const;

 private:
  PerAxis<QSpinBox*> sizes_;
  PerAxis<QCheckBox*> dynamic_;
  QComboBox* problem_;
  QComboBox* type_;
  QComboBox* layout_;
  QComboBox* epilogue_;
};

/// The element types, and the layouts with their meaning as tool tips.
QComboBox* type_box();
QComboBox* layout_box();

}  // namespace tilewright::ui
