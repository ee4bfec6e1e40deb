#pragma once

#include <QScrollArea>
#include <map>
#include <vector>

#include "schedule/schedule.h"
#include "ui/common/job_thread.h"

class QSpinBox;

namespace tilewright::ui {

class Session;

/// A control for each `param`. Values that the compiler would refuse are struck out, with the reason.
class KnobsPane : public QScrollArea {
 public:
  explicit KnobsPane(Session& session);

  /// Whether it is still finding out which values are refused.
  [[nodiscard]] bool judging() const { return job_thread_.busy(); }

 protected:
  void resizeEvent(QResizeEvent* event) override;

 private:
  class Choice;

  void show_knobs();
  void lay_out();
  QWidget* control_for(const Knob& knob);
  void wrap_choices();
  void judge_choices();

  Session& session_;
  std::vector<Knob> knobs_;
  std::map<std::pair<std::string, std::string>, Choice*> choices_;  ///< By knob and value.
  std::map<std::string, QSpinBox*> numbers_;
  JobThread job_thread_;
};

}  // namespace tilewright::ui
