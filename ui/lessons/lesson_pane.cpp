#include "ui/lessons/lesson_pane.h"

#include <QAction>
#include <QEvent>
#include <QScrollArea>
#include <QScrollBar>
#include <QSplitter>
#include <QToolButton>
#include <utility>

#include "ui/common/diff.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/lessons/course.h"
#include "ui/lessons/ladder.h"
#include "ui/model/runs.h"
#include "ui/model/samples.h"

namespace tilewright::ui {
namespace {

constexpr int kLessonColumns = 52;  ///< The pane's least width, in characters.

QLabel* lesson_text(const QString& name) {
  auto* label = named(name, new QLabel);
  label->setTextFormat(Qt::RichText);
  label->setWordWrap(true);
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
  return label;
}

QString in_color(const QColor& color, const QString& markup) {
  return QString("<span style='color:%1'>%2</span>").arg(color.name(), markup);
}

QString prose(const char* text) {
  return rich_text(text).replace("<code>", QString("<code style='color:%1'>").arg(theme().call.name()));
}

QString gain_markup(const Gain& gain, const QString& rival) {
  QString headline = "<b>" + speed_text(gain.after) + "</b>";
  QString times = figure(gain.after.us()) + " µs";
  if (gain.before) {
    const QColor color = gain.after.us() < gain.before->us() ? theme().good : theme().error;
    headline = is_tie(*gain.before, gain.after)
                   ? "<big><b>A tie</b></big> with " + rival
                   : in_color(color, "<big><b>" + gain.factor() + "</b></big>") + " as fast as " + rival;
    times.prepend(figure(gain.before->us()) + " → ");
  }
  return QString(
             "<table width='100%' cellpadding='6' bgcolor='%1'><tr><td>%2<br>%3, %4<br>%5</td></tr></table>")
      .arg(theme().tint(theme().accent, 0.1).name(), headline, times, shape_text(gain.after).toHtmlEscaped(),
           in_color(theme().muted, "<small>" + gain.provenance.toHtmlEscaped() + "</small>"));
}

/// The lines that differ, but for the opening comments.
QString changes_markup(const Sample& before, const Sample& after, const QString& rival) {
  QString rows;
  for (const DiffLine& line : diff_lines(before.text, after.text)) {
    if (line.kind == DiffLine::Kind::Same || line.text.isEmpty() || line.text.startsWith('#')) continue;
    const bool added = line.kind == DiffLine::Kind::Added;
    rows += QString("<tr bgcolor='%1'><td>%2</td><td width='100%'><code>%3</code></td></tr>")
                .arg(theme().tint(added ? theme().good : theme().error, 0.16).name(), added ? "+" : "−",
                     line.text.toHtmlEscaped());
  }
  return "<b>Changes from " + rival +
         "</b><table width='100%' cellspacing='0' cellpadding='1' style='margin-top:4px'>" + rows +
         "</table>";
}

}  // namespace

LessonPane::LessonPane(Session& session, Runs& runs, std::function<void(const QString& title)> raise)
    : session_(session),
      live_(session, runs),
      scroller_(new QScrollArea),
      ladder_(new_ladder([this](const Lesson& lesson) { open(lesson, lesson.file); })) {
  named("Lesson", this);
  setFeatures(NoDockWidgetFeatures);
  toggleViewAction()->setVisible(false);
  setTitleBarWidget(new_heading());
  setMinimumWidth(kLessonColumns * fontMetrics().averageCharWidth());
  scroller_->setWidget(new_page(std::move(raise)));
  scroller_->setWidgetResizable(true);
  scroller_->setFrameShape(QFrame::NoFrame);
  scroller_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  auto* parts = new QSplitter(Qt::Vertical);
  parts->addWidget(scroller_);
  parts->addWidget(ladder_);
  parts->setHandleWidth(4);
  parts->setSizes({6500, 3500});
  setWidget(parts);
  hide();
  connect(&session, &Session::switched, this, [this] { follow_document(); });
  connect(&live_, &LiveGains::changed, this, [this] { refresh(); });
}

QWidget* LessonPane::new_heading() {
  const auto turn = [this](int offset) {
    const Lesson& lesson = course()[lesson_->place() + offset];
    open(lesson, lesson.file);
  };
  previous_ = named("Previous lesson", button("◀ Previous", {}, [turn] { turn(-1); }));
  next_ = named("Next lesson", button("Next ▶", {}, [turn] { turn(1); }));
  place_ = named("Lesson number", new QLabel);
  auto* heading = new QWidget;
  heading->setLayout(row({previous_, nullptr, place_, nullptr, next_}));
  return heading;
}

QWidget* LessonPane::new_page(std::function<void(const QString& title)> raise) {
  idea_ = lesson_text("Idea");
  recorded_gain_ = lesson_text("Recorded gain");
  live_gain_ = lesson_text("Live gain");
  why_ = lesson_text("Why");
  changes_ = lesson_text("Changes");
  view_ = button("Show why", "Bring that pane to the front",
                 [this, show = std::move(raise)] { show(lesson_->view); });
  before_ = button("Before", {}, [this] {
    open(*lesson_, before_->isChecked() ? baseline_of(lesson_->file)->name : lesson_->file);
  });
  before_->setCheckable(true);
  measure_ = button("Measure both", "Time the schedules, as written, on your GPU",
                    [this] { live_.measure(*lesson_); });
  needing_gpu(measure_);
  QHBoxLayout* buttons = row({view_, before_, measure_, nullptr});
  buttons->setContentsMargins({});

  auto* page = new QWidget;
  page->setBackgroundRole(QPalette::Base);
  auto* layout = new QVBoxLayout(page);
  layout->setSpacing(8);
  for (QLabel* part : {idea_, recorded_gain_, live_gain_, why_}) layout->addWidget(part);
  layout->addLayout(buttons);
  layout->addWidget(changes_);
  layout->addStretch(1);
  return page;
}

void LessonPane::start() { open(course().front(), course().front().file); }

void LessonPane::open(const Lesson& lesson, const QString& file) {
  if (lesson_ != &lesson) scroller_->verticalScrollBar()->setValue(0);
  lesson_ = &lesson;
  opened_ = file;
  session_.open_sample(file);
  refresh();
}

void LessonPane::follow_document() {
  const QString& name = session_.document().name();
  if (name == opened_) return;
  opened_.clear();
  lesson_ = sample_in(session_.document()) != nullptr ? lesson_for(name) : nullptr;
  refresh();
}

void LessonPane::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange && lesson_ != nullptr) refresh();
  QDockWidget::changeEvent(event);
}

