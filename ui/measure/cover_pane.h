#pragma once

#include <functional>

#include "ui/common/widgets.h"
#include "ui/measure/chart.h"
#include "ui/model/covering.h"

class QComboBox;
class QLineEdit;
class QSpinBox;

namespace tilewright::ui {

/// A cover's speed across its range, with a band for each range of each kernel, over the list of the kernels.
class CoverPane : public LazyPane {
 public:
  CoverPane(Session& session, Runs& runs);

  void start();
  [[nodiscard]] Covering& covering() { return covering_; }
  void on_export(std::function<void(const jobs::Cover&)> show_dialog) { export_ = std::move(show_dialog); }

 protected:
  void refresh() override;

 private:
  void choose_cover();
  void fill_table();
  void summarise();
  [[nodiscard]] QString describe_point(int id) const;

  Session& session_;
  Runs& runs_;
  Covering covering_;
  QLineEdit* range_;
  QComboBox* scope_;
  QSpinBox* seconds_;
  QToolButton* find_;
  QComboBox* problem_;
  QComboBox* metric_;
  QToolButton* save_;
  QToolButton* export_button_;
  Chart* chart_;
  QTreeWidget* table_;
  Note* summary_;
  jobs::Cover shown_;
  bool was_running_ = false;
  std::function<void(const jobs::Cover&)> export_;
};

}  // namespace tilewright::ui
