#include "ui/edit/step_dialog.h"

#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QListWidget>
#include <QPushButton>
#include <algorithm>

#include "language/edit.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/model/option_edits.h"
#include "ui/model/session.h"

namespace tilewright::ui {
namespace {

constexpr int kRepeatedFields = 4;

/// Names for what a step defines, after its positional arguments.
QStringList result_names(const StepInfo& step, const QStringList& given) {
  const QString first = given.value(0);
  if (step.defines == Defines::Nothing) return {};
  if (step.defines == Defines::Cache) return {first + given.value(1).left(1)};
  if (step.name == "fuse") return {given.join('_')};
  if (step.name == "tile") return {first + "o", given.value(1) + "o", first + "i", given.value(1) + "i"};
  QStringList names{first + "o"};
  for (int middle = 1; middle + 1 < given.size(); ++middle) names << first + QString::number(middle);
  return names << first + "i";
}

QLabel* wrapped_label(const QString& name, Qt::TextFormat format) {
  auto* label = named(name, new QLabel);
  label->setTextFormat(format);
  label->setWordWrap(true);
  return label;
}

}  // namespace

StepDialog::StepDialog(Session& session, QString loop, QWidget* parent)
    : QDialog(parent),
      basis_(session.document().latest()),
      loop_(std::move(loop)),
      steps_(named("Steps", new QListWidget)),
      help_(wrapped_label("Step help", Qt::RichText)),
      form_(new QFormLayout),
      statement_(wrapped_label("Statement", Qt::PlainText)),
      verdict_(wrapped_label("Step verdict", Qt::PlainText)),
      add_(named("Add the step", new QPushButton("Add"))) {
  named("Step dialog", this);
  setWindowTitle("Add a step");
  resize(760, 560);
  for (const StepInfo& each : all_steps()) steps_->addItem(qt(each.name));
  steps_->setFixedWidth(steps_->sizeHintForColumn(0) + 24);
  statement_->setFont(code_font());
  verdict_->setForegroundRole(QPalette::PlaceholderText);
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
  buttons->addButton(add_, QDialogButtonBox::AcceptRole);
  auto* page = new QVBoxLayout;
  page->addWidget(help_);
  page->addLayout(form_);
  page->addStretch();
  for (QWidget* part : std::initializer_list<QWidget*>{statement_, verdict_, buttons}) page->addWidget(part);
  auto* sides = new QHBoxLayout(this);
  sides->addWidget(steps_);
  sides->addLayout(page, 1);

  connect(steps_, &QListWidget::currentRowChanged, this, [this] { make_form(); });
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  connect(buttons, &QDialogButtonBox::accepted, this, [this, &session] {
    if (qt(basis_->text) == session.document().text()) session.edit(with_statement(*basis_, statement()));
    accept();
  });
  steps_->setCurrentRow(0);
}

const StepInfo& StepDialog::step() const { return all_steps()[std::max(0, steps_->currentRow())]; }

QStringList StepDialog::choices_for(const Parameter& parameter) const {
  const Nest& nest = basis_->schedule->nest;
  QStringList choices = usual_values(parameter);
  if (parameter.kind == ArgumentKind::Loop) {
    for (const LoopId id : nest.order) choices << qt(nest.loops[id].name);
  }
  if (parameter.kind == ArgumentKind::Output) choices << "C";
  if (parameter.kind == ArgumentKind::Operand) choices << "A" << "B";
  if (parameter.kind == ArgumentKind::Operand || parameter.kind == ArgumentKind::Cache) {
    for (const Cache& cache : nest.caches) choices << qt(cache.name);
  }
  return choices;
}

void StepDialog::make_form() {
  while (form_->rowCount() > 0) form_->removeRow(0);
  fields_.clear();
  help_->setText(rich_text(step().help));
  QString loop = loop_;
  for (const Parameter& parameter : step().parameters) {
    QHBoxLayout* boxes = row({});
    boxes->setContentsMargins({});
    for (int number = 0; number < (parameter.presence == Presence::Repeated ? kRepeatedFields : 1);
         ++number) {
      auto* box = named("Argument " + qt(parameter.name), new QComboBox);
      box->setEditable(parameter.kind == ArgumentKind::Integer);
      if (parameter.presence != Presence::Required) box->addItem({});
      box->addItems(choices_for(parameter));
      box->setToolTip(rich_text(parameter.help));
      if (parameter.kind == ArgumentKind::Loop) box->setCurrentText(std::exchange(loop, {}));
      connect(box, &QComboBox::currentTextChanged, this, [this] { judge(); });
      boxes->addWidget(box);
      fields_.push_back({&parameter, box});
    }
    form_->addRow(qt(parameter.name), boxes);
  }
  judge();
}

std::string StepDialog::statement() const {
  QStringList given;
  QStringList options;
  for (const auto& [parameter, box] : fields_) {
    const QString value = box->currentText().trimmed();
    if (value.isEmpty()) continue;
    parameter->presence == Presence::Option ? options << qt(parameter->name) + "=" + value : given << value;
  }
  QStringList names = result_names(step(), given);
  for (QString& name : names) name = qt(language::unused_name(basis_->text, name.toStdString()));
  const QString call = qt(step().name) + "(" + (given + options).join(", ") + ")";
  return (names.isEmpty() ? call : names.join(", ") + " = " + call).toStdString();
}

void StepDialog::judge() {
  const Result<std::string> text = with_statement(*basis_, statement());
  statement_->setText(qt(statement()));
  verdict_->setText(text ? "" : "Refused: " + qt(text.error().message()));
  add_->setEnabled(text.has_value());
}

void ask_for_step(Session& session, const QString& loop, QWidget* parent) {
  const BuildPtr& built = session.document().latest();
  if (!built || !built->schedule) return session.report("A step can be added once the schedule can be read.");
  auto* dialog = new StepDialog(session, loop, parent);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->open();
}

}  // namespace tilewright::ui
