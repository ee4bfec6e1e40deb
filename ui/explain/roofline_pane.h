#pragma once

#include "ui/common/widgets.h"

namespace tilewright::ui {

class Chart;
class Runs;
class Session;

/// The kernel, cuBLAS and the earlier versions under the roofs that DRAM, L2 and arithmetic set.
class RooflinePane : public LazyPane {
 public:
  RooflinePane(Session& session, Runs& runs);

 protected:
  void refresh() override;

 private:
  Session& session_;
  Runs& runs_;
  Chart* chart_;
  QStringList tips_;
};

}  // namespace tilewright::ui
