#include "ui/model/sweep_plan.h"

#include <QFile>
#include <QFileInfo>
#include <QRegularExpression>

#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

using Points = Result<std::vector<explore::Shape>>;

explore::SizeOptions size_options(QString sizes) {
  static const QRegularExpression draw(R"(\s+random\s+([1-9]\d{0,8})(?:\s+seed\s+(\d{1,18}))?\s*$)");
  explore::SizeOptions options;
  if (const QRegularExpressionMatch found = draw.match(sizes); found.hasMatch()) {
    options.samples = found.captured(1).toInt();
    if (found.hasCaptured(2)) options.seed = found.captured(2).toULongLong();
    sizes.truncate(found.capturedStart());
  }
  options.sizes = sizes.remove(' ').toStdString();
  return options;
}

Points points_of_list(const QString& path, QString variables, QString& warnings) {
  static const QRegularExpression gpus(R"(,?\s*\btp\s*=\s*([1-9]\d{0,2})(?![\d.]|\s*,\s*\d))");
  explore::ListSettings settings;
  if (const QRegularExpressionMatch found = gpus.match(variables); found.hasMatch()) {
    settings.tensor_parallel = found.captured(1).toInt();
    variables.remove(found.capturedStart(), found.capturedLength());
  }
  QFile sample(path);
  const bool shipped = path.startsWith(":/") && sample.open(QIODevice::ReadOnly);
  const auto list = shipped ? explore::parse_shape_list(sample.readAll().toStdString(), settings)
                            : explore::read_shape_list(path.toStdString(), settings);
  if (list) {
    for (const Diagnostic& warning : list->warnings)
      warnings +=
          (warnings.isEmpty() ? QFileInfo(path).fileName() + ": " : QString("; ")) + qt(warning.message);
    return explore::expand_shapes(&*list, size_options(list->variables().empty() ? "" : variables));
  }
  const int line = list.error().diagnostics.front().span.line;
  return fail(list.error().kind, QFileInfo(path).fileName().toStdString() +
                                     (line > 0 ? ", line " + std::to_string(line) : "") + ": " +
                                     list.error().message());
}

Points points_of_knob(const QString& knob, const QString& values) {
  static const QRegularExpression separator("[,\\s]+");
  std::vector<explore::Shape> points;
  for (const QString& value : values.split(separator, Qt::SkipEmptyParts))
    points.push_back({.overrides = {.knobs = {{knob.toStdString(), value.toStdString()}}}});
  return points;
}

}  // namespace

XAxis SweepPlan::x_axis() const {
  XAxis along{.knob = kind == Kind::Knob ? key.toStdString() : ""};
  for (const Axis axis : kAxes) along.sizes[axis] = kind == Kind::Sizes && key.contains(qt(name_of(axis)));
  return along;
}

Points SweepPlan::points(QString& warnings) const {
  Points found;
  switch (kind) {
    case Kind::Sizes: found = explore::expand_shapes(nullptr, size_options(key + "=" + values)); break;
    case Kind::Knob: found = points_of_knob(key, values); break;
    case Kind::Shapes: found = points_of_list(key, values, warnings); break;
  }
  if (found && found->empty()) return fail(FailureKind::Refused, "no values are given");
  return found;
}

}  // namespace tilewright::ui
