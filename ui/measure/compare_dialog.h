#pragma once

#include <QDialog>

#include "target/card.h"
#include "ui/common/job_thread.h"
#include "ui/model/history.h"

namespace tilewright::ui {

struct Compared {
  Version version;
  QString name;  ///< By default, its number.
};

/// Two versions as diffs of schedule, loop nest and CUDA.
class CompareDialog : public QDialog {
 public:
  CompareDialog(const Compared& before, const Compared& after, const CardSpec& card, QWidget* parent);

 private:
  JobThread job_thread_;
};

}  // namespace tilewright::ui
