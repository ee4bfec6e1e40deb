#pragma once

#include <vector>

#include "ui/common/widgets.h"
#include "ui/measure/plot_data.h"

class QAction;
class QComboBox;
class QMenu;
class QStackedWidget;

namespace tilewright::ui {

class Runs;
class Session;

/// The curves against cuBLAS, as a plot or a table, under the controls of a sweep.
class SpeedPane : public LazyPane {
 public:
  SpeedPane(Session& session, Runs& runs);

  /// Writes the plot or its data, by the path's ending: .png, .svg, .pdf, .csv, or .json for a results file.
  bool save(const QString& path);

 protected:
  void refresh() override;

 private:
  [[nodiscard]] ChartData chart_data() const;
  void fill_table();
  void fill_menu(QMenu* menu);
  void open_point(int id);
  void ask_to_save();

  Session& session_;
  Runs& runs_;
  QComboBox* metric_;
  Chart* chart_;
  QTreeWidget* table_;
  QStackedWidget* pages_;
  Note* totals_;
  QAction* log_x_;
  QAction* log_y_;
  std::vector<PlottedRow> rows_;
  bool edited_ = false;
  bool metric_chosen_ = false;
};

}  // namespace tilewright::ui
