#pragma once

#include <vector>

#include "analyze/analyze.h"
#include "ui/common/widgets.h"

class QComboBox;

namespace tilewright::ui {

class Session;

/// One warp's lanes over the banks or the sectors that an access of the kernel touches.
class MemoryPane : public LazyPane {
 public:
  explicit MemoryPane(Session& session);

 protected:
  void refresh() override;
  void paintEvent(QPaintEvent* event) override;

 private:
  void follow_focus();

  Session& session_;
  QComboBox* chooser_;
  std::vector<analyze::Access> accesses_;  ///< The most wasteful first.
};

}  // namespace tilewright::ui
