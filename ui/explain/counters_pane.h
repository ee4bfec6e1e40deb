#pragma once

#include <string>

#include "ui/common/widgets.h"

class QComboBox;

namespace tilewright::gpu {
struct CallProfile;
}

namespace tilewright::ui {

class Chart;
class Runs;
class Session;

/// The hardware's counters and stall reasons, ours beside cuBLAS's or a pinned version's.
class CountersPane : public LazyPane {
 public:
  CountersPane(Session& session, Runs& runs);

 protected:
  void refresh() override;

 private:
  /// Offers cuBLAS and the pinned versions that were profiled on `device`. Returns the chosen one's, or null.
  const gpu::CallProfile* choose_rival(const gpu::CallProfile* cublas, const std::string& device);
  void fill_table(const gpu::CallProfile& ours, const gpu::CallProfile* rival);
  void plot_stalls(const gpu::CallProfile& ours, const gpu::CallProfile* rival);

  Session& session_;
  QComboBox* rival_;
  Note* note_;
  QTreeWidget* table_;
  Chart* stalls_;
  QStringList tips_;
};

}  // namespace tilewright::ui
