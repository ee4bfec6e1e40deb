#pragma once

#include "ui/common/widgets.h"

namespace tilewright::ui {

class Session;

/// What one block uses, each figure beside the architecture's limit.
class ResourcesPane : public LazyPane {
 public:
  explicit ResourcesPane(Session& session);

 protected:
  void refresh() override;

 private:
  Session& session_;
  QTreeWidget* table_;
};

}  // namespace tilewright::ui
