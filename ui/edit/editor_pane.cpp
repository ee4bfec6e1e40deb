#include "ui/edit/editor_pane.h"

#include <QTabBar>
#include <QTabWidget>

#include "language/edit.h"
#include "language/foreign.h"
#include "ui/common/banner.h"
#include "ui/common/help.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/edit/problems_pane.h"
#include "ui/edit/schedule_editor.h"
#include "ui/model/runs.h"

namespace tilewright::ui {
namespace {

constexpr std::size_t kMostOffers = 2;

std::vector<Banner::Offer> offers_for(Session& session, QWidget* pane) {
  std::vector<Banner::Offer> offers;
  for (const Diagnostic& problem : problems_of(session)) {
    if (problem.message.find(language::kTranslationPage) != std::string::npos)
      offers.push_back(
          {"Open the translation page", [pane] { show_help(pane, qt(language::kTranslationPage)); }});
    for (const Fix& fix : problem.fixes) {
      if (offers.size() == kMostOffers) break;
      offers.push_back({qt(fix.title), [&session, fix, basis = session.document().latest()] {
                          if (qt(basis->text) == session.document().text())
                            session.edit(language::apply_fix(basis->text, fix));
                        }});
    }
  }
  return offers;
}

}  // namespace

EditorPane::EditorPane(Session& session, Runs& runs, std::function<void(Document&)> close)
    : session_(session),
      tabs_(named("Documents", new QTabWidget)),
      conflict_(new Banner("Conflict")),
      fixes_(new Banner("Fixes")) {
  tabs_->setDocumentMode(true);
  tabs_->setTabsClosable(true);
  tabs_->setMovable(true);
  auto* layout = column(this);
  for (QWidget* part : std::initializer_list<QWidget*>{tabs_, conflict_, fixes_}) layout->addWidget(part);
  for (const auto& document : session.documents()) add_tab(*document);

  const auto document_at = [this](int index) -> Document& {
    return static_cast<ScheduleEditor*>(tabs_->widget(index))->edited();
  };
  connect(tabs_, &QTabWidget::tabCloseRequested, this,
          [document_at, ask = std::move(close)](int index) { ask(document_at(index)); });
  connect(tabs_, &QTabWidget::currentChanged, &session, [this, document_at](int index) {
    if (index >= 0) session_.select(document_at(index));
  });
  connect(&session, &Session::opened, this, [this](Document* document) { add_tab(*document); });
  connect(&session, &Session::closing, this, [this](Document* document) {
    delete editor_of(document);
    show_titles();
  });
  connect(&session, &Session::switched, this, [this] {
    tabs_->setCurrentWidget(&editor());
    editor().setFocus();
    show_state(session_.document());
  });
  // A line half typed is an error too: it gets its squiggle at once, and its sentence after a pause.
  connect(&session, &Session::built, this, [this] { show_problems(false); });
  connect(&session, &Session::settled, this, [this] { show_problems(true); });
  connect(&session, &Session::compiled, this, [this] { show_problems(true); });
  connect(&runs, &Runs::version_changed, this, [this] { show_problems(true); });
  connect(&session, &Session::pointed, this, [this] { show_focus(); });
}

EditorPane::~EditorPane() { tabs_->disconnect(&session_); }

ScheduleEditor& EditorPane::editor() const { return *editor_of(&session_.document()); }

ScheduleEditor* EditorPane::editor_of(const Document* document) const {
  for (int index = 0; index < tabs_->count(); ++index) {
    auto* candidate = static_cast<ScheduleEditor*>(tabs_->widget(index));
    if (&candidate->edited() == document) return candidate;
  }
  return nullptr;
}

void EditorPane::apply_first_fix() {
  if (const auto offers = offers_for(session_, this); !offers.empty()) offers.front().take();
}

void EditorPane::add_tab(Document& document) {
  auto* added = new ScheduleEditor(document);
  tabs_->addTab(added, {});
  show_state(document);
  connect(&document, &Document::state_changed, this, [this, &document] { show_state(document); });
  added->on_pointed([this, added](int line) {
    const Document& current = session_.document();
    if (current.readable() && current.readable() == current.latest()) {
      session_.point_at(focus_on_text(*current.readable(), line), added);
    }
  });
}

void EditorPane::show_titles() {
  for (const auto& document : session_.documents()) {
    const int index = tabs_->indexOf(editor_of(document.get()));
    const QString title =
        session_.title_of(*document).replace("&", "&&") + (document->modified() ? " •" : "");
    if (title != tabs_->tabText(index)) tabs_->setTabText(index, title);
    tabs_->setTabToolTip(index, as_tip(document->path()));
  }
}

void EditorPane::show_state(Document& document) {
  show_titles();
  if (&document != &session_.document()) return;
  if (!document.conflict()) return conflict_->announce({}, {});
  conflict_->announce("The file has changed on disk.",
                      {{"Reload", [this] { session_.document().resolve_conflict(true); }},
                       {"Keep mine", [this] { session_.document().resolve_conflict(false); }}});
}

void EditorPane::show_problems(bool spelt_out) {
  if (session_.document().building()) return;
  editor().show_problems(problems_of(session_), spelt_out);
  const auto offers = offers_for(session_, this);
  fixes_->announce(offers.empty() || !spelt_out ? "" : "Fix:", offers);
}

void EditorPane::show_focus() {
  const Document& document = session_.document();
  const Focus& focus = session_.focus();
  std::vector<int> lines;
  if (document.readable() && document.readable() == document.latest()) {
    const auto& steps = document.readable()->schedule->steps;
    for (const int step : focus.steps) {
      if (step >= 0 && step < std::ssize(steps)) lines.push_back(steps[step].span.line - 1);
    }
  }
  editor().set_marks(CodeView::Mark::Linked, lines);
  if (focus.pane != &editor()) editor().reveal(lines);
}

}  // namespace tilewright::ui