void LessonPane::refresh() {
  setVisible(lesson_ != nullptr);
  if (lesson_ == nullptr) return;
  const Lesson& lesson = *lesson_;
  const Sample* baseline = baseline_of(lesson.file);
  const QString rival = lesson.rival();
  place_->setText(QString("Lesson %1 of %2").arg(lesson.number()).arg(course().back().number()));
  previous_->setEnabled(&lesson != &course().front());
  next_->setEnabled(&lesson != &course().back());
  idea_->setText(
      QString("<big><b>%1</b></big><p style='margin-top:4px'>%2</p>").arg(lesson.title, prose(lesson.idea)));
  for (const auto& [label, gain] :
       {std::pair(recorded_gain_, recorded_gain(lesson)), {live_gain_, live_.of(lesson)}}) {
    label->setText(gain ? gain_markup(*gain, rival) : "");
    label->setVisible(gain.has_value());
  }
  why_->setText("<b>Why.</b> " + prose(lesson.why));
  view_->setText(QString("Show %1").arg(lesson.view));
  before_->setVisible(baseline != nullptr);
  before_->setChecked(session_.document().name() != lesson.file);
  before_->setToolTip("Show " + rival + " in the other panes");
  measure_->setText(baseline != nullptr ? "Measure both" : "Measure");
  changes_->setText(baseline != nullptr ? changes_markup(*baseline, *find_sample(lesson.file), rival) : "");
  show_on_ladder(*ladder_, lesson);
}

}  // namespace tilewright::ui
