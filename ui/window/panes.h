#pragma once

#include <QSplitter>
#include <functional>
#include <vector>

class QSettings;
class QTabWidget;

namespace tilewright::ui {

class CoverPane;
class Document;
class EditorPane;
class Runs;
class SearchPane;
class SpeedPane;
class Session;

/// All the panes, in groups of tabs between splitters.
class Panes : public QSplitter {
 public:
  Panes(Session& session, Runs& runs, std::function<void(Document&)> close);

  [[nodiscard]] EditorPane& editors() const { return *editors_; }
  [[nodiscard]] SpeedPane& speed() const { return *speed_; }
  [[nodiscard]] SearchPane& search() const { return *search_; }
  [[nodiscard]] CoverPane& cover() const { return *cover_; }

  /// Brings the tab of that title to the front.
  void show_pane(const QString& title);
  /// Gives a group the whole window, or gives the others their room back.
  void toggle_enlarged(QWidget* group);
  void toggle_enlarged_under_mouse();

  void reset_layout();
  void save_layout(QSettings& settings);
  void restore_layout(const QSettings& settings);

 private:
  QTabWidget* group(QTabWidget* tabs, std::initializer_list<std::pair<const char*, QWidget*>> pages);
  QSplitter* split(Qt::Orientation orientation, QWidget* first, QWidget* second);

  EditorPane* editors_;
  SpeedPane* speed_;
  SearchPane* search_;
  CoverPane* cover_;
  std::vector<QTabWidget*> groups_;
  std::vector<QSplitter*> splitters_;
  QWidget* enlarged_ = nullptr;
};

}  // namespace tilewright::ui
