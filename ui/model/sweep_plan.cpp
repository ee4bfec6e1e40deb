#include "ui/model/sweep_plan.h"

#include <QFile>
#include <QFileInfo>
#include <QRegularExpression>

#include <QDir>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include "explore/routings.h"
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
  return read_list(path, settings, warnings).and_then([&](const explore::ShapeList& list) {
    return explore::expand_shapes(&list, size_options(list.variables().empty() ? "" : variables));
  });
}

/// What `shapes --json` prints, as CSV; or nothing if it is something else.
std::string listed_shapes(const QByteArray& json) {
  const QStringList columns{"name", "b", "m", "n", "k", "dtype", "layout", "count", "problem"};
  QString csv;
  for (const auto& shape : QJsonDocument::fromJson(json)["shapes"].toArray()) {
    QStringList cells;
    for (const QString& key : columns)
      cells << '"' + shape.toObject()[key].toVariant().toString().replace('"', "\"\"") + '"';
    csv += cells.join(',') + '\n';
  }
  return csv.isEmpty() ? "" : (columns.join(',') + '\n' + csv).toStdString();
}

Points points_of_knob(const QString& knob, const QString& values) {
  static const QRegularExpression separator("[,\\s]+");
  std::vector<explore::Shape> points;
  for (const QString& value : values.split(separator, Qt::SkipEmptyParts))
    points.push_back({.overrides = {.knobs = {{knob.toStdString(), value.toStdString()}}}});
  return points;
}

Points points_of_skew(const QString& values) {
  static const QRegularExpression separator("[,\\s]+");
  std::vector<explore::Shape> points;
  for (const QString& value : values.split(separator, Qt::SkipEmptyParts)) {
    const Result<GroupRouting> routing = explore::parse_routing("skew=" + value.toStdString());
    if (!routing) return tl::unexpected(routing.error());
    points.push_back({.routing = *routing});
  }
  return points;
}

}  // namespace

Result<explore::ShapeList> read_list(const QString& path, const explore::ListSettings& settings,
                                     QString& warnings) {
  constexpr qint64 kLargestListing = 1 << 24;
  QFile file(path);
  std::string text;
  if (path.startsWith(":/") && file.open(QIODevice::ReadOnly)) {
    text = file.readAll().toStdString();
  } else if (path.endsWith(".json") && QFileInfo(path).isFile() && file.open(QIODevice::ReadOnly)) {
    text = listed_shapes(file.read(kLargestListing));
  }
  auto list = text.empty() ? explore::read_shape_list(path.toStdString(), settings)
                           : explore::parse_shape_list(text, settings);
  const QString name = QFileInfo(path).fileName();
  if (!list) {
    const int line = list.error().diagnostics.front().span.line;
    return fail(list.error().kind, name.toStdString() + (line > 0 ? ", line " + std::to_string(line) : "") +
                                       ": " + list.error().message());
  }
  for (const Diagnostic& warning : list->warnings)
    warnings += (warnings.isEmpty() ? name + ": " : QString("; ")) + qt(warning.message);
  return list;
}

QString model_name(const QString& path) {
  const QFileInfo file(path);
  if (file.isDir()) return QDir(file.absoluteFilePath()).dirName();
  return file.fileName() == "config.json" ? file.absoluteDir().dirName() : file.completeBaseName();
}

XAxis SweepPlan::x_axis() const {
  XAxis along{.knob = kind == Kind::Knob ? key.toStdString() : "", .skew = kind == Kind::Skew};
  for (const Axis axis : kAxes) along.sizes[axis] = kind == Kind::Sizes && key.contains(qt(name_of(axis)));
  return along;
}

Points SweepPlan::points(QString& warnings) const {
  Points found;
  switch (kind) {
    case Kind::Sizes: found = explore::expand_shapes(nullptr, size_options(key + "=" + values)); break;
    case Kind::Knob: found = points_of_knob(key, values); break;
    case Kind::Skew: found = points_of_skew(values); break;
    case Kind::Shapes: found = points_of_list(key, values, warnings); break;
  }
  if (found && found->empty()) return fail(FailureKind::Refused, "no values are given");
  return found;
}

}  // namespace tilewright::ui
