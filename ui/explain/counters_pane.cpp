#include "ui/explain/counters_pane.h"

#include <QComboBox>
#include <QToolButton>
#include <QTreeWidget>
#include <algorithm>

#include "ui/common/text.h"
#include "ui/measure/chart.h"
#include "ui/model/runs.h"
#include "ui/model/samples.h"
#include "ui/model/traces.h"

namespace tilewright::ui {
namespace {

constexpr std::size_t kMostStalls = 5;

QString value_text(const gpu::Counter& counter, const gpu::CallProfile* profile) {
  const auto value = profile != nullptr ? profile->value_of(counter.key) : std::nullopt;
  if (!value) return "–";
  if (counter.unit == "B") return bytes_text(std::llround(*value));
  if (counter.unit.empty() && *value >= 1000) return qt(with_commas(std::llround(*value)));
  return figure(*value) + (counter.unit == "%" ? "%" : "");
}

/// That of a sample whose statements are as they were shipped.
std::optional<RecordedProfile> recorded_profile_of(const Document& document) {
  const Sample* sample = sample_in(document);
  if (sample == nullptr || !same_statements(sample->text.toStdString(), document.text().toStdString(), 0))
    return std::nullopt;
  return recorded_profile(sample->name);
}

}  // namespace

CountersPane::CountersPane(Session& session, Runs& runs)
    : session_(session),
      rival_(named("Rival", new QComboBox)),
      note_(new Note("Counters note")),
      table_(table("Counters", {"Counter", "Ours", "cuBLAS"})),
      stalls_(named("Stalls", new Chart)) {
  auto* layout = column(this);
  layout->addLayout(
      row({needing_gpu(button("Profile", "Read the hardware's counters (F9)", [&runs] { runs.profile(); })),
           new QLabel("against"), rival_, note_}));
  set_placeholder(table_, "This version has not been profiled.");
  auto* sides = new QHBoxLayout;
  sides->addWidget(table_, 3);
  sides->addWidget(stalls_, 2);
  layout->addLayout(sides);
  stalls_->on_described([this](int id) { return tips_.value(id); });
  connect(rival_, &QComboBox::activated, this, [this] { invalidate(); });
  connect(&session, &Session::built, this, [this] { invalidate(); });
  connect(&runs, &Runs::version_changed, this, [this] { invalidate(); });
}

void CountersPane::refresh() {
  const Version* version = session_.document().version();
  const ProfileReport* report = version != nullptr && version->profile ? &*version->profile : nullptr;
  const auto recorded = report == nullptr ? recorded_profile_of(session_.document()) : std::nullopt;
  if (recorded) report = &recorded->report;
  const gpu::Profile* profile = report != nullptr ? &report->profile : nullptr;
  const gpu::CallProfile* rival =
      choose_rival(profile != nullptr && profile->cublas ? &*profile->cublas : nullptr,
                   report != nullptr ? report->device : "");
  table_->clear();
  table_->headerItem()->setText(1, recorded ? "Recorded" : "Ours");
  table_->headerItem()->setText(2, rival_->currentText());
  if (profile == nullptr) {
    note_->say({});
    return stalls_->set_data({});
  }
  if (recorded) {
    note_->say(QString("Recorded on %1, %2\n%3")
                   .arg(qt(report->device), recorded->date, qt(profile->cublas_note))
                   .trimmed(),
               Note::Tone::Warning);
  } else if (profile->why_no_counters.empty()) {
    note_->say(qt(profile->cublas_note.empty() ? report->device : profile->cublas_note));
  } else {
    note_->say(qt(profile->why_no_counters), Note::Tone::Warning);
  }
  fill_table(profile->ours, rival);
  plot_stalls(profile->ours, rival);
}

const gpu::CallProfile* CountersPane::choose_rival(const gpu::CallProfile* cublas,
                                                   const std::string& device) {
  const QString chosen = rival_->currentText();
  rival_->clear();
  rival_->addItem("cuBLAS");
  const gpu::CallProfile* rival = cublas;
  for (const Version& version : session_.document().history().versions()) {
    if (!version.pinned || !version.profile || (!device.empty() && version.profile->device != device))
      continue;
    const QString name = QString("v%1").arg(version.number);
    rival_->addItem(name);
    if (name == chosen) rival = &version.profile->profile.ours;
  }
  rival_->setCurrentText(chosen);
  return rival;
}

void CountersPane::fill_table(const gpu::CallProfile& ours, const gpu::CallProfile* rival) {
  for (const gpu::Counter& counter : ours.counters) {
    auto* item = new QTreeWidgetItem(
        table_, {qt(counter.label), value_text(counter, &ours), value_text(counter, rival)});
    item->setToolTip(0, as_tip(qt(counter.group + ": " + counter.label)));
  }
  fit_columns(table_);
  table_->setColumnWidth(0, std::min(table_->columnWidth(0), std::max(120, (width() * 3 / 5) - 200)));
  for (const gpu::CallProfile* side : {&ours, rival}) {
    if (side == nullptr) continue;
    for (const gpu::TracedLaunch& launch : side->launches) {
      const QString name = (side == &ours ? "Ours" : rival_->currentText()) + ": " + qt(launch.name);
      auto* item = new QTreeWidgetItem(table_, {name});
      item->setFirstColumnSpanned(true);
      item->setToolTip(
          0, as_tip(name + "\n" + count_text(launch.blocks, "block") + " of " +
                    count_text(launch.threads, "thread") + ", " + count_text(launch.registers, "register") +
                    ", " + bytes_text(launch.shared_bytes) + " shared"));
    }
  }
}

void CountersPane::plot_stalls(const gpu::CallProfile& ours, const gpu::CallProfile* rival) {
  std::vector<gpu::Counter> reasons = ours.counters;
  std::erase_if(reasons, [](const gpu::Counter& counter) { return counter.group != "Stalls"; });
  const auto theirs = [&](const gpu::Counter& counter) {
    return rival != nullptr ? rival->value_of(counter.key).value_or(0) : 0;
  };
  std::ranges::sort(reasons, std::greater(),
                    [&](const gpu::Counter& c) { return std::max(c.value, theirs(c)); });
  reasons.resize(std::min(reasons.size(), kMostStalls));

  ChartData plot{.y_label = "stalled warps",
                 .series = {{"Ours", 0, Series::Shape::Bars},
                            {rival_->currentText(), Series::kBaseline, Series::Shape::Bars}}};
  tips_.clear();
  for (int index = 0; const gpu::Counter& reason : reasons) {
    plot.categories << qt(reason.key).remove("stall_").replace('_', ' ');
    tips_ << qt(reason.label) + ": " + value_text(reason, &ours) + " against " + value_text(reason, rival);
    plot.series[0].points.push_back({.x = static_cast<double>(index), .y = reason.value, .id = index});
    plot.series[1].points.push_back({.x = static_cast<double>(index), .y = theirs(reason), .id = index});
    ++index;
  }
  if (rival == nullptr) plot.series.pop_back();
  stalls_->set_data(std::move(plot));
}

}  // namespace tilewright::ui
