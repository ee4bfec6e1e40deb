#pragma once

#include <QMenu>

#include "ir/routing.h"
#include "support/result.h"

namespace tilewright::ui {

class Session;

/// Chooses how a grouped problem's rows are dealt, by editing its `group` statement.
class RoutingMenu : public QMenu {
 public:
  RoutingMenu(Session& session, QWidget* parent);

  /// "random", "skew 1.2" or "counts"
  static QString title_of(const GroupRouting& routing);

 private:
  [[nodiscard]] GroupRouting current() const;
  void ask(const QString& question, const QString& prefix, const QString& old);
  void use(const Result<GroupRouting>& routing);

  Session& session_;
};

}  // namespace tilewright::ui
