#include "ui/window/runner_dialog.h"

#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QListWidget>
#include <QToolButton>

#include "runner/remote.h"
#include "runner/settings.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/model/machine.h"

namespace tilewright::ui {
namespace {

QString describe(const gpu::Inventory& inventory) {
  QStringList lines{"Reached " + qt(inventory.host) + ", with " + count_text(inventory.cores, "core") + "."};
  for (const gpu::Card& card : inventory.cards) lines << QString("GPU %1: ").arg(card.index) + qt(card.name);
  if (!inventory.why_no_gpu.empty()) lines << "No timing: " + qt(inventory.why_no_gpu);
  return lines.join('\n');
}

}  // namespace

Result<RunnerSpec> RunnerDialog::Entry::spec() const {
  return split_command(prefix.toStdString()).map([this](const std::vector<std::string>& words) {
    return RunnerSpec{name.trimmed().toStdString(), words, program.trimmed().toStdString()};
  });
}

RunnerDialog::RunnerDialog(const std::vector<RunnerSpec>& runners, const Machine& machine, QWidget* parent)
    : QDialog(parent),
      machine_(machine),
      list_(named("Runners", new QListWidget)),
      form_(new QWidget),
      name_(named("Runner name", new QLineEdit)),
      prefix_(named("Runner prefix", new QLineEdit)),
      program_(named("Runner program", new QLineEdit)),
      copy_(button("Copy the worker there", "Into ~/.cache/tilewright on that machine",
                   [this] { test(true); })),
      outcome_(named("Runner outcome", new QLabel)) {
  named("Runner dialog", this);
  setWindowTitle("Runners");
  resize(700, 340);
  prefix_->setPlaceholderText("ssh HOST, or srun --gpus=1");
  program_->setPlaceholderText("tilewright-cli, or a copy made from here");
  outcome_->setTextFormat(Qt::PlainText);
  outcome_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  outcome_->setWordWrap(true);
  outcome_->setAlignment(Qt::AlignTop);
  auto* fields = new QFormLayout(form_);
  fields->addRow("Name", name_);
  fields->addRow("Command prefix", prefix_);
  fields->addRow("Worker", program_);
  fields->addRow(
      row({button("Test", "Start the worker and ask what it has", [this] { test(false); }), copy_, nullptr}));
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Save | QDialogButtonBox::Cancel);
  auto* grid = new QGridLayout(this);
  grid->addWidget(list_, 0, 0, 2, 1);
  grid->addWidget(form_, 0, 1);
  grid->addWidget(outcome_, 1, 1);
  grid->addLayout(row({button("Add", {}, [this] { add({QString("runner%1").arg(entries_.size() + 1)}); }),
                       button("Remove", {}, [this] { remove(); }), nullptr}),
                  2, 0);
  grid->addWidget(buttons, 2, 1);
  grid->setColumnStretch(0, 1);
  grid->setColumnStretch(1, 3);
  grid->setRowStretch(1, 1);

  connect(list_, &QListWidget::currentRowChanged, this, [this] { show_entry(); });
  for (const QLineEdit* field : {name_, prefix_, program_}) {
    connect(field, &QLineEdit::textEdited, this, [this] {
      entries_[list_->currentRow()] = {name_->text(), prefix_->text(), program_->text()};
      list_->currentItem()->setText(name_->text());
      copy_->hide();
    });
  }
  connect(buttons, &QDialogButtonBox::accepted, this, [this] { save(); });
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  for (const RunnerSpec& runner : runners)
    add({qt(runner.name), qt(join_command(runner.prefix)), qt(runner.program)});
  show_entry();
}

void RunnerDialog::add(const Entry& entry) {
  entries_.push_back(entry);
  list_->addItem(entry.name);
  list_->setCurrentRow(list_->count() - 1);
  prefix_->setFocus();
}

void RunnerDialog::remove() {
  const int index = list_->currentRow();
  if (index < 0) return;
  delete list_->item(index);
  entries_.erase(entries_.begin() + index);
  show_entry();
}

void RunnerDialog::show_entry() {
  job_thread_.cancel();
  const bool chosen = list_->currentRow() >= 0;
  const Entry entry = chosen ? entries_[list_->currentRow()] : Entry{};
  form_->setEnabled(chosen);
  name_->setText(entry.name);
  prefix_->setText(entry.prefix);
  program_->setText(entry.program);
  copy_->hide();
  outcome_->setText(
      "A runner starts the worker behind a command, on another machine or under a scheduler. Logging in is "
      "that "
      "command's business: it must not ask for a password.");
}

void RunnerDialog::test(bool copy_first) {
  const auto spec = entries_[list_->currentRow()].spec();
  if (!spec) return outcome_->setText(qt(spec.error().message()));
  copy_->hide();
  outcome_->setText(copy_first ? "Copying the worker…" : "Starting the worker…");
  job_thread_.start(
      [this, copy_first, runner = *spec, backend = machine_.backend_for(*spec)](const JobThread::Job& job) {
        const Result<void> copied = copy_first ? copy_worker(runner, {job.stop()}) : Result<void>();
        const auto found = copied.and_then([&] { return backend->devices({job.stop()}); });
        job.post([this, found, needs_copy = backend->needs_copy()] {
          outcome_->setText(found ? describe(*found) : qt(found.error().message()));
          copy_->setVisible(needs_copy);
        });
      });
}

void RunnerDialog::save() {
  std::vector<RunnerSpec> runners;
  for (const Entry& entry : entries_) {
    const auto spec = entry.spec();
    if (!spec) return outcome_->setText(entry.name + ": " + qt(spec.error().message()));
    runners.push_back(*spec);
  }
  const auto saved = save_runners(runners);
  if (!saved) return outcome_->setText(qt(saved.error().message()));
  accept();
}

}  // namespace tilewright::ui
