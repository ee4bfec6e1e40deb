#include "ui/model/estimates.h"

#include "schedule/schedule.h"

namespace tilewright::ui {

QString estimate_error(const QString& card, const std::string& schedule) {
  const Draft draft = read_draft(schedule);
  const bool is_scored = card == "H100 SXM" && draft.declared && !draft.schedule.nest.caches.empty();
  return is_scored ? QString("typically %1% off").arg(kMedianErrorPercent) : "of unknown error";
}

QString estimate_caveat() {
  return QString(
             "Nothing was measured. On an H100 SXM, the cost model is typically %1% off, and over %2% one "
             "time in ten, for the kernels that a search tries; expect more for others. Its error is unknown "
             "for other cards.")
      .arg(kMedianErrorPercent)
      .arg(kNinetiethErrorPercent);
}

}  // namespace tilewright::ui
