#pragma once

#include <QSplitter>
#include <cstdint>
#include <functional>
#include <set>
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

/// Which groups of panes are on show.
enum class Layout : std::uint8_t { Learning, Editing, Measuring, AllPanes };

/// All the panes, in groups of tabs between splitters.
class Panes : public QSplitter {
  Q_OBJECT
 public:
  Panes(Session& session, Runs& runs, std::function<void(Document&)> close);

  [[nodiscard]] EditorPane& editors() const { return *editors_; }
  [[nodiscard]] SpeedPane& speed() const { return *speed_; }
  [[nodiscard]] SearchPane& search() const { return *search_; }
  [[nodiscard]] CoverPane& cover() const { return *cover_; }

  void choose_layout(Layout wanted);
  [[nodiscard]] Layout chosen_layout() const { return layout_; }

  /// Brings the tab of that title to the front. If the layout lacks its group, that joins it.
  void show_pane(const QString& title);
  /// Gives a group the whole window, or gives the others their room back.
  void toggle_enlarged(QWidget* group);
  void toggle_enlarged_under_mouse();

  void reset_layout();
  void save_layout(QSettings& settings);
  void restore_layout(const QSettings& settings);

 signals:
  /// A pane was asked for.
  void raised();

 private:
  void show_groups();
  QTabWidget* group(QTabWidget* tabs, std::initializer_list<std::pair<const char*, QWidget*>> pages);
  QSplitter* split(Qt::Orientation orientation, QWidget* first, QWidget* second);

  EditorPane* editors_;
  SpeedPane* speed_;
  SearchPane* search_;
  CoverPane* cover_;
  std::vector<QTabWidget*> groups_;
  std::vector<QSplitter*> splitters_;
  Layout layout_ = Layout::AllPanes;
  std::set<const QWidget*> hidden_;
  QWidget* enlarged_ = nullptr;
};

}  // namespace tilewright::ui
