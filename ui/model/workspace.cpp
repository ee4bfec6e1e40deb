#include "ui/model/workspace.h"

#include <QFileInfo>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include <algorithm>
#include "jobs/saved.h"
#include "support/file.h"
#include "ui/common/text.h"
#include "ui/model/runs.h"
#include "ui/model/starter.h"

namespace tilewright::ui {
namespace {

constexpr int kWorkspaceVersion = 1;
constexpr auto kWorkspaceFile = "workspace.json";

QJsonObject results_object(const jobs::Results& results) {
  return QJsonDocument::fromJson(QByteArray::fromStdString(jobs::write_results(results))).object();
}

Result<jobs::Results> results_in(const QJsonValue& object) {
  return jobs::read_results(QJsonDocument(object.toObject()).toJson().toStdString());
}

QJsonArray history_array(const History& history) {
  QJsonArray versions;
  for (const Version& version : history.versions()) {
    QJsonObject entry{{"number", version.number},
                      {"text", qt(version.text)},
                      {"change", version.change},
                      {"pinned", version.pinned}};
    if (version.measurement) {
      entry["measured"] = results_object({.date = version.measured_on,
                                          .card = {.name = version.measurement->device},
                                          .method = version.measured_by,
                                          .rows = {{.measurement = *version.measurement}}});
    }
    versions << entry;
  }
  return versions;
}

std::deque<Version> history_in(const QJsonArray& entries) {
  std::deque<Version> versions;
  for (const auto& item : entries) {
    const QJsonValue entry = item;
    Version& version =
        versions.emplace_back(Version{entry["number"].toInt(), entry["text"].toString().toStdString(),
                                      entry["change"].toString(), entry["pinned"].toBool()});
    const Result<jobs::Results> measured = results_in(entry["measured"]);
    if (!measured || measured->rows.empty()) continue;
    version.measurement = measured->rows[0].measurement;
    version.measured_by = measured->method;
    version.measured_on = measured->date;
    version.recalled = true;
  }
  return versions;
}

QJsonObject curve_object(const Curve& curve) {
  QString sizes;
  for (const Axis axis : kAxes) sizes += curve.x_axis.sizes[axis] ? qt(name_of(axis)) : "";
  return {{"name", curve.name},
          {"shown", curve.shown},
          {"color", curve.color},
          {"sizes", sizes},
          {"knob", qt(curve.x_axis.knob)},
          {"skew", curve.x_axis.skew},
          {"results", results_object(curve.results)}};
}

/// An empty object if there is no file.
Result<QJsonObject> read_workspace(const std::string& path) {
  if (!QFileInfo::exists(qt(path))) return QJsonObject();
  return read_file(path, jobs::kLargestResults).and_then([&](const std::string& text) -> Result<QJsonObject> {
    QJsonObject root = QJsonDocument::fromJson(QByteArray::fromStdString(text)).object();
    if (root.value("version").toInt() < 1) return fail(FailureKind::Internal, path + " is damaged");
    if (root.value("version").toInt() > kWorkspaceVersion)
      return fail(FailureKind::Refused, path + " is from a newer Tilewright");
    return root;
  });
}

/// Null if its file is gone.
Document* restore_tab(Session& session, const QJsonValue& tab) {
  const QString path = tab["path"].toString();
  if (path.isEmpty())
    return &session.add({tab["name"].toString(), {}, tab["text"].toString()}, tab["text"].toString());
  return QFileInfo::exists(path) && session.open(path) ? &session.document() : nullptr;
}

}  // namespace

Result<void> save_workspace(const Session& session, const Runs& runs) {
  QJsonArray tabs;
  for (const auto& document : session.documents()) {
    const bool is_blank = document->saved() == starter_text({}) && document->history().versions().size() <= 1;
    if (document->path().isEmpty() && (document->saved().isEmpty() || is_blank)) continue;
    tabs << QJsonObject{{"name", document->name()},
                        {"path", document->path()},
                        {"text", document->path().isEmpty() ? document->saved() : ""},
                        {"current", document.get() == &session.document()},
                        {"history", history_array(document->history())}};
  }
  QJsonArray curves;
  for (const Curve& curve : runs.curves()) {
    if (curve.source != Curve::Source::Sample && !curve.estimated() && !curve.results.rows.empty())
      curves << curve_object(curve);
  }
  const QJsonObject root{
      {"format", "tilewright-workspace"}, {"version", kWorkspaceVersion}, {"tabs", tabs}, {"curves", curves}};
  return data_path(kWorkspaceFile).and_then([&](const std::string& path) -> Result<void> {
    if (const auto old = read_workspace(path); !old && old.error().kind == FailureKind::Refused)
      return tl::unexpected(old.error());
    return make_folders(QFileInfo(qt(path)).path().toStdString()).and_then([&] {
      return save_file(path, QJsonDocument(root).toJson(QJsonDocument::Compact).toStdString());
    });
  });
}

Result<bool> restore_workspace(Session& session, Runs& runs, bool plotted) {
  const Result<std::string> path = data_path(kWorkspaceFile);
  if (!path) return false;
  return read_workspace(*path).map([&](const QJsonObject& root) {
    Document* current = nullptr;
    for (const auto& item : root["tabs"].toArray()) {
      const QJsonValue tab = item;
      Document* document = restore_tab(session, tab);
      if (document == nullptr) continue;
      document->history().restore(history_in(tab["history"].toArray()));
      if (current == nullptr || tab["current"].toBool()) current = document;
    }
    if (current != nullptr) session.select(*current);
    for (const auto& item : root["curves"].toArray()) {
      const QJsonValue entry = item;
      const Result<jobs::Results> results = results_in(entry["results"]);
      if (!results) continue;
      XAxis x_axis{.knob = entry["knob"].toString().toStdString()};
      x_axis.skew = entry["skew"].toBool();
      for (const Axis axis : kAxes)
        x_axis.sizes[axis] = entry["sizes"].toString().contains(qt(name_of(axis)));
      runs.add_recording({Curve::Source::File, entry["name"].toString(), x_axis, *results,
                          plotted && entry["shown"].toBool(), std::max(0, entry["color"].toInt())});
    }
    return current != nullptr;
  });
}

}  // namespace tilewright::ui
