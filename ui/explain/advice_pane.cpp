#include "ui/explain/advice_pane.h"

#include <QPointer>
#include <QScrollArea>
#include <QToolButton>
#include <algorithm>

#include "analyze/advice.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/model/runs.h"
#include "ui/model/traces.h"

namespace tilewright::ui {
namespace {

constexpr double kFirstAdviceSeconds = 10;

QLabel* paragraph(const QString& html, QPalette::ColorRole role = QPalette::Text) {
  auto* label = new QLabel(html);
  label->setTextFormat(Qt::RichText);
  label->setWordWrap(true);
  label->setForegroundRole(role);
  return label;
}

}  // namespace

AdvicePane::AdvicePane(Session& session, Runs& runs) : session_(session), scroll_(new QScrollArea) {
  named("Advice", this);
  scroll_->setWidgetResizable(true);
  scroll_->setFrameShape(QFrame::NoFrame);
  scroll_->setBackgroundRole(QPalette::Base);
  column(this)->addWidget(scroll_);
  connect(&session, &Session::built, this, [this] {
    job_thread_.cancel();
    advised_.reset();
    scroll_->setEnabled(false);
  });
  connect(&session, &Session::settled, this, [this] { invalidate(); });
  connect(&runs, &Runs::version_changed, this, [this] { invalidate(); });
}

void AdvicePane::refresh() {
  Document& document = session_.document();
  if (!document.has_kernel()) {
    new_sheet("Advice needs a kernel.");
    return;
  }
  Traced traced = latest_trace(document).value_or(Traced());
  if (traced.trace && !traced.is_on_card_of(*document.good())) traced = {};
  if (advised_ == document.good() && trace_ == traced.trace) return;
  advised_ = document.good();
  trace_ = traced.trace;
  trace_source_ = trace_ ? traced.provenance() : QString();
  find_advice(kFirstAdviceSeconds);
}

void AdvicePane::find_advice(double seconds) {
  QVBoxLayout* sheet = new_sheet({});
  const QPointer progress = paragraph("Trying edits…", QPalette::PlaceholderText);
  const auto stop = [this, seconds] {
    job_thread_.cancel();
    offer_more(new_sheet({}), "Stopped.", seconds);
  };
  sheet->insertLayout(0, row({progress, nullptr, queued_button("Stop", "Stop trying edits", stop)}));
  job_thread_.start([this, progress, seconds, built = advised_, trace = trace_](const JobThread::Job& job) {
    const auto tell = [&](int tried, int proposed) {
      job.post([=] {
        if (progress) progress->setText(QString("Trying edits: %1 of %2").arg(tried).arg(proposed));
      });
    };
    const Overrides overrides{.sm_count = built->card.sm_count};
    const auto list =
        analyze::advise({built->text, overrides, *built->schedule, *built->program, trace.get()},
                        {built->card}, {seconds, job.stop(), tell});
    job.post([this, list, seconds] {
      if (!list) {
        new_sheet(qt(list.error().message()));
        return;
      }
      show_advice(*list, seconds);
    });
  });
}

void AdvicePane::show_advice(const analyze::AdviceList& list, double seconds) {
  QVBoxLayout* sheet = new_sheet(list.advice.empty() ? "The analysis finds nothing to mend." : "");
  QStringList findings;
  for (std::size_t index = 0; index < list.advice.size(); ++index) {
    findings << describe(list.advice[index].finding);
    if (!analyze::shares_remedy_with_next(list.advice, index))
      add(sheet, std::exchange(findings, {}), list.advice[index].remedy);
  }
  if (std::ranges::any_of(list.advice,
                          [](const analyze::Advice& advice) { return advice.finding.is_measured; }))
    sheet->insertWidget(sheet->count() - 1, paragraph("Measured shares: " + trace_source_.toHtmlEscaped(),
                                                      QPalette::PlaceholderText));
  if (!list.is_complete)
    offer_more(sheet, QString("Not every edit could be tried in %1 s.").arg(seconds), 10 * seconds);
}

void AdvicePane::offer_more(QVBoxLayout* sheet, const QString& why, double seconds) {
  QToolButton* more =
      queued_button(QString("Try for %1 s").arg(seconds), "Look for edits again", [this, seconds] {
        if (advised_) find_advice(seconds);
      });
  sheet->insertLayout(sheet->count() - 1, row({paragraph(why, QPalette::PlaceholderText), nullptr, more}));
}

QToolButton* AdvicePane::queued_button(const QString& text, const QString& tip,
                                       const std::function<void()>& pressed) {
  return button(text, tip,
                [this, pressed] { QMetaObject::invokeMethod(this, pressed, Qt::QueuedConnection); });
}

QVBoxLayout* AdvicePane::new_sheet(const QString& heading) {
  auto* sheet = new QWidget;
  sheet->setBackgroundRole(QPalette::Base);
  auto* layout = new QVBoxLayout(sheet);
  layout->setSpacing(9);
  if (!heading.isEmpty()) layout->addWidget(placeholder(heading), 1);
  layout->addStretch();
  scroll_->setWidget(sheet);
  scroll_->setEnabled(true);
  return layout;
}

QString AdvicePane::describe(const analyze::Finding& finding) const {
  QString html = rich_text(finding.text);
  if (finding.step < 0 || finding.step >= std::ssize(advised_->schedule->steps)) return html;
  return html + QString(" (<a href='%1'>line&nbsp;%2</a>)")
                    .arg(finding.step)
                    .arg(advised_->schedule->steps[finding.step].span.line);
}

void AdvicePane::add(QVBoxLayout* sheet, const QStringList& findings,
                     const std::optional<analyze::Remedy>& remedy) {
  QString html = "<b>" + findings.front() + "</b>";
  if (remedy)
    html += "<br>" + rich_text(remedy->title) + "; estimated " + ratio_text(remedy->estimated_speedup);
  if (findings.size() > 1) {
    html += QString("<br><font color='%1'>It also mends: %2</font>")
                .arg(theme().muted.name(), findings.mid(1).join("; "));
  }
  QLabel* words = paragraph(html);
  connect(words, &QLabel::linkActivated, this, [this](const QString& step) {
    session_.point_at({.steps = {step.toInt()}, .by_steps = true}, this);
  });
  auto* line = new QHBoxLayout;
  line->addWidget(words, 1);
  if (remedy) {
    line->addWidget(button("Apply", "Make this edit; Undo takes it back",
                           [this, text = remedy->text] {
                             if (session_.document().has_kernel()) session_.edit(text);
                           }),
                    0, Qt::AlignTop);
  }
  sheet->insertLayout(sheet->count() - 1, line);
}

}  // namespace tilewright::ui
