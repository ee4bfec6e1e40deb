#pragma once

#include <optional>

#include "ui/common/widgets.h"
#include "ui/model/traces.h"
#include "ui/timeline/timeline_view.h"

class QComboBox;

namespace tilewright::ui {

class Runs;
class Session;

/// Where the time goes inside a kernel: a trace, its account, and a pinned version's under it.
class TimelinePane : public LazyPane {
 public:
  TimelinePane(Session& session, Runs& runs);

 protected:
  void refresh() override;

 private:
  /// Offers the traces that may stand under the shown one. Returns the chosen one, if any.
  std::optional<Traced> choose_rival();
  void show_header();
  void show_legend();
  void show_focus();
  void point_at(const Level& level, const Track::Item* item);
  void pin();
  void save();

  Session& session_;
  Runs& runs_;
  std::optional<Traced> shown_;
  BuildPtr linked_;              ///< The build whose steps and lines the shown trace's origins name, or null.
  bool is_stale_ = false;        ///< The shown trace is of other statements than the text has.
  std::optional<QString> wish_;  ///< The rival that the user chose.
  QComboBox* levels_;
  QToolButton* pin_;
  QComboBox* rival_;
  QToolButton* fit_;
  QToolButton* save_;
  QWidget* header_;
  QLabel* badge_;
  Note* provenance_;
  QLabel* account_;
  Note* notes_;
  TimelineView* view_;
  QLabel* legend_;
};

}  // namespace tilewright::ui
