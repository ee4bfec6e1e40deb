#pragma once

#include <QTimer>

#include "ui/common/widgets.h"
#include "ui/model/search.h"

class QComboBox;
class QSpinBox;

namespace tilewright::ui {

class HeatMap;

/// A search's candidates as they arrive, best first, beside a heat map over two knobs.
class SearchPane : public LazyPane {
 public:
  SearchPane(Session& session, Runs& runs);

  void start_search();

 protected:
  void refresh() override;

 private:
  void show_best();
  void offer_knobs();

  Session& session_;
  Runs& runs_;
  Search search_;
  QComboBox* scope_;
  QSpinBox* seconds_;
  Note* best_;
  QTreeWidget* table_;
  QComboBox* across_;
  QComboBox* down_;
  HeatMap* map_;
  QTimer pace_;
  std::vector<Trial> shown_;
  bool axes_chosen_ = false;
};

}  // namespace tilewright::ui
