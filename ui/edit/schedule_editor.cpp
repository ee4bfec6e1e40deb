#include "ui/edit/schedule_editor.h"

#include <QContextMenuEvent>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QMenu>
#include <QRegularExpressionValidator>
#include <QScopedValueRollback>
#include <algorithm>

#include "language/edit.h"
#include "language/text.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/model/assist.h"
#include "ui/model/document.h"
#include "ui/model/option_edits.h"

namespace tilewright::ui {
namespace {

constexpr int kLettersBeforeCompleting = 2;
constexpr int kMostRowsScrolled = 10;

QString wrapped(const QString& message, qsizetype columns) {
  QStringList rows{""};
  for (const QString& word : message.split(' ')) {
    if (!rows.back().isEmpty() && rows.back().size() + word.size() >= columns) rows << "";
    rows.back() += " " + word;
  }
  return rows.join('\n');
}

QString word_before(const QString& typed) {
  static const QRegularExpression last_word("[A-Za-z_][\\w.]*$");
  return last_word.match(typed).captured();
}

}  // namespace

ScheduleEditor::ScheduleEditor(Document& document) : CodeView(Syntax::Schedule), document_(document) {
  named("Schedule", this);
  setReadOnly(false);
  setText(document.text());
  SendScintilla(SCI_SETUNDOCOLLECTION, 1UL);
  SendScintilla(SCI_SETPASTECONVERTENDINGS, 1UL);
  SendScintilla(SCI_AUTOCSETSEPARATOR, static_cast<unsigned long>(' '));
  SendScintilla(SCI_AUTOCSETMAXHEIGHT, 9UL);
  setWrapMode(WrapWhitespace);
  setIndentationsUseTabs(false);
  setAnnotationDisplay(AnnotationStandard);

  connect(this, &QsciScintilla::textChanged, this, [this] {
    if (following_) return;
    const QScopedValueRollback typing(following_, true);
    document_.edit(text());
  });
  connect(
      this, &QsciScintillaBase::SCN_AUTOCCANCELLED, this, [this] { annotate_problems(); },
      Qt::QueuedConnection);
  connect(&document, &Document::text_changed, this, [this] { follow_document(); });
}

/// Replaces only the stretch that differs, so that the caret and the view stay where they are.
void ScheduleEditor::follow_document() {
  if (following_) return;
  const QScopedValueRollback following(following_, true);
  const QByteArray before = text().toUtf8();
  const QByteArray after = document_.text().toUtf8();
  const auto inside_character = [](const QByteArray& utf8, qsizetype at) {
    return at < utf8.size() && (utf8[at] & 0xc0) == 0x80;
  };
  qsizetype head = std::ranges::mismatch(before, after).in1 - before.begin();
  while (inside_character(before, head)) --head;
  qsizetype tail =
      std::mismatch(before.rbegin(), before.rend() - head, after.rbegin(), after.rend() - head).first -
      before.rbegin();
  while (inside_character(before, before.size() - tail)) --tail;
  beginUndoAction();
  SendScintilla(SCI_SETTARGETRANGE, head, static_cast<long>(before.size() - tail));
  SendScintilla(SCI_REPLACETARGET, after.size() - head - tail, after.constData() + head);
  endUndoAction();
  reveal({static_cast<int>(SendScintilla(SCI_LINEFROMPOSITION, static_cast<int>(head)))});
}

void ScheduleEditor::show_problems(const Diagnostics& problems, bool spelt_out) {
  problems_ = problems;
  spelt_out_ = spelt_out;
  for (const Severity severity : {Severity::Error, Severity::Warning}) {
    const bool error = severity == Severity::Error;
    SendScintilla(SCI_SETINDICATORCURRENT, error ? kErrorStyle : kWarningStyle);
    SendScintilla(SCI_INDICATORCLEARRANGE, 0UL, long{length()});
    std::vector<int> marked;
    for (const Diagnostic& problem : problems_) {
      const Span& span = problem.span;
      if (problem.severity != severity || span.line < 1 || span.line > lines()) continue;
      marked.push_back(span.line - 1);
      const int first = std::max(0, span.column - (span.length == 0 ? 2 : 1));
      const int begin = positionFromLineIndex(span.line - 1, first);
      const int end = positionFromLineIndex(span.line - 1, first + std::max(1, span.length));
      SendScintilla(SCI_INDICATORFILLRANGE, begin, long{std::max(0, end - begin)});
    }
    set_marks(error ? Mark::Error : Mark::Warning, marked);
  }
  annotate_problems();
}

void ScheduleEditor::annotate_problems() {
  clearAnnotations();
  if (!spelt_out_ || isListActive()) return;
  const auto letter =
      std::max(1.0, static_cast<double>(SendScintilla(SCI_TEXTWIDTH, kErrorStyle, "0123456789")) / 10);
  const auto columns = static_cast<qsizetype>((viewport()->width() - point_of(0, 0).x()) / letter) - 1;
  for (const Diagnostic& problem : problems_) {
    const int line = problem.span.line > 0 ? std::min(problem.span.line, lines()) - 1 : lines() - 1;
    if (!annotation(line).isEmpty()) continue;
    annotate(line, wrapped(qt(problem.message), columns),
             problem.severity == Severity::Error ? kErrorStyle : kWarningStyle);
  }
  // A message under the line being typed must not fall off the bottom.
  const int typed = caret().line;
  const long below = SendScintilla(SCI_VISIBLEFROMDOCLINE, typed + 1);
  const long hidden = below - firstVisibleLine() - SendScintilla(SCI_LINESONSCREEN);
  if (!annotation(typed).isEmpty() && hidden > 0 && hidden <= kMostRowsScrolled) {
    setFirstVisibleLine(firstVisibleLine() + static_cast<int>(hidden));
  }
}

void ScheduleEditor::go_to(const Span& span) {
  if (span.line > 0)
    setSelection(span.line - 1, span.column - 1, span.line - 1, span.column - 1 + span.length);
  setFocus();
}

void ScheduleEditor::complete() {
  const auto [line, index] = caret();
  const QString start = word_before(text(line).left(index));
  QStringList words = completions(text(), line, index);
  words.removeIf([&](const QString& word) { return !word.startsWith(start); });
  if (words.isEmpty() || words.contains(start)) return cancelList();
  SendScintilla(SCI_AUTOCSHOW, start.size(), words.join(' ').toUtf8().constData());
}

void ScheduleEditor::toggle_comment() {
  Place from = caret();
  Place to = from;
  if (hasSelectedText()) getSelection(&from.line, &from.index, &to.line, &to.index);
  if (to.line > from.line && to.index == 0) --to.line;
  QStringList rows = text().split('\n');
  const bool commented = rows[from.line].startsWith('#');
  static const QRegularExpression mark("^# ?");
  for (int line = from.line; line <= to.line; ++line) {
    rows[line] = commented ? rows[line].remove(mark) : "# " + rows[line];
  }
  document_.edit(rows.join('\n'));
}

void ScheduleEditor::make_knob() {
  const auto [line, index] = caret();
  const std::string source = text().toStdString();
  const auto span = language::number_at(source, line + 1, index + 1);
  if (!span) return emit document_.warned("Put the caret on a number in a step to make it a knob.");
  const qlonglong value = qt(language::text_of(source, *span)).toLongLong();
  QStringList around{QString::number(value), QString::number(std::max(1LL, value * 2))};
  if (value > 1) around.prepend(QString::number(value / 2));

  QDialog dialog(this);
  dialog.setWindowTitle(QString("Make %1 a knob").arg(value));
  dialog.setMinimumWidth(360);
  auto* name = named("Knob name", new QLineEdit(qt(language::unused_name(source, "factor"))));
  name->setValidator(new QRegularExpressionValidator(QRegularExpression("[A-Za-z_][A-Za-z_0-9]*"), name));
  name->selectAll();
  auto* choices = named("Knob choices", new QLineEdit(around.join(", ")));
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
  connect(buttons, &QDialogButtonBox::accepted, &dialog, &QDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
  auto* form = new QFormLayout(&dialog);
  form->addRow("Name", name);
  form->addRow("Values to try", choices);
  form->addRow(buttons);
  if (dialog.exec() != QDialog::Accepted || name->text().isEmpty() || text().toStdString() != source) return;
  document_.edit(qt(language::make_knob(source, line + 1, index + 1,
                                        language::unused_name(source, name->text().toStdString()),
                                        choices->text().toStdString())));
}

ScheduleEditor::Place ScheduleEditor::caret() const {
  Place place;
  getCursorPosition(&place.line, &place.index);
  return place;
}

ScheduleEditor::Place ScheduleEditor::place_at(const QPoint& point) const {
  Place place;
  lineIndexFromPosition(position_at(point), &place.line, &place.index);
  return place;
}

QString ScheduleEditor::tip_at(const QPoint& point) const {
  const auto [line, index] = place_at(point);
  for (const auto& [span, message, severity, fixes] : problems_) {
    if (span.line == line + 1 && index + 1 >= span.column && index + 1 < span.column + span.length) {
      return as_tip(qt(message));
    }
  }
  return help_at(text(), line, index, document_.readable().get());
}

void ScheduleEditor::contextMenuEvent(QContextMenuEvent* event) {
  const auto [line, index] = event->reason() == QContextMenuEvent::Mouse ? place_at(event->pos()) : caret();
  if (!hasSelectedText()) setCursorPosition(line, index);
  QMenu* menu = named("Text menu", createStandardContextMenu());
  menu->setAttribute(Qt::WA_DeleteOnClose);
  QAction* first = menu->actions().value(0);
  const auto offer = [&](const QString& title, const std::function<void()>& run) {
    menu->insertAction(first, menu->addAction(title, this, run));
  };
  const std::string source = text().toStdString();
  for (const Diagnostic& problem : problems_) {
    if (problem.span.line != line + 1 || document_.building()) continue;
    for (const Fix& fix : problem.fixes) {
      offer(qt(fix.title), [this, fixed = language::apply_fix(source, fix)] { document_.edit(qt(fixed)); });
    }
  }
  if (const auto number = language::number_at(source, line + 1, index + 1)) {
    offer("Make " + qt(language::text_of(source, *number)) + " a knob…", [this, at = *number] {
      setCursorPosition(at.line - 1, at.column - 1);
      make_knob();
    });
  }
  QMenu* values = nullptr;
  for (const LoopEdit& edit : option_edits(source, line + 1)) {
    if (values == nullptr || values->title() != edit.menu) {
      values = new QMenu(edit.menu, menu);
      values->setToolTipsVisible(true);
      menu->insertMenu(first, values);
    }
    QAction* action = values->addAction(edit.title, this, [this, edit] { document_.edit(qt(*edit.text)); });
    action->setCheckable(true);
    action->setChecked(edit.applied);
    action->setEnabled(edit.text.has_value());
    if (!edit.text) action->setToolTip(as_tip(qt(edit.text.error().message())));
  }
  menu->insertSeparator(first);
  menu->popup(event->globalPos());
}

void ScheduleEditor::keyPressEvent(QKeyEvent* event) {
  const int length_before = length();
  CodeView::keyPressEvent(event);
  const QString typed = event->text();
  if (length() <= length_before || typed.size() != 1 || !typed[0].isPrint()) return;
  const auto [line, index] = caret();
  if (word_before(text(line).left(index)).size() >= kLettersBeforeCompleting || typed == "(") {
    complete();
  } else {
    cancelList();
  }
}

void ScheduleEditor::resizeEvent(QResizeEvent* event) {
  CodeView::resizeEvent(event);
  if (!problems_.empty()) annotate_problems();
}

}  // namespace tilewright::ui
