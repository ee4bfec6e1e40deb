#pragma once

#include <QToolButton>
#include <vector>

#include "runner/runner.h"

namespace tilewright::ui {

class Session;

/// Names the GPU and the architecture, and offers the others.
class MachineButton : public QToolButton {
 public:
  explicit MachineButton(Session& session);

  void edit_runners();

 private:
  void show_machine();
  void fill_menu();
  void add_partners(const std::vector<RunnerSpec>& runners);

  Session& session_;
};

}  // namespace tilewright::ui
