#include "ui/timeline/timeline_pane.h"

#include <QComboBox>
#include <QDir>
#include <QFileDialog>
#include <QToolButton>
#include <algorithm>
#include <set>

#include "support/file.h"
#include "trace/account.h"
#include "trace/chrome.h"
#include "ui/common/picture.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/model/runs.h"

namespace tilewright::ui {
namespace {

constexpr auto kNoRival = "alone";
constexpr auto kGestures =
    "The wheel zooms; over the names, or with Shift, it zooms the rows.\n"
    "A drag pans; on the ruler, or with Shift, it measures.\n"
    "A click on the card shows the nearest block that is marked ▸.\n"
    "A double click zooms to a span.";

QLabel* wrapping_label(const QString& name, Qt::TextFormat format) {
  auto* label = named(name, new QLabel);
  label->setTextFormat(format);
  label->setWordWrap(true);
  label->setContentsMargins(6, 1, 6, 2);
  return label;
}

}  // namespace

TimelinePane::TimelinePane(Session& session, Runs& runs)
    : session_(session),
      runs_(runs),
      levels_(named("Levels", new QComboBox)),
      pin_(named("Pin trace",
                 button("Pin", "Keep this version under the ones that follow", [this] { pin(); }))),
      rival_(named("Stacked trace", new QComboBox)),
      fit_(button("Fit", "Show all of it (F)", [this] { view_->fit(); })),
      save_(named("Save trace",
                  button("Save…", "Save for Perfetto, or to open here again", [this] { save(); }))),
      header_(new QWidget),
      badge_(named("Trace badge", new QLabel)),
      provenance_(new Note("Trace provenance")),
      account_(wrapping_label("Trace account", Qt::PlainText)),
      notes_(new Note("Trace notes")),
      view_(named("Timeline view", new TimelineView)),
      legend_(wrapping_label("Trace legend", Qt::RichText)) {
  named("Timeline", this);
  levels_->addItems({"Card and block", "Card", "Block"});
  offer_picture(view_);
  pin_->setCheckable(true);
  rival_->setToolTip("A pinned version, or the lesson before, traced on the same card");
  rival_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  rival_->setMinimumWidth(70);
  account_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  notes_->setContentsMargins(6, 0, 6, 2);
  legend_->setFont(view_->font());
  for (QWidget* helper : std::initializer_list<QWidget*>{levels_, legend_}) helper->setToolTip(kGestures);
  badge_->setFont(view_->font());
  notes_->setFont(view_->font());

  QVBoxLayout* heading = column(header_);
  QHBoxLayout* source = row({badge_, provenance_});
  source->setContentsMargins(6, 0, 6, 1);
  heading->addLayout(source);
  heading->addWidget(account_);
  heading->addWidget(notes_);
  QVBoxLayout* layout = column(this);
  layout->addLayout(row(
      {needing_gpu(button("Trace", "Run with time stamps in the kernel (F10)", [&runs] { runs.trace(); })),
       levels_, pin_, rival_, nullptr, fit_, save_}));
  layout->addWidget(header_);
  layout->addWidget(view_, 1);
  layout->addWidget(legend_);

  view_->on_pointed([this](const Level& level, const Track::Item* item) { point_at(level, item); });
  connect(levels_, &QComboBox::currentIndexChanged, this, [this] { invalidate(); });
  connect(rival_, &QComboBox::activated, this, [this] {
    wish_ = rival_->currentText();
    invalidate();
  });
  connect(&session, &Session::switched, this, [this] {
    wish_.reset();
    view_->fit();
  });
  connect(&session, &Session::built, this, [this] { invalidate(); });
  connect(&session, &Session::pointed, this, [this] { show_focus(); });
  connect(&session.machine(), &Machine::changed, this, [this] { invalidate(); });
  connect(&runs, &Runs::version_changed, this, [this] { invalidate(); });
}

void TimelinePane::refresh() {
  Document& document = session_.document();
  shown_ = latest_trace(document);
  const bool is_current =
      shown_ && document.latest() && document.latest()->program && shown_->is_of(*document.latest());
  linked_ = is_current ? document.latest() : nullptr;
  is_stale_ = shown_ && !shown_->has_statements_of(document.text().toStdString());

  std::vector<Traced> traces;
  if (shown_) traces.push_back(*shown_);
  if (const auto rival = choose_rival()) traces.push_back(*rival);
  view_->set_traces(std::move(traces), static_cast<TimelineView::Levels>(levels_->currentIndex()));
  const QString why = session_.machine().why_no_timing();
  view_->set_placeholder(why.isEmpty() ? "Trace shows what each SM does, and when."
                                       : "Nothing can be traced: " + why +
                                             "\nThe samples and lessons have recorded traces.");

  const Version* version = shown_ ? document.history().numbered(shown_->version) : nullptr;
  pin_->setEnabled(version != nullptr);
  pin_->setChecked(version != nullptr && version->pinned);
  for (QWidget* tool : std::initializer_list<QWidget*>{levels_, fit_, save_})
    tool->setEnabled(shown_.has_value());
  header_->setVisible(shown_.has_value());
  if (shown_) show_header();
  show_legend();
  show_focus();
}

std::optional<Traced> TimelinePane::choose_rival() {
  const std::vector<Traced> rivals = shown_ ? rivals_of(*shown_, session_) : std::vector<Traced>();
  rival_->clear();
  rival_->addItem(kNoRival);
  for (const Traced& rival : rivals) rival_->addItem("over " + rival.name);
  rival_->setEnabled(!rivals.empty());
  // Unasked, only a pinned version is stacked.
  const int unasked = !rivals.empty() && rivals.front().version > 0 ? 1 : 0;
  const int wished = wish_ ? rival_->findText(*wish_) : -1;
  rival_->setCurrentIndex(wished >= 0 ? wished : unasked);
  return rival_->currentIndex() > 0 ? std::optional(rivals[rival_->currentIndex() - 1]) : std::nullopt;
}

void TimelinePane::show_header() {
  const trace::Trace& trace = *shown_->trace;
  const Theme& colors = theme();
  const bool recorded = shown_->recorded();
  badge_->setText(recorded ? "RECORDED" : "LIVE");
  badge_->setStyleSheet(QString("border: 1px %1 %2; border-radius: 3px; padding: 0 2px; font-weight: bold; "
                                "color: %3; background: %4")
                            .arg(recorded ? "dashed" : "solid",
                                 (recorded ? colors.warning : colors.accent).name(),
                                 (recorded ? colors.warning : colors.base).name(),
                                 (recorded ? colors.tint(colors.warning, 0.16) : colors.accent).name()));
  QStringList facts{qt(trace.provenance.device) + ", " + qt(trace.provenance.date).left(10)};
  if (trace.provenance.untraced_us > 0) {
    facts << QString::asprintf("tracing cost %+.1f%%", 100 * trace.slowdown()) + " on " +
                 duration_text(trace.provenance.untraced_us);
  }
  provenance_->say(facts.join(" · "));
  account_->setText(qt(trace::summary(trace)));

  QStringList notes;
  if (is_stale_) {
    notes << "Stale: this trace is of another text of the schedule, so it lights no code";
  } else if (trace.provenance.arch != session_.machine().target().name) {
    notes << "This trace is of the kernel for " + qt(trace.provenance.arch) + ", so it lights no code";
  }
  const Note::Tone tone = notes.isEmpty() ? Note::Tone::Muted : Note::Tone::Error;
  for (const std::string& note : trace.notes) notes << qt(note);
  QString sentence = notes.join("; ") + ".";
  sentence.front() = sentence.front().toUpper();
  notes_->say(notes.isEmpty() ? "" : sentence, tone);
  notes_->setVisible(!notes.isEmpty());
}

void TimelinePane::show_legend() {
  std::set<trace::Activity> activities;
  for (const Band& band : view_->bands()) {
    for (const Track& track : band.level().tracks) {
      for (const Track::Item& item : track.items)
        activities.insert(band.level().traced.trace->labels[item.label].activity);
    }
  }
  if (activities.erase(trace::Activity::InFlight) > 0)
    activities.insert(trace::Activity::Copy);  // Of one colour.
  QStringList entries;
  for (const trace::Activity activity : activities) {
    entries << QString("<font color='%1'>■</font>&nbsp;%2")
                   .arg(color_of(activity).name(), caption_of(activity).replace(' ', "&nbsp;"));
  }
  legend_->setText(entries.join("&nbsp; "));
  legend_->setVisible(!entries.isEmpty());
}

void TimelinePane::show_focus() {
  if (!shown_) return;
  const Focus& focus = session_.focus();
  const std::vector<trace::Label>& labels = shown_->trace->labels;
  std::vector<bool> faded(labels.size(), is_stale_);
  if (linked_ && focus.pane != this) {
    for (std::size_t index = 0; index < labels.size(); ++index)
      faded[index] = !focus.covers(origin_in(*linked_, labels[index].origin));
    if (std::count(faded.begin(), faded.end(), false) == 0) faded.clear();
  }
  view_->set_faded(std::move(faded));
}

void TimelinePane::point_at(const Level& level, const Track::Item* item) {
  Focus focus;
  if (item != nullptr && linked_ && linked_ == session_.document().latest() && level.traced == *shown_) {
    const ir::Origin origin = origin_in(*linked_, level.traced.trace->labels[item->label].origin);
    focus = {.steps = origin.steps, .operation = origin.operation, .by_steps = origin.operation < 0};
    if (item->bar != nullptr && item->bar->tile) focus.tile = {item->bar->tile->m, item->bar->tile->n};
  }
  session_.point_at(std::move(focus), this);
}

void TimelinePane::pin() {
  if (Version* version = session_.document().history().numbered(shown_->version))
    version->pinned = !version->pinned;
  wish_.reset();
  emit runs_.version_changed();
}

void TimelinePane::save() {
  const auto trace = shown_->trace;
  const Document& document = session_.document();
  const QDir folder = document.path().isEmpty() ? QDir::current() : QFileInfo(document.path()).dir();
  QFileDialog dialog(this, "Save the trace",
                     folder.filePath(QFileInfo(document.name()).completeBaseName() + ".trace.json"),
                     "Traces (*.json)");
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  dialog.setDefaultSuffix("json");
  if (dialog.exec() != QDialog::Accepted) return;
  const auto saved = save_file(dialog.selectedFiles().front().toStdString(), trace::to_chrome_json(*trace));
  if (!saved) session_.report(saved.error());
}

}  // namespace tilewright::ui
