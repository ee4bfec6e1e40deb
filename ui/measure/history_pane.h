#pragma once

#include <vector>

#include "ui/common/widgets.h"

namespace tilewright::ui {

class Lab;
class Workbench;
struct Version;

/// Every version of the current schedule with its speed, to pin, restore or compare.
class HistoryPane : public LazyPane {
 public:
  HistoryPane(Workbench& bench, Lab& lab);

 protected:
  void refresh() override;

 private:
  /// Oldest first.
  [[nodiscard]] std::vector<Version*> selected() const;
  void enable_buttons();
  void restore();
  void pin();
  void compare();

  Workbench& bench_;
  Lab& lab_;
  QTreeWidget* table_;
  QToolButton* restore_;
  QToolButton* pin_;
  QToolButton* compare_;
};

}  // namespace tilewright::ui
