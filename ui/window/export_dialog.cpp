#include "ui/window/export_dialog.h"

#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QPushButton>
#include <QToolButton>
#include <array>

#include "jobs/export.h"
#include "support/file.h"
#include "ui/code/code_view.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"

namespace tilewright::ui {
namespace {

struct ExportChoice {
  const char* title;
  const char* ending;
  Syntax syntax;
  jobs::ExportKind kind;
};

constexpr std::array kKinds{
    ExportChoice{"CUDA file", ".cu", Syntax::Cuda, jobs::ExportKind::Cuda},
    ExportChoice{"Its header", ".h", Syntax::Cuda, jobs::ExportKind::Header},
    ExportChoice{"Benchmark program", "_benchmark.cu", Syntax::Cuda, jobs::ExportKind::Benchmark},
    ExportChoice{"PyTorch operator", ".py", Syntax::Schedule, jobs::ExportKind::Torch},
};

QString left_over_text(const std::vector<ScheduledProgram>& programs) {
  const jobs::LauncherNotes notes = jobs::launcher_notes(programs, {}).value_or(jobs::LauncherNotes{});
  QStringList calls;
  for (const std::string& call : notes.routing.left_over) calls << qt(call);
  QStringList lines;
  if (!calls.isEmpty()) lines << qt(notes.left_over_fate) + ": " + calls.join("; ") + ".";
  for (const std::string& warning : notes.routing.warnings) lines << "Warning: " + qt(warning) + ".";
  return lines.join('\n');
}

}  // namespace

ExportDialog::ExportDialog(Programs programs, const Target& target, const QString& path, QWidget* parent)
    : QDialog(parent),
      programs_(std::move(programs)),
      kind_(named("Kind", new QComboBox)),
      name_(named("Launcher", new QLineEdit(qt(launcher_name(QFileInfo(path).fileName().toStdString()))))),
      path_(named("Path", new QLineEdit(path + kKinds[0].ending))),
      preview_(named("Preview", new CodeView(Syntax::Cuda))),
      routing_(named("Routing", new QLabel)),
      problem_(new Note("Export problem")),
      save_(named("Save", new QPushButton("Save"))) {
  named("Export dialog", this);
  setWindowTitle("Export for " + qt(target.name));
  resize(900, 620);
  for (const ExportChoice& kind : kKinds) kind_->addItem(kind.title);
  auto* cancel = new QPushButton("Cancel");
  save_->setDefault(true);
  auto* layout = column(this);
  layout->setContentsMargins(4, 4, 4, 4);
  layout->addLayout(row({kind_, new QLabel(" with the launcher"), name_}));
  layout->addWidget(preview_);
  routing_->setTextFormat(Qt::PlainText);
  routing_->setWordWrap(true);
  routing_->setMargin(4);
  layout->addWidget(routing_);
  layout->addLayout(row({new QLabel("Save as"), path_, button("Browse…", {}, [this] { browse(); })}));
  layout->addLayout(row({problem_, cancel, save_}));

  connect(kind_, &QComboBox::currentIndexChanged, this, [this, before = 0](int index) mutable {
    const QString old = path_->text();
    const QString ending = kKinds[std::exchange(before, index)].ending;
    const QString stem =
        old.endsWith(ending) ? old.chopped(ending.size()) : qt(with_extension(old.toStdString(), ""));
    path_->setText(stem + kKinds[index].ending);
    generate();
  });
  connect(name_, &QLineEdit::textChanged, this, [this] { generate(); });
  connect(path_, &QLineEdit::textChanged, this, [this] { save_->setText("Save"); });
  connect(save_, &QPushButton::clicked, this, [this] { save(); });
  connect(cancel, &QPushButton::clicked, this, &QDialog::reject);
  generate();
}

void ExportDialog::generate() {
  const ExportChoice* kind = &kKinds[kind_->currentIndex()];
  save_->setEnabled(false);
  job_thread_.start(
      [this, kind, make = programs_, name = name_->text().toStdString()](const JobThread::Job& job) {
        const Result<std::vector<ScheduledProgram>> programs = make();
        const auto file =
            programs.and_then([&](const auto& all) { return jobs::export_text(all, kind->kind, {name}); });
        const QString routing =
            file && kind->kind != jobs::ExportKind::Benchmark ? left_over_text(*programs) : "";
        job.post([this, kind, file, routing] {
          routing_->setText(routing);
          routing_->setVisible(!routing.isEmpty());
          problem_->say(file ? "" : qt(file.error().message()), Note::Tone::Error);
          preview_->set_stale(!file);
          if (!file) return;
          text_ = *file;
          preview_->set_syntax(kind->syntax);
          preview_->show_text(qt(text_));
          save_->setEnabled(true);
        });
      },
      [this](const QString& error) {
        if (!error.isEmpty()) problem_->say(error, Note::Tone::Error);
      });
}

void ExportDialog::browse() {
  const QString chosen = QFileDialog::getSaveFileName(this, "Export as", path_->text());
  if (!chosen.isEmpty()) path_->setText(confirmed_ = chosen);
}

void ExportDialog::save() {
  QString path = path_->text();
  if (path.startsWith("~/")) path.replace(0, 1, QDir::homePath());
  if (QFileInfo(path).isFile() && std::exchange(confirmed_, path) != path) {
    problem_->say(QFileInfo(path).fileName() + " exists already.", Note::Tone::Warning);
    save_->setText("Replace");
    return;
  }
  const auto saved = save_file(path.toStdString(), text_);
  if (!saved) return problem_->say(qt(saved.error().message()), Note::Tone::Error);
  accept();
}

}  // namespace tilewright::ui
