#pragma once

#include <QWidget>
#include <functional>

#include "support/diagnostic.h"

class QTreeWidget;

namespace tilewright::ui {

class Runs;
class Session;

/// Every error and warning about the current text: the compiler's, NVRTC's, and those of its runs.
Diagnostics problems_of(const Session& session);

class ProblemsPane : public QWidget {
 public:
  /// `go_to` shows a place in the text; `counted` is told how many problems there are.
  ProblemsPane(Session& session, Runs& runs, std::function<void(Span)> go_to,
               std::function<void(int)> counted);

 protected:
  void changeEvent(QEvent* event) override;

 private:
  void show_problems();

  Session& session_;
  QTreeWidget* table_;
  Diagnostics problems_;
  std::function<void(int)> counted_;
};

}  // namespace tilewright::ui
