#include "ui/measure/compare_dialog.h"

#include <QTabWidget>
#include <QToolButton>

#include "ui/code/code_view.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/model/build.h"
#include "ui/model/curve.h"

namespace tilewright::ui {
namespace {

QString name_of(const Compared& side) {
  if (!side.name.isEmpty()) return side.name;
  return side.version.number > 0 ? QString("v%1").arg(side.version.number) : "the text";
}

bool timed(const Compared& side) { return side.version.measurement && side.version.measurement->ok; }

QString summary_of(const Compared& side) {
  return name_of(side) + ": " + (timed(side) ? speed_text(*side.version.measurement) : "not measured");
}

/// Which is faster. Overlapping bands, or medians within 1%, get no winner.
QString verdict(const Compared& before, const Compared& after) {
  if (!timed(before) || !timed(after)) return {};
  const Measurement& a = *before.version.measurement;
  const Measurement& b = *after.version.measurement;
  if (shape_text(a) != shape_text(b) || a.device != b.device)
    return "They ran different problems, or on different cards.";
  if (before.version.measured_by != after.version.measured_by) return "They were timed by different methods.";
  const double factor = std::max(a.us(), b.us()) / std::min(a.us(), b.us());
  if (is_tie(a, b)) return "A tie: the measurements cannot tell them apart.";
  return QString("%1 is %2 as fast.").arg(name_of(a.us() < b.us() ? before : after), ratio_text(factor));
}

}  // namespace

CompareDialog::CompareDialog(const Compared& before, const Compared& after, const CardSpec& card,
                             QWidget* parent)
    : QDialog(parent) {
  named("Comparison", this);
  setWindowTitle("From " + name_of(before) + " to " + name_of(after));
  resize(860, 580);
  auto* schedule = named("Schedule diff", new CodeView(Syntax::Schedule));
  auto* nest = named("Loop nest diff", new CodeView(Syntax::Nest));
  auto* cuda = named("CUDA diff", new CodeView(Syntax::Cuda));
  auto* tabs = new QTabWidget;
  tabs->setDocumentMode(true);
  for (CodeView* view : {schedule, nest, cuda}) tabs->addTab(view, view->objectName().remove(" diff"));
  auto* heading = new Note("Verdict");
  heading->say("− " + summary_of(before) + "      + " + summary_of(after) + "      " + verdict(before, after),
               Note::Tone::Plain);
  auto* layout = new QVBoxLayout(this);
  layout->addLayout(row({heading, button("Close", {}, [this] { close(); })}));
  layout->addWidget(tabs);

  schedule->show_diff(qt(before.version.text), qt(after.version.text));
  job_thread_.start([=, from = before.version.text, to = after.version.text](const JobThread::Job& job) {
    job.post([=, a = build(from, card), b = build(to, card)] {
      nest->show_diff(qt(a->nest.text), qt(b->nest.text));
      cuda->show_diff(qt(a->cuda.listing.text), qt(b->cuda.listing.text));
    });
  });
}

}  // namespace tilewright::ui
