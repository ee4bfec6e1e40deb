#include "ui/see/nest_pane.h"

#include <QSlider>
#include <QToolButton>

#include "ui/code/code_view.h"
#include "ui/common/diff.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/explain/badges.h"
#include "ui/model/session.h"

namespace tilewright::ui {

NestPane::NestPane(Session& session)
    : session_(session),
      view_(named("Loop nest", new CodeView(Syntax::Nest))),
      slider_(named("Step", new QSlider(Qt::Horizontal))),
      title_(new Note("Step title")),
      staleness_(new Note("Nest staleness")) {
  slider_->setTickPosition(QSlider::TicksBelow);
  slider_->setPageStep(1);
  slider_->setToolTip("Left: the schedule, step by step. Right: the compiler's passes.");
  auto* back = button("◀", "One step back", [this] { slider_->setValue(slider_->value() - 1); });
  auto* forward = button("▶", "One step on", [this] { slider_->setValue(slider_->value() + 1); });
  auto* home = button("Whole", "Back to the whole schedule", [this] {
    if (shown_) slider_->setValue(home_frame(*shown_));
  });
  for (QToolButton* each : {back, forward, home}) each->setAutoRaise(true);
  title_->setContentsMargins(8, 3, 6, 0);
  auto* layout = column(this);
  layout->addWidget(view_);
  layout->addWidget(title_);
  layout->addLayout(row({back, slider_, forward, home}));

  connect(slider_, &QSlider::valueChanged, this, [this] { show_frame(); });
  connect(&session, &Session::switched, this, [this] { shown_.reset(); });
  connect(&session, &Session::built, this, [this] { show_build(); });
  connect(&session, &Session::settled, this, [this] { load_frames(); });
  connect(&session, &Session::analyzed, this, [this] { show_badges(); });
  connect(&session, &Session::pointed, this, [this] { show_focus(); });
  view_->on_pointed([this](int line) {
    if (shown_) session_.point_at(focus_on_code(listing(), line), view_);
  });
}

bool NestPane::at_home() const {
  return shown_ && (frames_.empty() || slider_->value() == home_frame(*shown_));
}

const ir::Listing& NestPane::listing() const {
  return at_home() ? shown_->nest : frames_[slider_->value()].listing;
}

void NestPane::show_build() {
  const Document& document = session_.document();
  const bool stale = document.is_stale(document.readable());
  view_->set_stale(stale);
  staleness_->say(stale ? "stale: the last good nest" : "", Note::Tone::Error);
  if (document.readable() && document.readable() == shown_) return;

  const BuildPtr before = std::exchange(shown_, document.readable());
  job_thread_.cancel();
  frames_.clear();
  if (!shown_) {
    view_->show_message(document.latest() ? "The loop nest appears once the schedule can be read." : "");
    title_->say({});
    slider_->setMaximum(0);
    return;
  }
  // Until the frames are in, the passes are taken to be as many as before.
  const int passes = before ? slider_->maximum() - home_frame(*before) : 0;
  slider_->setMaximum(home_frame(*shown_) + passes);
  slider_->setValue(home_frame(*shown_));
  show_frame();
  if (before) view_->set_marks(CodeView::Mark::Changed, changed_lines(qt(before->nest.text), view_->text()));
}

void NestPane::load_frames() {
  if (!shown_ || !frames_.empty() || job_thread_.busy()) return;
  job_thread_.start([this, built = shown_](const JobThread::Job& job) {
    job.post([this, frames = replay(*built, job.stop())] {
      slider_->setMaximum(static_cast<int>(frames.size()) - 1);
      frames_ = frames;
      if (!at_home()) show_frame();
    });
  });
}

void NestPane::show_frame() {
  if (!shown_) return;
  const int index = slider_->value();
  const int home = home_frame(*shown_);
  view_->show_text(qt(listing().text));
  if (at_home()) {
    title_->say("The whole schedule: " + count_text(home - 1, "step"));
    view_->set_marks(CodeView::Mark::Added, {});
  } else {
    title_->say(frames_[index].title, Note::Tone::Plain);
    // The first pass starts from the nest as the last step left it.
    const int previous = index == home + 1 ? home - 1 : std::max(index - 1, 0);
    const auto changed = changed_lines(qt(frames_[previous].listing.text), view_->text());
    view_->set_marks(CodeView::Mark::Added, changed);
    view_->reveal(changed);
  }
  show_badges();
  if (frames_.empty()) return;
  const bool on_step = index > 0 && index < home;
  session_.point_at(on_step ? Focus{.steps = {index - 1}, .by_steps = true} : Focus{}, slider_);
}

void NestPane::show_badges() {
  if (at_home() && shown_ == session_.document().good() && session_.analysis() != nullptr) {
    view_->set_badges(badges_for(*session_.analysis(), shown_->nest));
  }
}

void NestPane::show_focus() {
  const Focus& focus = session_.focus();
  const auto lines = shown_ && focus.pane != slider_ ? focus.lines_in(listing()) : std::vector<int>();
  view_->set_marks(CodeView::Mark::Linked, lines);
  if (focus.pane != view_) view_->reveal(lines);
}

}  // namespace tilewright::ui
