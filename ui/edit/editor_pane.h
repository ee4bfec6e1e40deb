#pragma once

#include <QWidget>
#include <functional>

class QTabWidget;

namespace tilewright::ui {

class Banner;
class Document;
class Runs;
class ScheduleEditor;
class Session;

/// A tab for each open schedule, with the fixes on offer below.
class EditorPane : public QWidget {
 public:
  /// `close` is called when the user asks to close a tab.
  EditorPane(Session& session, Runs& runs, std::function<void(Document&)> close);
  ~EditorPane() override;

  [[nodiscard]] ScheduleEditor& editor() const;
  void apply_first_fix();

 private:
  [[nodiscard]] ScheduleEditor* editor_of(const Document* document) const;
  void add_tab(Document& document);
  void show_titles();
  void show_state(Document& document);
  void show_problems(bool spelt_out);
  void show_focus();

  Session& session_;
  QTabWidget* tabs_;
  Banner* conflict_;
  Banner* fixes_;
};

}  // namespace tilewright::ui
