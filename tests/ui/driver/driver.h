#pragma once

#include <QAction>
#include <QPoint>
#include <functional>
#include <stdexcept>

#include "ui/window/main_window.h"

class QMenu;

namespace tilewright::ui {

class CodeView;
class ScheduleEditor;

/// Runs the event loop until `done` holds. Throws, naming `what`, if that takes absurdly long.
void wait_until(const std::function<bool()>& done, const char* what = "a condition");

/// Calls `respond` on the next modal dialog, from inside its event loop.
void on_dialog(const std::function<void(QWidget& dialog)>& respond);

/// The widget or action of that name and type under `root`. Throws if there is none.
template <typename T>
T& child(const QObject& root, const QString& name) {
  for (QObject* candidate : root.findChildren<QObject*>(name)) {
    if (auto* found = dynamic_cast<T*>(candidate)) return *found;
  }
  throw std::runtime_error("the window has no " + name.toStdString());
}

/// The entry of a menu at a path such as {"Bind to", "warp"}. Throws if there is none.
QAction& entry(const QMenu& menu, const QStringList& path);

/// Works the real window with mouse and keyboard events, as a user would.
class Driver {
 public:
  enum class Opening : std::uint8_t {
    OnASample,  ///< A first start goes on to hopper_persistent, with all panes.
    AsItIs,
  };

  explicit Driver(BackendFactory factory, const QStringList& files = {},
                  Opening opening = Opening::OnASample);

  template <typename T>
  [[nodiscard]] T& find(const QString& name) const {
    return child<T>(window, name);
  }
  [[nodiscard]] ScheduleEditor& editor() const;
  [[nodiscard]] QString text() const;
  /// What the code view or the note of that name shows.
  [[nodiscard]] QString shown(const QString& name) const;
  /// The banner's message.
  [[nodiscard]] QString message() const;

  /// Waits until the panes have caught up with the text.
  void settle();
  /// Waits for that, and for NVRTC, checks, measurements and sweeps.
  void finish();

  void open_sample(const QString& name);
  /// Triggers the menu command of that name.
  void command(const QString& name) const;
  void click(const QString& button);
  void choose(const QString& box, const QString& item);
  void fill(const QString& field, const QString& words) const;
  void show_pane(const QString& title) const;
  /// Selects the first place where `words` occur in the schedule, and types over them.
  void type_over(const QString& words, const QString& typed);
  /// Rests the mouse on the first line of a view that holds `words`.
  void point_at(CodeView& view, const QString& words);
  static void move_mouse(QWidget& widget, const QPoint& point, Qt::MouseButtons held = {});

  /// Returns once the sweep has started or been refused.
  void sweep(const QString& over, const QString& values);

  QMenu& loop_menu(const QString& loop);
  void loop_command(const QString& loop, const QStringList& path);
  void drag_loop(const QString& loop, const QString& onto);

  MainWindow window;

 private:
  [[nodiscard]] QPoint loop_point(const QString& loop) const;
};

}  // namespace tilewright::ui
