#include "ui/window/problem_bar.h"

#include <QComboBox>
#include <QFileDialog>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMenu>
#include <QRegularExpressionValidator>
#include <QToolButton>

#include "support/file.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/edit/new_dialog.h"
#include "ui/model/samples.h"
#include "ui/model/session.h"
#include "ui/window/routing_menu.h"
#include "ui/window/size_menu.h"

namespace tilewright::ui {
namespace {

/// Leaves Undo and Redo to the schedule.
class SizeField : public QLineEdit {
 protected:
  bool event(QEvent* event) override {
    if (event->type() == QEvent::ShortcutOverride) {
      const auto* key = static_cast<QKeyEvent*>(event);
      if (key->matches(QKeySequence::Undo) || key->matches(QKeySequence::Redo)) return false;
    }
    return QLineEdit::event(event);
  }
};

}  // namespace

ProblemBar::ProblemBar(Session& session)
    : session_(session),
      type_(type_box()),
      layout_(layout_box()),
      routing_(button("Routing", "How the rows are dealt to the groups", {})) {
  QHBoxLayout* fields = row({});
  fields->setContentsMargins(2, 0, 4, 0);
  fields->setSpacing(3);
  QToolButton* problems = button("Problem  ", "Make this schedule compute another problem", {});
  problems->setMenu(problem_menu());
  problems->setPopupMode(QToolButton::InstantPopup);
  fields->addWidget(problems);
  for (const Axis axis : kAxes) {
    QLineEdit* size = sizes_[axis] = named("Size " + qt(name_of(axis)), new SizeField);
    size->setValidator(new QRegularExpressionValidator(QRegularExpression("[0-9]{1,12}"), size));
    size->setAlignment(Qt::AlignRight);
    size->setFixedWidth(fontMetrics().horizontalAdvance(axis == Axis::B ? "000" : "000000") + 10);
    connect(size, &QLineEdit::editingFinished, this, [this, axis] { set_size(axis); });
    names_[axis] = button(qt(name_of(axis)), "Compile this size in, or leave it to run time", {});
    names_[axis]->setMenu(new SizeMenu(session, axis, this));
    names_[axis]->setPopupMode(QToolButton::InstantPopup);
    names_[axis]->setAutoRaise(true);
    fields->addWidget(names_[axis]);
    fields->addWidget(size);
  }
  fields->addWidget(type_);
  fields->addWidget(layout_);
  routing_->setMenu(new RoutingMenu(session, this));
  routing_->setPopupMode(QToolButton::InstantPopup);
  fields->addWidget(routing_);
  routing_->hide();
  setLayout(fields);
  setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);

  connect(type_, &QComboBox::activated, this,
          [this] { session_.override_with({.type = parse_type(type_->currentText().toStdString())}); });
  connect(layout_, &QComboBox::activated, this,
          [this] { session_.override_with({.layout = layout_->currentText().toStdString()}); });
  connect(&session, &Session::built, this, [this] { show_problem(); });
  connect(&session, &Session::switching, this, [this] { commit(); });
}

QMenu* ProblemBar::problem_menu() {
  QMenu* menu = named("Problem menu", new QMenu(this));
  menu->setToolTipsVisible(true);
  menu->addAction("C = A @ B", this, [this] {
    const DataType type = parse_type(type_->currentText().toStdString()).value_or(DataType::F32);
    session_.choose_problem({"", plain_product(type, layout_->currentText().toStdString())});
  });
  for (const EmbeddedFile& file : builtin_problems()) {
    const ProblemFile problem{stem_of(file.name), std::string(file.text)};
    menu->addAction(qt(problem.name), this, [this, problem] { session_.choose_problem(problem); })
        ->setToolTip(as_tip(Sample{.text = qt(problem.text)}.summary()));
  }
  menu->addSeparator();
  menu->addAction("From a file…", this, [this] {
    const QString path =
        QFileDialog::getOpenFileName(window(), "Choose a problem", {}, "Problems (*.tw);;All files (*)");
    if (path.isEmpty()) return;
    const Result<ProblemFile> problem = find_problem(path.toStdString());
    problem ? session_.choose_problem(*problem) : session_.report(problem.error());
  });
  return menu;
}

void ProblemBar::commit() {
  for (const Axis axis : kAxes) set_size(axis);
}

void ProblemBar::show_problem() {
  const BuildPtr& built = session_.document().latest();
  if (!built || !built->workload) return;
  const Workload& workload = *built->workload;
  for (const Axis axis : kAxes) {
    const Size& size = workload.sizes[axis];
    if (!sizes_[axis]->isModified() || !sizes_[axis]->hasFocus())
      sizes_[axis]->setText(QString::number(size.value));
    names_[axis]->setText(qt(name_of(axis)) + (size.dynamic ? "∗" : ""));
    sizes_[axis]->setToolTip(size.dynamic ? "A run-time size; this is its sample" : "Compiled in");
  }
  type_->setCurrentText(qt(name_of(workload.input_type())));
  layout_->setCurrentText(qt(workload.layout()));
  routing_->setText(RoutingMenu::title_of(workload.groups.routing) + "  ");
  routing_->setVisible(workload.grouped());
}

void ProblemBar::set_size(Axis axis) {
  if (!sizes_[axis]->isModified()) return;
  sizes_[axis]->setModified(false);
  Overrides overrides;
  overrides.sizes[axis] = sizes_[axis]->text().toLongLong();
  session_.override_with(overrides);
  if (!session_.document().building()) show_problem();  // Refused: the old size comes back.
}

}  // namespace tilewright::ui
