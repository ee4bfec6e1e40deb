#include "ui/window/status_bar.h"

#include <QProgressBar>
#include <QToolButton>

#include "analyze/analyze.h"
#include "jobs/model_report.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/model/estimates.h"
#include "ui/model/runs.h"

namespace tilewright::ui {
namespace {

Task& foremost(Runs& runs) { return runs.batch().busy() ? runs.batch() : runs.single(); }

QString describe(const CheckOutcome& check) {
  QStringList lines{QString("Relative error %1, bound %2, on %3")
                        .arg(QString::number(check.relative_error, 'g', 2),
                             QString::number(check.bound, 'g', 2), qt(check.device))};
  if (check.compared == 0)
    lines = {check.ok ? "C is empty, so there was nothing to compare" : qt(check.failure)};
  for (const std::string& note : check.notes) lines << qt(note);
  return lines.join('\n');
}

}  // namespace

StatusBar::StatusBar(Session& session, Runs& runs)
    : session_(session),
      runs_(runs),
      summary_(new Note("Summary")),
      activity_(new Note("Activity")),
      progress_(named("Progress", new QProgressBar)),
      cancel_(button("Cancel", "Stop this work; what has finished is kept", [this] {
        foremost(runs_).busy() ? foremost(runs_).cancel() : session_.cancel_compile();
      })) {
  setSizeGripEnabled(false);
  summary_->setContentsMargins(6, 0, 0, 0);
  activity_->setContentsMargins(0, 0, 6, 0);
  activity_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
  progress_->setFixedSize(130, fontMetrics().height() + 2);
  progress_->setFormat("%v of %m");
  setFixedHeight(cancel_->sizeHint().height() + 5);
  addWidget(summary_, 6);
  addPermanentWidget(activity_, 4);
  addPermanentWidget(progress_);
  addPermanentWidget(cancel_);

  const auto summarise = [this] { show_summary(); };
  connect(&session, &Session::built, this, summarise);
  connect(&session, &Session::compiled, this, summarise);
  connect(&session, &Session::analyzed, this, summarise);
  connect(&runs, &Runs::version_changed, this, summarise);
  connect(&session.machine(), &Machine::changed, this, [this] { show_activity(); });
  for (const auto signal : {&Session::built, &Session::compile_dragging, &Session::compiled})
    connect(&session, signal, this, [this] { show_activity(); });
  for (const Task* task : {&runs.single(), &runs.batch()})
    connect(task, &Task::changed, this, [this] { show_activity(); });
  show_activity();
}

void StatusBar::set_editing(bool editing) {
  if (std::exchange(editing_, editing) != editing) show_summary();
}

void StatusBar::show_summary() {
  const Document& document = session_.document();
  if (!document.latest() || !editing_) return summary_->say({});
  if (!document.latest()->program) {
    return summary_->say("Refused: " + qt(document.latest()->diagnostics.front().message), Note::Tone::Error);
  }
  const Version none;
  const Version& version = document.version() != nullptr ? *document.version() : none;
  const Measurement* measured = runs_.measurement();
  if (measured != nullptr && !measured->ok)
    return summary_->say("Failed: " + qt(measured->failure), Note::Tone::Error);
  if (version.check && !version.check->ok && !version.check->inconclusive)
    return summary_->say("Failed: " + qt(version.check->failure), Note::Tone::Error);

  QStringList parts;
  QString details;
  if (measured != nullptr) {
    parts << speed_text(*measured) << "checked";
    details = qt(measured->device) + ", " + describe(*measured, session_.machine().method());
    const gpu::Card* card = session_.machine().card();
    if (const QString handicap = card != nullptr ? qt(jobs::handicap_of(*card, *measured)) : "";
        !handicap.isEmpty())
      parts.front() += " (" + handicap + ")";
  } else {
    if (const Measurement* recording = runs_.recording()) {
      parts << "Recorded: " + speed_text(*recording);
      details =
          "Recorded on " + qt(recording->device) + ", " + describe(*recording, session_.machine().method());
    } else if (const analyze::Analysis* analysis = session_.analysis()) {
      parts << "Estimate: ≈ " + call_time_text(analysis->estimated_us);
      details = estimate_caveat();
    }
    if (version.check) {
      QString verdict = version.check->ran_on == "gpu" ? "checked" : "checked in the simulator";
      if (const CheckOutcome& check = *version.check; check.compared < check.elements)
        verdict += ", on a sample of " +
                   figure(100.0 * static_cast<double>(check.compared) / static_cast<double>(check.elements)) +
                   "% of C";
      parts << (version.check->inconclusive ? "NOT checked: " + qt(version.check->failure) : verdict);
      // Those with a line are the schedule's own, and stand in the editor already.
      for (const Diagnostic& warning : version.check->warnings) {
        if (warning.span.line == 0) parts << qt(warning.message);
      }
      details = describe(*version.check);
    }
  }
  if (const auto* compiled = session_.compilation(); compiled != nullptr && *compiled) {
    const KernelReport& kernel = (*compiled)->kernels[(*compiled)->main_kernel];
    parts << count_text(kernel.registers, "register");
    if (kernel.spill_bytes > 0) parts << bytes_text(kernel.spill_bytes) + " spilled";
  }
  const ir::Kernel& kernel = document.latest()->main_kernel();
  parts << bytes_text(kernel.shared_bytes) + " shared" << count_text(kernel.threads(), "thread");
  summary_->say((parts.join(" · ") + "\n" + details).trimmed(), Note::Tone::Plain);
}

void StatusBar::show_activity() {
  const Task& task = foremost(runs_);
  const bool busy = task.busy() || session_.compiling_slowly();
  progress_->setVisible(busy);
  cancel_->setVisible(busy);
  progress_->setRange(0, task.busy() ? task.steps() : static_cast<int>(!busy));
  progress_->setValue(task.done());
  const Machine& machine = session_.machine();
  if (task.busy()) {
    activity_->say(task.label(), Note::Tone::Plain);
  } else if (busy) {
    activity_->say("Compiling", Note::Tone::Plain);
  } else if (machine.searching()) {
    activity_->say("Looking for a GPU…");
  } else if (const gpu::Card* card = machine.card()) {
    activity_->say(qt(card->name) + " on " + qt(machine.inventory().host));
  } else {
    activity_->say("No timing: " + machine.why_no_timing(), Note::Tone::Warning);
  }
}

}  // namespace tilewright::ui
