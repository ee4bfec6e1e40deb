#include "ui/measure/speed_pane.h"

#include <QComboBox>
#include <QFileInfo>
#include <QMenu>
#include <QStackedWidget>
#include <QToolButton>
#include <QTreeWidget>
#include <algorithm>

#include "explore/shapes.h"
#include "support/file.h"
#include "ui/common/picture.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/measure/sweep_controls.h"
#include "ui/model/runs.h"

namespace tilewright::ui {
namespace {

std::string csv_of(const std::vector<PlottedRow>& rows) {
  std::string csv = table_headers().join(',').toStdString() + "\n";
  for (const PlottedRow& plotted : rows) {
    QStringList cells = table_cells(plotted, true);
    for (int index = 0; index < cells.size(); ++index) {
      if (!is_numeric_column(index)) cells[index] = qt(explore::csv_text(cells[index].toStdString()));
    }
    csv += cells.join(',').toStdString() + "\n";
  }
  return csv;
}

/// A results file names one card and one date, so it cannot hold a mixture.
Result<std::string> results_of(const std::vector<PlottedRow>& rows) {
  jobs::Results results = rows.back().curve->results;
  results.rows.clear();
  for (const auto& [curve, row] : rows) {
    if (curve->estimated())
      return fail(FailureKind::Refused, "a results file holds no estimates: hide them, or save a CSV");
    if (curve->provenance() != rows.back().curve->provenance()) {
      return fail(FailureKind::Refused,
                  "these curves come from different cards or days: show those of one, or save a CSV");
    }
    results.rows.push_back(*row);
  }
  return jobs::write_results(results);
}

/// Whether a sample's recording is on show under a text that is no longer the sample's.
bool outdated(const Runs& runs, const Document& document) {
  const auto is_on_show = [](const Curve& curve) {
    return curve.shown && curve.source == Curve::Source::Sample;
  };
  return document.modified() && std::ranges::any_of(runs.curves(), is_on_show) &&
         runs.recording(/*however_made=*/true) == nullptr;
}

}  // namespace

SpeedPane::SpeedPane(Session& session, Runs& runs)
    : session_(session),
      runs_(runs),
      metric_(named("Metric", new QComboBox)),
      chart_(named("Speed chart", new Chart)),
      table_(table("Speed table", table_titles())),
      pages_(new QStackedWidget),
      totals_(new Note("Totals")),
      log_x_(named("Log x", new QAction("Logarithmic x", this))),
      log_y_(named("Log y", new QAction("Logarithmic y", this))) {
  named("Speed", this);
  metric_->addItems(metric_names());
  metric_->setToolTip("What the plot shows");
  for (QAction* option : {log_x_, log_y_}) {
    option->setCheckable(true);
    option->setChecked(option == log_x_);
    connect(option, &QAction::toggled, this, [this] { invalidate(); });
  }
  auto* as_table = button("Table", "Show the same data as a table", {});
  as_table->setCheckable(true);
  auto* more = button("⋯", "Curves, axes and saving", {});
  auto* menu = named("Plot menu", new QMenu(this));
  more->setMenu(menu);
  more->setPopupMode(QToolButton::InstantPopup);
  pages_->addWidget(chart_);
  pages_->addWidget(table_);
  totals_->setContentsMargins(8, 2, 4, 2);
  auto* layout = column(this);
  layout->addLayout(row({new SweepControls(session, runs), metric_, as_table, more}));
  layout->addWidget(pages_);
  layout->addWidget(totals_);

  chart_->on_described([this](int id) { return describe(rows_.at(id)); });
  chart_->on_clicked([this](int id) { open_point(id); });
  connect(table_, &QTreeWidget::itemDoubleClicked, this,
          [this](QTreeWidgetItem* item) { open_point(table_->indexOfTopLevelItem(item)); });
  connect(as_table, &QToolButton::toggled, this, [this](bool on) {
    pages_->setCurrentIndex(on ? 1 : 0);
    invalidate();
  });
  connect(menu, &QMenu::aboutToShow, this, [this, menu] { fill_menu(menu); });
  connect(metric_, &QComboBox::activated, this, [this] {
    metric_chosen_ = true;
    invalidate();
  });
  connect(&runs, &Runs::curves_changed, this, [this] { invalidate(); });
  connect(&runs.batch(), &Task::changed, this, [this] {
    if (rows_.empty()) invalidate();
  });
  connect(&session.machine(), &Machine::changed, this, [this] { invalidate(); });
  connect(&session, &Session::built, this, [this] {
    if (edited_ != outdated(runs_, session_.document())) invalidate();
  });
}

ChartData SpeedPane::chart_data() const {
  ChartData plotted = chart_of(rows_, static_cast<Metric>(metric_->currentIndex()));
  plotted.log_x = log_x_->isChecked() && has_positive_sizes(plotted, rows_);
  plotted.log_y = log_y_->isChecked();
  if (edited_) plotted.caption += ", before your edits";
  if (runs_.batch().busy()) {
    plotted.placeholder = runs_.batch().title() + "…";
  } else if (session_.machine().card() != nullptr) {
    plotted.placeholder = "Press Sweep to plot this schedule against cuBLAS.";
  } else {
    plotted.placeholder = "With no GPU, Sweep plots the cost model's estimates.";
  }
  return plotted;
}

void SpeedPane::refresh() {
  rows_ = plotted_rows(runs_.curves());
  edited_ = outdated(runs_, session_.document());
  if (!metric_chosen_) metric_->setCurrentIndex(static_cast<int>(usual_metric(rows_)));
  chart_->set_data(chart_data());
  if (pages_->currentWidget() == table_) fill_table();
  totals_->say(totals_of(rows_), Note::Tone::Plain);
  totals_->setVisible(!totals_->text().isEmpty());
}

void SpeedPane::fill_table() {
  table_->clear();
  // A column that says the same in every row is in the plot's labels already.
  std::vector<bool> telling(table_->columnCount());
  for (const PlottedRow& plotted : rows_) {
    auto* item = new QTreeWidgetItem(table_, table_cells(plotted, false));
    for (int cell = 0; cell < table_->columnCount(); ++cell) {
      telling[cell] = telling[cell] || item->text(cell) != table_->topLevelItem(0)->text(cell);
      if (is_numeric_column(cell)) item->setTextAlignment(cell, Qt::AlignRight | Qt::AlignVCenter);
      if (!plotted.curve->has_time(*plotted.row)) item->setForeground(cell, theme().error);
    }
  }
  const bool all_plain = std::ranges::all_of(rows_, [](const PlottedRow& plotted) {
    const std::optional<gpu::Baseline>& cublas = plotted.row->measurement.times.cublas;
    return !cublas || cublas->kind == gpu::kPlainBaseline;
  });
  const bool counted =
      std::ranges::any_of(rows_, [](const PlottedRow& plotted) { return plotted.row->count != 1; });
  for (int cell = 0; cell < table_->columnCount(); ++cell) {
    const bool idle_count = !counted && table_headers()[cell].startsWith("count");
    const bool is_of_baseline =
        table_headers()[cell] == "cublas_kind" || table_headers()[cell] == "cublas_plain_us";
    const bool is_repeated = cell > 0 && rows_.size() > 1 && !telling[cell];
    table_->setColumnHidden(cell, is_of_baseline ? all_plain : idle_count || is_repeated);
  }
  fit_columns(table_);
}

void SpeedPane::fill_menu(QMenu* menu) {
  menu->clear();
  for (std::size_t index = 0; index < runs_.curves().size(); ++index) {
    const Curve& curve = runs_.curves()[index];
    QAction* action = menu->addAction(curve.legend().replace("&", "&&") + " over " + qt(curve.x_axis.label()),
                                      this, [this, index](bool shown) { runs_.show_curve(index, shown); });
    action->setCheckable(true);
    action->setChecked(curve.shown);
  }
  menu->addAction("Clear the plot", this, [this] { runs_.clear_curves(); });
  menu->addSeparator();
  menu->addActions({log_x_, log_y_});
  menu->addAction("Fit to the data", this, [this] { chart_->fit(); });
  menu->addSeparator();
  menu->addAction("Save as…", this, [this] { ask_to_save(); })->setEnabled(!rows_.empty());
}

void SpeedPane::open_point(int id) {
  if (id >= std::ssize(rows_)) return;
  const jobs::ResultRow row = *rows_[id].row;
  const auto text = text_of(row);
  if (!text) return session_.report(text.error());
  const QString name = row.source.empty() ? "point.tw" : QFileInfo(qt(row.source)).fileName();
  // A point of an open schedule is an edit of its sizes and knobs, which Undo takes back.
  const auto same = std::ranges::find_if(session_.documents(), [&](const auto& open) {
    return open->name() == name && is_schedule_of(row, open->text().toStdString());
  });
  if (same == session_.documents().end()) {
    runs_.open_row(row, jobs::Results(rows_[id].curve->results));
    return;
  }
  session_.select(**same);
  session_.edit(text);
}

void SpeedPane::ask_to_save() {
  const QString path = ask_for_path(this, "Save the plot", "speed",
                                    QString(kPictureFilters) + ";;CSV table (*.csv);;Results file (*.json)");
  if (!path.isEmpty()) save(path);
}

bool SpeedPane::save(const QString& path) {
  refresh();
  const auto write = [&](const std::string& contents) { return save_file(path.toStdString(), contents); };
  Result<void> saved = fail(FailureKind::Refused, "there is nothing to save yet");
  if (!rows_.empty()) {
    const QString ending = QFileInfo(path).suffix().toLower();
    if (ending == "json") {
      saved = results_of(rows_).and_then(write);
    } else {
      saved = ending == "csv" ? write(csv_of(rows_)) : save_picture(chart_->picture(), path);
    }
  }
  if (!saved) session_.report(saved.error());
  return saved.has_value();
}

}  // namespace tilewright::ui
