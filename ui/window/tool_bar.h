#pragma once

#include <QToolBar>
#include <vector>

#include "ui/common/icons.h"

class QToolButton;

namespace tilewright::ui {

class MachineButton;
class Runs;
class Session;

/// The problem, the GPU, the headline beside the one command that is most likely wanted, and the other
/// commands.
class ToolBar : public QToolBar {
 public:
  /// The window's menus must be there: the buttons are their commands.
  ToolBar(Session& session, Runs& runs, QWidget* problem, QWidget* window);

  /// Hides all that concerns a schedule, while none is on show.
  void set_editing(bool editing);
  [[nodiscard]] MachineButton& machine() const { return *machine_; }

 private:
  struct Command {
    QAction* action;
    Glyph glyph;
    QAction* place;  ///< That of its button.
  };

  void show_commands();

  Session& session_;
  MachineButton* machine_;
  QToolButton* primary_;
  std::vector<Command> commands_;
  std::vector<QAction*> editing_parts_;
  const Command* foremost_ = nullptr;
  bool editing_ = true;
};

}  // namespace tilewright::ui
