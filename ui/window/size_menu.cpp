#include "ui/window/size_menu.h"

#include <QInputDialog>

#include "explore/shapes/cells.h"
#include "language/edit.h"
#include "language/syntax.h"
#include "language/text.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/model/session.h"

namespace tilewright::ui {
namespace {

language::SizeStatement size_statement(const std::string& text, Axis axis) {
  const language::SyntaxTree tree = language::parse(text);
  const language::SizeStatement* size = tree.size_of(name_of(axis));
  return size != nullptr ? *size : language::SizeStatement{};
}

}  // namespace

SizeMenu::SizeMenu(Session& session, Axis axis, QWidget* parent)
    : QMenu(parent), session_(session), axis_(axis) {
  named("Menu of " + qt(name_of(axis)), this);
  QAction* dynamic = addAction("Known only at run time", this, [this] {
    const std::string old = text();
    session_.edit(language::set_dynamic(old, name_of(axis_), !size_statement(old, axis_).dynamic));
  });
  dynamic->setCheckable(true);
  addAction("Largest value…", this, [this] { ask_for_max(); });
  addAction("Ranges that it serves…", this, [this] { ask_for_ranges(); });
  connect(this, &QMenu::aboutToShow, this,
          [this, dynamic] { dynamic->setChecked(size_statement(text(), axis_).dynamic); });
}

std::string SizeMenu::text() const {
  const std::string text = session_.document().text().toStdString();
  return size_statement(text, axis_).span.line > 0 ? text : language::set_size(text, name_of(axis_), 1);
}

void SizeMenu::ask(const QString& question, const QString& old,
                   const std::function<Result<std::string>(const std::string&, const std::string&)>& edit) {
  bool accepted = false;
  const QString answer = QInputDialog::getText(parentWidget(), "Size " + qt(name_of(axis_)), question,
                                               QLineEdit::Normal, old, &accepted)
                             .trimmed();
  if (!accepted || answer == old) return;
  session_.edit(edit(language::set_dynamic(text(), name_of(axis_), true), answer.toStdString()));
}

void SizeMenu::ask_for_max() {
  const std::string old = text();
  const std::optional<language::Expression> max = size_statement(old, axis_).max;
  ask("The largest value that the kernel takes. Leave it empty for no limit.",
      max ? qt(language::text_of(old, max->span)) : "",
      [this](const std::string& dynamic, const std::string& answer) -> Result<std::string> {
        if (answer.empty()) return language::set_size_max(dynamic, name_of(axis_), std::nullopt);
        const Result<std::int64_t> value = explore::whole_number(answer);
        if (!value)
          return fail(FailureKind::Refused, "The limit is '" + answer + "', " + value.error().message());
        return language::set_size_max(dynamic, name_of(axis_), *value);
      });
}

void SizeMenu::ask_for_ranges() {
  ask("The ranges in which an export runs this kernel, such as 1..16, 33..48",
      qt(language::ranges_text(size_statement(text(), axis_).serves)),
      [this](const std::string& dynamic, const std::string& answer) {
        return (answer.empty() ? std::vector<language::Range>() : language::parse_ranges(answer))
            .map([&](const auto& ranges) {
              return language::set_served_ranges(dynamic, name_of(axis_), ranges);
            });
      });
}

}  // namespace tilewright::ui
