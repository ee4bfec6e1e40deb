#pragma once

#include <optional>

#include "trace/trace.h"
#include "ui/common/job_thread.h"
#include "ui/common/widgets.h"
#include "ui/model/build.h"

class QScrollArea;

namespace tilewright::analyze {
struct AdviceList;
struct Finding;
struct Remedy;
}  // namespace tilewright::analyze

namespace tilewright::ui {

class Runs;
class Session;

/// What slows the kernel, the weightiest first, each with the step to blame and an edit that one click
/// applies.
class AdvicePane : public LazyPane {
 public:
  AdvicePane(Session& session, Runs& runs);

  [[nodiscard]] bool thinking() const { return job_thread_.busy(); }

 protected:
  void refresh() override;

 private:
  void find_advice(double seconds);
  void show_advice(const analyze::AdviceList& list, double seconds);
  void offer_more(QVBoxLayout* sheet, const QString& why, double seconds);
  /// One that may replace the sheet on which it stands.
  QToolButton* queued_button(const QString& text, const QString& tip, const std::function<void()>& pressed);
  QVBoxLayout* new_sheet(const QString& heading);
  [[nodiscard]] QString describe(const analyze::Finding& finding) const;
  void add(QVBoxLayout* sheet, const QStringList& findings, const std::optional<analyze::Remedy>& remedy);

  Session& session_;
  QScrollArea* scroll_;
  BuildPtr advised_;
  std::shared_ptr<const trace::Trace> trace_;  ///< Of that kernel on its card, or null.
  QString trace_source_;
  JobThread job_thread_;
};

}  // namespace tilewright::ui
