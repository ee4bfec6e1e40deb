#include "ui/edit/problems_pane.h"

#include <QEvent>
#include <QTreeWidget>
#include <algorithm>

#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/model/runs.h"

namespace tilewright::ui {

Diagnostics problems_of(const Session& session) {
  const Document& document = session.document();
  if (!document.latest()) return {};
  Diagnostics problems = document.latest()->diagnostics;
  if (!document.has_kernel()) return problems;
  const auto add = [&](const Diagnostics& more) {
    for (const Diagnostic& problem : more) {
      if (std::ranges::find(problems, problem.message, &Diagnostic::message) == problems.end()) {
        problems.push_back(problem);
      }
    }
  };
  if (const auto* compiled = session.compilation(); compiled != nullptr && *compiled) {
    add((*compiled)->warnings);
  } else if (compiled != nullptr && compiled->error().kind != FailureKind::Missing &&
             compiled->error().kind != FailureKind::Cancelled) {
    add(compiled->error().diagnostics);
  }
  if (const Version* version = document.version()) {
    if (version->check && !version->check->ok) add({{{}, version->check->failure}});
    if (version->measurement && !version->recalled && !version->measurement->ok)
      add({{{}, version->measurement->failure}});
    if (version->measurement) add(version->measurement->warnings);
  }
  return problems;
}

ProblemsPane::ProblemsPane(Session& session, Runs& runs, std::function<void(Span)> go_to,
                           std::function<void(int)> counted)
    : session_(session), table_(table("Messages", {"", "Line", "Message"})), counted_(std::move(counted)) {
  column(this)->addWidget(table_);
  wrap_last_column(table_);
  set_placeholder(table_, "No errors or warnings.");
  connect(table_, &QTreeWidget::itemClicked, this, [this, show = std::move(go_to)](QTreeWidgetItem* item) {
    show(problems_[table_->indexOfTopLevelItem(item)].span);
  });
  connect(&session, &Session::built, this, [this] { show_problems(); });
  connect(&session, &Session::compiled, this, [this] { show_problems(); });
  connect(&runs, &Runs::version_changed, this, [this] { show_problems(); });
}

void ProblemsPane::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange && !problems_.empty()) show_problems();
}

void ProblemsPane::show_problems() {
  problems_ = problems_of(session_);
  table_->clear();
  for (const Diagnostic& problem : problems_) {
    const bool error = problem.severity == Severity::Error;
    const QString line = problem.span.line > 0 ? QString::number(problem.span.line) : "";
    auto* item = new QTreeWidgetItem(table_, {error ? "error" : "warning", line, qt(problem.message)});
    item->setForeground(0, error ? theme().error : theme().warning);
  }
  fit_columns(table_);
  counted_(static_cast<int>(problems_.size()));
}

}  // namespace tilewright::ui
