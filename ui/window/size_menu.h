#pragma once

#include <QMenu>
#include <functional>
#include <string>

#include "ir/workload.h"
#include "support/result.h"

namespace tilewright::ui {

class Session;

/// Edits what a `size` statement says beyond its value: `dynamic`, `max` and `serves`.
class SizeMenu : public QMenu {
 public:
  SizeMenu(Session& session, Axis axis, QWidget* parent);

 private:
  /// The schedule's text, with a statement for this size.
  [[nodiscard]] std::string text() const;
  void ask(
      const QString& question, const QString& old,
      const std::function<Result<std::string>(const std::string& text, const std::string& answer)>& edit);
  void ask_for_max();
  void ask_for_ranges();

  Session& session_;
  Axis axis_;
};

}  // namespace tilewright::ui
