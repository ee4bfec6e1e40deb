#include "ui/model/assist.h"

#include <QRegularExpression>
#include <algorithm>
#include <map>

#include "language/syntax.h"
#include "numeric/functions.h"
#include "schedule/steps.h"
#include "ui/common/text.h"
#include "ui/model/tiling.h"

namespace tilewright::ui {
namespace {

const std::map<QString, QString> kKeywordHelp{
    {"param",
     "`param tile_m = 128 in 64, 128, 256` declares a knob: its value, then those that a search may try."},
    {"let", "`let name = EXPRESSION` names a value for the steps to use. It is no knob."},
    {"require", "`require CONDITION` refuses the knob values that break it; a search skips them."},
    {"tensor",
     "`tensor A[m, k] f16` gives a tensor's axes in storage order, the last one contiguous, and its type."},
    {"scalar", "`scalar alpha = 1.0` declares a run-time f32 argument, with the value that checks use."},
    {"compute",
     "`compute C = A @ B` says what is computed. The product may be scaled, added to and activated."},
    {"value", "`value x = A @ B + bias` names part of a formula."},
    {"size",
     "`size n = 4096` compiles a size in. With `dynamic` it is an argument, and the number is a sample."},
    {"dynamic", "The size is a run-time argument. `multiple 8` and `max 65536` after it are promises."},
    {"serves", "`serves 1..16, 33..48`: an export of several kernels sends those sizes to this one."},
    {"strided", "The tensor's outer strides are run-time arguments."},
    {"if", "`if CONDITION: step(...)` applies a step only when the condition holds."},
    {"constant", "A promise that the tensor does not change between calls."},
    {"arch", "`arch sm_89` names the architecture that the schedule is meant for."},
    {"version", "`version 2` names the format of the file."},
};

bool in_word(QChar c) { return c.isLetterOrNumber() || c == '_' || c == '.'; }

/// The step whose brackets are open at the end of some text, and the parameter that comes there.
struct CallSite {
  const StepInfo* step = nullptr;
  const Parameter* parameter = nullptr;
  bool after_option_name = false;
};

CallSite site_after(const QString& before) {
  static const QRegularExpression open_call(R"((\w+)\s*\(((?:[^()]|\([^()]*\))*)$)");
  static const QRegularExpression brackets(R"(\([^()]*\))");
  const auto match = open_call.match(before);
  CallSite site{find_step(match.captured(1).toStdString())};
  if (site.step == nullptr) return site;
  const QStringList arguments = match.captured(2).remove(brackets).split(',');
  site.after_option_name = arguments.back().contains('=');
  const std::string option = arguments.back().section('=', 0, 0).trimmed().toStdString();
  for (qsizetype position = 1; const Parameter& parameter : site.step->parameters) {
    const bool here = parameter.presence == Presence::Repeated ? arguments.size() >= position
                                                               : arguments.size() == position;
    if (site.after_option_name ? parameter.name == option : here && parameter.presence != Presence::Option) {
      site.parameter = &parameter;
    }
    ++position;
  }
  return site;
}

QStringList values_for(const Parameter& parameter, const Schedule& above) {
  QStringList words;
  for (const std::string_view word : parameter.words) words << qt(word);
  switch (parameter.kind) {
    case ArgumentKind::Loop:
      for (const LoopId loop : above.nest.order) words << qt(above.nest.loops[loop].name);
      break;
    case ArgumentKind::Operand: words << "A" << "B"; [[fallthrough]];
    case ArgumentKind::Cache:
      for (const Cache& cache : above.nest.caches) words << qt(cache.name);
      break;
    case ArgumentKind::Output: words << "C"; break;
    case ArgumentKind::Integer:
      for (const Knob& knob : above.knobs) words << qt(knob.name);
      break;
    case ArgumentKind::Word: break;
  }
  return words;
}

QStringList words_outside_calls(const QString& before, const Schedule& above) {
  const QString keyword = before.trimmed().section(' ', 0, 0);
  if (keyword == "tensor") {
    if (!before.contains(']')) return {};
    QStringList words;
    for (const ScalarType& type : kTensorTypes) words << qt(type.name);
    return words << "strided" << "constant";
  }
  if (keyword == "compute" || keyword == "value") {
    QStringList functions;
    for (const std::string_view name : element_function_names()) functions << qt(name);
    return functions;
  }
  if (keyword == "size")
    return before.contains('=') ? QStringList{"dynamic", "multiple", "max", "serves"} : QStringList{};
  if (keyword == "group")
    return before.contains(" by ") ? QStringList{"skew", "seed", "counts"} : QStringList{"by"};
  if (keyword == "param" || keyword == "scalar") return {};
  QStringList words;
  if (keyword == "require" || keyword == "let" || (keyword == "if" && !before.contains(':'))) {
    for (const Knob& knob : above.knobs) words << qt(knob.name);
    return words;
  }
  if (before.contains(',') && !before.contains('=')) return {};  // New names are being made up.
  for (const StepInfo& step : all_steps()) {
    if (!before.contains('=') || step.defines != Defines::Nothing) words << qt(step.name);
  }
  for (const std::string_view word : language::kKeywords) {
    if (keyword.isEmpty()) words << qt(word);
  }
  if (keyword.isEmpty()) words << "group";
  return words;
}

QString name_help(const std::string& name, const Schedule& schedule) {
  if (const auto knob = std::ranges::find(schedule.knobs, name, &Knob::name); knob != schedule.knobs.end()) {
    return rich_text("The knob `" + name + "`, now " + knob->value + ".");
  }
  const Nest& nest = schedule.nest;
  const auto loop = std::ranges::find(nest.loops.rbegin(), nest.loops.rend(), name, &Loop::name);
  if (loop == nest.loops.rend()) return {};
  const auto id = static_cast<LoopId>(nest.loops.rend() - loop - 1);
  std::string help = std::string(loop->reducing() ? "The reducing loop `" : "The spatial loop `") + name +
                     "`: " + count_text(sample_extent(schedule, id), "iteration").toStdString();
  if (!loop->extent.constant()) help += " at the sample size";
  if (loop->binding != Binding::Serial) help += ", on `" + std::string(name_of(loop->binding)) + "`";
  return rich_text(help + ".");
}

qsizetype word_start(const QString& line, qsizetype column) {
  while (column > 0 && in_word(line[column - 1])) --column;
  return column;
}

}  // namespace

QStringList completions(const QString& text, int line, int column) {
  const QString typed = text.section('\n', line, line).left(column);
  if (typed.contains('#')) return {};
  const QString before = typed.left(word_start(typed, typed.size()));
  const Schedule above = read_draft(line == 0 ? "" : text.section('\n', 0, line - 1).toStdString()).schedule;
  QStringList words;
  if (const CallSite site = site_after(before); site.step != nullptr) {
    if (site.parameter != nullptr) words = values_for(*site.parameter, above);
    const bool required = site.parameter != nullptr && site.parameter->presence == Presence::Required;
    for (const Parameter& parameter : site.step->parameters) {
      if (parameter.presence == Presence::Option && !site.after_option_name && !required) {
        words << qt(parameter.name) + "=";
      }
    }
  } else {
    words = words_outside_calls(before, above);
  }
  words.sort();
  words.removeDuplicates();
  return words;
}

QString help_at(const QString& text, int line, int column, const Build* built) {
  const QString code = text.section('\n', line, line).section('#', 0, 0);
  if (column >= code.size() || !in_word(code[column])) return {};
  const qsizetype start = word_start(code, column);
  const qsizetype end = std::find_if_not(code.begin() + column, code.end(), in_word) - code.begin();
  const QString word = code.sliced(start, end - start);
  const QString after = code.sliced(end).trimmed();
  if (after.startsWith('(')) return step_help(word);
  if (kKeywordHelp.contains(word)) return "<p>" + rich_text(kKeywordHelp.at(word).toStdString());

  QString help = built != nullptr ? name_help(word.toStdString(), *built->schedule) : QString();
  if (!help.isEmpty()) help = "<p>" + help;
  if (const CallSite site = site_after(code.left(end) + (after.startsWith('=') ? "=" : ""));
      site.parameter != nullptr) {
    help += "<p><b>" + qt(site.parameter->name) + "</b>: " + rich_text(site.parameter->help);
  }
  return help;
}

QString step_help(const QString& name) {
  const StepInfo* step = find_step(name.toStdString());
  if (step == nullptr) return {};
  return "<p style='white-space:pre'><b><code>" + qt(step->signature).toHtmlEscaped() + "</code></b></p><p>" +
         rich_text(step->help) + "</p>";
}

}  // namespace tilewright::ui
