#include "ui/edit/new_dialog.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QSpinBox>

#include "numeric/types.h"
#include "schedule/problem.h"
#include "support/file.h"
#include "ui/code/code_view.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"

namespace tilewright::ui {

QComboBox* type_box() {
  auto* box = named("Type", new QComboBox);
  for (const ScalarType& type : kTensorTypes) {
    if (type.accumulator) box->addItem(qt(type.name));
  }
  box->setToolTip("The type of the tensors");
  return box;
}

QComboBox* layout_box() {
  auto* box = named("Layout", new QComboBox);
  QStringList meanings;
  for (const QString layout : {"nn", "nt", "tn", "tt"}) {
    meanings << QString("%1: A[%2], B[%3]")
                    .arg(layout, layout[0] == 'n' ? "m, k" : "k, m", layout[1] == 'n' ? "k, n" : "n, k");
    box->addItem(layout);
    box->setItemData(box->count() - 1, meanings.back(), Qt::ToolTipRole);
  }
  box->setToolTip(meanings.join('\n'));
  return box;
}

NewDialog::NewDialog(QWidget* parent)
    : QDialog(parent),
      problem_(named("New problem", new QComboBox)),
      type_(type_box()),
      layout_(layout_box()),
      epilogue_(named("Epilogue", new QComboBox)) {
  setWindowTitle("New schedule");
  auto* preview = new CodeView(Syntax::Schedule);
  preview->setMinimumWidth(preview->fontMetrics().averageCharWidth() * 60);
  const auto show_preview = [this, preview] {
    preview->show_text(starter_text(starter()));
    for (QComboBox* box : {type_, layout_, epilogue_}) box->setEnabled(problem_->currentIndex() == 0);
  };

  auto* form = new QFormLayout;
  problem_->addItem("A plain product");
  for (const EmbeddedFile& file : builtin_problems())
    problem_->addItem(qt(stem_of(file.name)), qt(file.text));
  problem_->setMaxVisibleItems(problem_->count());
  form->addRow("Problem", problem_);
  const PerAxis<const char*> labels{{"Batch, b", "Rows, m", "Columns, n", "Depth, k"}};
  for (const Axis axis : kAxes) {
    QSpinBox* size = sizes_[axis] = named(labels[axis], new QSpinBox);
    size->setRange(1, static_cast<int>(kDefaultMaxSize));
    size->setValue(static_cast<int>(Starter().sizes[axis]));
    dynamic_[axis] = named("Dynamic " + qt(name_of(axis)), new QCheckBox("at run time"));
    dynamic_[axis]->setToolTip("The kernel takes this size as an argument; the value here is a sample");
    QHBoxLayout* fields = row({size, dynamic_[axis]});
    fields->setContentsMargins({});
    form->addRow(labels[axis], fields);
    connect(dynamic_[axis], &QCheckBox::toggled, this, show_preview);
    connect(size, &QSpinBox::valueChanged, this, show_preview);
  }
  epilogue_->addItems(epilogue_names());
  form->addRow("Type", type_);
  form->addRow("Layout", layout_);
  form->addRow("C =", epilogue_);
  for (const QComboBox* box : {problem_, type_, layout_, epilogue_})
    connect(box, &QComboBox::currentIndexChanged, this, show_preview);
  show_preview();

  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
  connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  auto* grid = new QGridLayout(this);
  grid->addLayout(form, 0, 0);
  grid->addWidget(preview, 0, 1);
  grid->addWidget(buttons, 1, 0, 1, 2);
}

Starter NewDialog::starter() const {
  Starter chosen{.type = type_->currentText(),
                 .layout = layout_->currentText(),
                 .epilogue = epilogue_->currentIndex(),
                 .problem = problem_->currentData().toString()};
  for (const Axis axis : kAxes) {
    chosen.sizes[axis] = sizes_[axis]->value();
    chosen.dynamic[axis] = dynamic_[axis]->isChecked();
  }
  return chosen;
}

}  // namespace tilewright::ui
