#pragma once

#include <QDialog>

#include "target/card.h"
#include "ui/common/job_thread.h"
#include "ui/model/history.h"

namespace tilewright::ui {

/// Which of two versions is faster. Overlapping bands, or medians within 1%, get no winner.
QString verdict(const Version& before, const Version& after);

/// Two versions as diffs of schedule, loop nest and CUDA.
class CompareDialog : public QDialog {
 public:
  CompareDialog(const Version& before, const Version& after, const CardSpec& card, QWidget* parent);

 private:
  JobThread job_thread_;
};

}  // namespace tilewright::ui
