#include "ui/measure/save_report.h"

#include <algorithm>

#include "jobs/report.h"
#include "support/file.h"
#include "ui/common/picture.h"
#include "ui/common/text.h"
#include "ui/model/session.h"

namespace tilewright::ui {
namespace {

bool is_reported(const Curve& curve) {
  return curve.shown && !curve.estimated() && !curve.results.rows.empty();
}

}  // namespace

void save_report(Session& session, const std::vector<Curve>& curves, const QString& path) {
  jobs::Report report;
  for (const Curve& curve : curves) {
    if (!is_reported(curve)) continue;
    std::vector<jobs::ResultRow>& rows = report.runs.emplace_back(curve.results).rows;
    // A report knows a curve by its file, and so would not tell two versions apart.
    if (std::ranges::count(rows, rows[0].text, &jobs::ResultRow::text) < std::ssize(rows)) continue;
    for (jobs::ResultRow& row : rows) row.source = curve.name.toStdString() + ".tw";
  }
  const Result<void> saved = save_file(path.toStdString(), jobs::write_report(report));
  saved ? session.report("Saved the report as " + path + ".") : session.report(saved.error());
}

void ask_to_save_report(Session& session, const std::vector<Curve>& curves, QWidget* parent) {
  if (std::ranges::none_of(curves, is_reported))
    return session.report("A report needs measurements. Sweep a schedule, or select runs in the library.");
  const std::vector<Curve> as_asked(curves.begin(), curves.end());  // A sweep may go on behind the dialog.
  const QString path = ask_for_path(parent, "Save a report", "report", "Report (*.html)");
  if (!path.isEmpty()) save_report(session, as_asked, path);
}

}  // namespace tilewright::ui
