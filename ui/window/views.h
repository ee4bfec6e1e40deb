#pragma once

#include <QStackedWidget>
#include <cstdint>

#include "ui/window/panes.h"

class QTabBar;

namespace tilewright::ui {

/// What fills the window: the start page, the panes in one of their layouts, the library or the model.
class Views : public QStackedWidget {
  Q_OBJECT
 public:
  enum class Page : std::uint8_t { Start, Panes, Library, Model };

  /// `pages` are in the order of Page.
  Views(Panes& panes, std::initializer_list<QWidget*> pages);

  /// A tab for each page and layout, for the window to place.
  [[nodiscard]] QTabBar* switcher() const { return switcher_; }

  void choose(int tab);
  void show_page(Page page);
  void show_layout(Layout wanted);

 signals:
  void editing_changed(bool editing);

 private:
  Panes& panes_;
  QTabBar* switcher_;
};

}  // namespace tilewright::ui
