#pragma once

#include <QWidget>
#include <vector>

#include "ui/common/job_thread.h"
#include "ui/model/build.h"

class QSlider;

namespace tilewright::ui {

class CodeView;
class Note;
class Session;

/// The loop nest, over a slider that replays the steps and then the lowering passes.
class NestPane : public QWidget {
 public:
  explicit NestPane(Session& session);

  /// Says that the nest is not that of the text; it belongs in the pane's heading.
  [[nodiscard]] Note* staleness() const { return staleness_; }

 private:
  void show_build();
  void load_frames();
  void show_frame();
  void show_badges();
  void show_focus();
  /// Whether it shows the finished nest, as opposed to a stage on the way.
  [[nodiscard]] bool at_home() const;
  [[nodiscard]] const ir::Listing& listing() const;

  Session& session_;
  CodeView* view_;
  QSlider* slider_;
  Note* title_;
  Note* staleness_;
  BuildPtr shown_;
  std::vector<Frame> frames_;
  JobThread job_thread_;
};

}  // namespace tilewright::ui
