#pragma once

#include <QTabWidget>

#include "runner/messages.h"
#include "ui/model/build.h"

namespace tilewright::ui {

class CodeView;
class Note;
class Session;

/// The kernel as CUDA, PTX and SASS. While the text is refused it keeps the last good one, marked stale.
class CodePane : public QTabWidget {
 public:
  explicit CodePane(Session& session);

 private:
  void show_build();
  void show_badges();
  void show_assembly();
  void show_focus();
  void point_at_cuda(int line, const CodeView* pane);
  /// What the PTX or the SASS view shows, or null while it is not that of the CUDA.
  [[nodiscard]] const Assembly* assembly_in(const CodeView* view) const;

  Session& session_;
  CodeView* cuda_;
  CodeView* ptx_;
  CodeView* sass_;
  Note* staleness_;
  BuildPtr shown_;
};

}  // namespace tilewright::ui
