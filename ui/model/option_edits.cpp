#include "ui/model/option_edits.h"

#include <algorithm>

#include "language/edit.h"
#include "language/syntax.h"
#include "language/text.h"
#include "schedule/steps.h"
#include "ui/common/text.h"

namespace tilewright::ui {

std::vector<LoopEdit> option_edits(const std::string& text, int line) {
  const language::SyntaxTree tree = language::parse(text);
  const language::StepStatement* statement = tree.step_at(line);
  const StepInfo* step = statement != nullptr ? find_step(statement->name.text) : nullptr;
  if (step == nullptr) return {};
  std::vector<LoopEdit> edits;
  for (const Parameter& option : step->parameters) {
    if (option.presence != Presence::Option || usual_values(option).isEmpty()) continue;
    const auto given = std::ranges::find_if(statement->arguments, [&](const language::Argument& argument) {
      return argument.keyword.text == option.name;
    });
    const std::string_view now =
        given == statement->arguments.end() ? "" : language::text_of(text, given->value.span);
    QStringList values = usual_values(option);
    values.prepend({});
    for (const QString& value : values) {
      const std::string edited = language::set_option(text, line, option.name, value.toStdString());
      edits.push_back({qt(option.name) + "=", value.isEmpty() ? "not given" : value, qt(step->name),
                       read_schedule(edited).map([&](const Schedule&) { return std::string(edited); }),
                       value == qt(now)});
    }
  }
  return edits;
}

QStringList usual_values(const Parameter& parameter) {
  QStringList values;
  for (const std::string_view word : parameter.words) values << qt(word);
  if (parameter.kind != ArgumentKind::Integer) return values;
  for (const std::int64_t value : {0, 1, 2, 3, 4, 8, 16, 32, 64, 128}) {
    if (value >= parameter.least && value <= parameter.most) values << QString::number(value);
  }
  return values;
}

}  // namespace tilewright::ui
