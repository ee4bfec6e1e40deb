#include "ui/measure/cover_pane.h"

#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QSpinBox>
#include <QSplitter>
#include <QToolButton>
#include <QTreeWidget>
#include <algorithm>

#include "support/file.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/model/runs.h"

namespace tilewright::ui {
namespace {

double time_of(const jobs::CoverPoint& point) {
  return std::max(point.row.measurement.us(), point.estimated_us);
}

std::int64_t place_of(const jobs::Cover& cover, const jobs::CoverPoint& point) {
  return point.row.measurement.sizes[cover.wanted.axis];
}

/// "n = 6144, k = 4096, bf16 nt"
QString other_sizes(const jobs::Cover& cover) {
  const Measurement& problem = cover.problem.measurement;
  QStringList parts;
  for (const Axis axis : kAxes) {
    if (axis != cover.wanted.axis && (axis != Axis::B || problem.sizes[axis] != 1))
      parts << qt(name_of(axis)) + " = " + QString::number(problem.sizes[axis]);
  }
  return (parts << qt(problem.dtype + " " + problem.layout)).join(", ");
}

/// Its points against cuBLAS, from the worst; of one kernel, or of all.
std::vector<const jobs::CoverPoint*> by_speedup(const jobs::Cover& cover,
                                                std::optional<std::size_t> kernel = {}) {
  std::vector<const jobs::CoverPoint*> points;
  for (const jobs::CoverPoint& point : cover.points) {
    if (point.row.measurement.speedup() > 0 && kernel.value_or(point.kernel) == point.kernel)
      points.push_back(&point);
  }
  std::ranges::sort(points, {},
                    [](const jobs::CoverPoint* point) { return point->row.measurement.speedup(); });
  return points;
}

QString span_of_speedups(const std::vector<const jobs::CoverPoint*>& points) {
  if (points.empty()) return {};
  const QString worst = ratio_text(points.front()->row.measurement.speedup());
  const QString best = ratio_text(points.back()->row.measurement.speedup());
  return worst == best ? best : worst + " to " + best;
}

ChartData cover_chart(const jobs::Cover& cover, bool as_ratio) {
  ChartData data{.x_label = qt(name_of(cover.wanted.axis)),
                 .y_label = as_ratio ? "× cuBLAS" : "µs",
                 .log_x = true,
                 .log_y = !as_ratio,
                 .y_from_zero = false};
  if (cover.evidence == jobs::Evidence::Estimate) data.y_label = "Estimated µs";
  Series baseline{as_ratio ? "" : "cuBLAS", Series::kBaseline, Series::Shape::Guide};
  for (std::size_t kernel = 0; kernel < cover.kernels.size(); ++kernel) {
    const auto color = static_cast<int>(kernel);
    for (const auto& [first, last] : cover.kernels[kernel].ranges) {
      data.bands.push_back({std::max(static_cast<double>(first) - 0.5, 0.85), static_cast<double>(last) + 0.5,
                            color, QString::number(kernel + 1)});
      data.series.push_back({.color = color, .estimated = cover.evidence == jobs::Evidence::Estimate});
    }
  }
  data.series.push_back({"", 0, Series::Shape::Dots});
  for (int id = 0; id < std::ssize(cover.points); ++id) {
    const jobs::CoverPoint& point = cover.points[id];
    const Measurement& measured = point.row.measurement;
    const auto x = static_cast<double>(place_of(cover, point));
    const double y = as_ratio ? measured.speedup() : time_of(point);
    if (y <= 0 && measured.ok) continue;
    // A file may have sizes outside every range.
    const auto band = std::ranges::find_if(data.bands, [&](const ChartBand& each) {
      return each.from < x && x < each.to && each.color == static_cast<int>(point.kernel);
    });
    data.series[band - data.bands.begin()].points.push_back({.x = x, .y = y, .failed = y <= 0, .id = id});
    if (measured.cublas_us() > 0) baseline.points.push_back({x, as_ratio ? 1 : measured.cublas_us()});
  }
  if (!baseline.points.empty()) data.series.insert(data.series.begin(), std::move(baseline));
  return data;
}

}  // namespace

CoverPane::CoverPane(Session& session, Runs& runs)
    : session_(session),
      runs_(runs),
      covering_(session, runs),
      range_(named("Cover range", new QLineEdit("m=1..4096"))),
      scope_(named("Cover scope", new QComboBox)),
      seconds_(named("Cover seconds", new QSpinBox)),
      find_(button("Find", "Find up to eight kernels that together serve this range (Shift+F8)",
                   [this] { covering_.running() ? runs_.batch().cancel() : start(); })),
      problem_(named("Covered problem", new QComboBox)),
      metric_(named("Cover metric", new QComboBox)),
      save_(named("Save cover", button("Save…", "Write each kernel's schedule into a folder",
                                       [this] {
                                         const jobs::Cover cover = shown_;
                                         const QString folder = QFileDialog::getExistingDirectory(
                                             window(), "Save the kernels in");
                                         if (!folder.isEmpty()) covering_.save(cover, folder);
                                       }))),
      export_button_(named("Export cover", button("Export…", "Write one launcher for all these kernels",
                                                  [this] { export_(shown_); }))),
      chart_(named("Cover chart", new Chart)),
      table_(table("Cover kernels", {"Kernel", "cuBLAS", "Schedule", "Serves"})),
      summary_(new Note("Cover summary")) {
  named("Cover", this);
  range_->setToolTip("A size and its range");
  range_->setMaximumWidth(fontMetrics().horizontalAdvance("m=1..1000000") + 12);
  scope_->addItems({"the built-ins", "these knobs"});
  scope_->setToolTip("The built-in schedules for this tab's problem, or the knobs of this tab's schedule");
  seconds_->setRange(1, 36000);
  seconds_->setValue(static_cast<int>(jobs::kUsualCoverSeconds));
  seconds_->setSuffix(" s");
  metric_->addItems({"× cuBLAS", "µs"});
  problem_->hide();
  summary_->setContentsMargins(8, 2, 4, 2);
  auto* halves = new QSplitter(Qt::Vertical);
  halves->addWidget(chart_);
  halves->addWidget(table_);
  halves->setSizes({6500, 3500});
  // Its row of controls must not widen the panes that share its place.
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  QVBoxLayout* layout = column(this);
  layout->addLayout(row({range_, new QLabel("with"), scope_, seconds_, find_, nullptr, problem_, metric_,
                         save_, export_button_}));
  layout->addWidget(halves, 1);
  layout->addWidget(summary_);

  chart_->on_described([this](int id) { return describe_point(id); });
  chart_->on_clicked([this](int id) {
    if (id < std::ssize(shown_.points))
      covering_.open_kernel(shown_, shown_.points[id].kernel, place_of(shown_, shown_.points[id]));
  });
  connect(table_, &QTreeWidget::itemDoubleClicked, this, [this](QTreeWidgetItem* item) {
    const auto kernel = static_cast<std::size_t>(table_->indexOfTopLevelItem(item));
    covering_.open_kernel(shown_, kernel, shown_.kernels[kernel].ranges.front().last);
  });
  connect(range_, &QLineEdit::returnPressed, this, [this] { start(); });
  for (const QComboBox* box : {problem_, metric_})
    connect(box, &QComboBox::activated, this, [this] { invalidate(); });
  connect(&covering_, &Covering::changed, this, [this] { invalidate(); });
  connect(&runs.batch(), &Task::changed, this, [this] {
    if (was_running_ != covering_.running()) invalidate();
  });
}

void CoverPane::start() {
  const Result<jobs::CoverRange> wanted = jobs::parse_cover_range(range_->text().toStdString());
  if (!wanted) return session_.report(wanted.error());
  covering_.start({*wanted, scope_->currentIndex() == 0, seconds_->value()});
}

void CoverPane::choose_cover() {
  const std::vector<jobs::Cover>& covers = covering_.covers();
  const int chosen =
      std::clamp(problem_->currentIndex(), 0, std::max(static_cast<int>(covers.size()) - 1, 0));
  problem_->clear();
  for (const jobs::Cover& cover : covers)
    problem_->addItem(cover.problem.name.empty() ? other_sizes(cover) : qt(cover.problem.name));
  problem_->setCurrentIndex(chosen);
  problem_->setVisible(covers.size() > 1);
  shown_ = covers.empty() ? jobs::Cover{} : covers[chosen];
}

void CoverPane::refresh() {
  was_running_ = covering_.running();
  choose_cover();
  const bool has_baseline = !by_speedup(shown_).empty();
  find_->setText(was_running_ ? "Stop" : "Find");
  metric_->setEnabled(has_baseline);
  for (QToolButton* each : {save_, export_button_})
    each->setEnabled(!shown_.kernels.empty() && !was_running_);
  ChartData plotted = cover_chart(shown_, has_baseline && metric_->currentIndex() == 0);
  if (!shown_.kernels.empty())
    plotted.caption =
        other_sizes(shown_) + ". " + covering_.provenance() + " · " + method_text(covering_.method());
  plotted.placeholder =
      was_running_
          ? "Searching…"
          : "Press Find for a few kernels that together\nserve this problem at every size of the range.";
  chart_->set_data(std::move(plotted));
  fill_table();
  summarise();
}

void CoverPane::fill_table() {
  table_->clear();
  table_->setVisible(!shown_.kernels.empty());
  table_->setColumnHidden(1, !metric_->isEnabled());
  for (std::size_t i = 0; i < shown_.kernels.size(); ++i) {
    const jobs::CoverKernel& kernel = shown_.kernels[i];
    const QString ranges = qt(language::ranges_text(kernel.ranges));
    auto* item = new QTreeWidgetItem(table_, {QString::number(i + 1), span_of_speedups(by_speedup(shown_, i)),
                                              qt(stem_of(kernel.source)), ranges});
    item->setData(0, Qt::DecorationRole, theme().series_color(static_cast<int>(i)));
    const QString tip = ranges + "\n" + qt(explore::knobs_text(kernel.knobs)).replace(',', ' ') +
                        "\nDouble-click to open it.";
    for (int cell = 0; cell < item->columnCount(); ++cell) item->setToolTip(cell, as_tip(tip));
  }
  fit_columns(table_);
}

void CoverPane::summarise() {
  if (shown_.kernels.empty()) return summary_->say({});
  const QString axis = qt(name_of(shown_.wanted.axis));
  QString text = count_text(std::ssize(shown_.kernels), "kernel") + " for " + axis + " = " +
                 qt(language::ranges_text({shown_.wanted.range}));
  if (const auto points = by_speedup(shown_); !points.empty()) {
    text += QString(": %1 cuBLAS, the least at %2 = %3")
                .arg(span_of_speedups(points), axis)
                .arg(place_of(shown_, *points.front()));
  }
  if (!shown_.gaps.empty()) text += ". None serves " + qt(language::ranges_text(shown_.gaps));
  if (shown_.evidence == jobs::Evidence::Estimate) text += ". No GPU: nothing was measured";
  if (shown_.evidence == jobs::Evidence::Quick)
    text += was_running_ ? ". The best so far, by quick times"
                         : ". Stopped: these quick times were not confirmed";
  const bool is_sound = shown_.evidence == jobs::Evidence::Confirmed && shown_.gaps.empty();
  summary_->say(text + ".", is_sound || was_running_ ? Note::Tone::Plain : Note::Tone::Warning);
}

QString CoverPane::describe_point(int id) const {
  const jobs::CoverPoint& point = shown_.points.at(id);
  return QString("Kernel %1 at %2 = %3\n%4\nClick to open it.")
      .arg(point.kernel + 1)
      .arg(qt(name_of(shown_.wanted.axis)))
      .arg(place_of(shown_, point))
      .arg(point.estimated_us > 0 ? "About " + figure(point.estimated_us) + " µs, by the cost model"
                                  : describe(point.row.measurement, covering_.method()));
}

}  // namespace tilewright::ui
