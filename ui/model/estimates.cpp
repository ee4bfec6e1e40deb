#include "ui/model/estimates.h"

#include "schedule/schedule.h"

namespace tilewright::ui {

QString estimate_error(const QString& card, const std::string& schedule) {
  const Draft draft = read_draft(schedule);
  const Workload& workload = draft.schedule.workload;
  const bool is_scored = card == "H100 SXM" && draft.declared && !draft.schedule.nest.caches.empty() &&
                         workload.is_plain_product() && bits_of(workload.input_type()) >= 16 &&
                         workload.input_type() != DataType::TF32X3;
  return is_scored ? QString("typically %1% off").arg(kMedianErrorPercent) : "of unknown error";
}

QString estimate_caveat() {
  return QString(
             "Nothing was measured. On an H100 SXM, with the built-in schedules and 16-bit or 32-bit types, "
             "the cost "
             "model is typically %1% off, and over %2% one time in ten. Elsewhere its error is unknown.")
      .arg(kMedianErrorPercent)
      .arg(kNinetiethErrorPercent);
}

}  // namespace tilewright::ui
