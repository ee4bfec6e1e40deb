#pragma once

#include <vector>

#include "ui/common/widgets.h"

namespace tilewright::ui {

class Runs;
class Session;
struct Version;

/// Every version of the current schedule with its speed, to pin, restore or compare.
class HistoryPane : public LazyPane {
 public:
  HistoryPane(Session& session, Runs& runs);

 protected:
  void refresh() override;

 private:
  /// Oldest first.
  [[nodiscard]] std::vector<Version*> selected() const;
  void enable_buttons();
  void restore();
  void pin();
  void compare();

  Session& session_;
  Runs& runs_;
  QTreeWidget* table_;
  QToolButton* restore_;
  QToolButton* pin_;
  QToolButton* compare_;
};

}  // namespace tilewright::ui
