#pragma once

#include <QDockWidget>
#include <functional>

#include "ui/lessons/gains.h"

class QLabel;
class QScrollArea;
class QToolButton;
class QTreeWidget;

namespace tilewright::ui {

/// The guide that stands beside the other panes while a lesson's tab is in front.
class LessonPane : public QDockWidget {
 public:
  /// `raise` brings the pane of that title to the front.
  LessonPane(Session& session, Runs& runs, std::function<void(const QString& title)> raise);

  void start();

 protected:
  void changeEvent(QEvent* event) override;

 private:
  QWidget* new_heading();
  QWidget* new_page(std::function<void(const QString& title)> raise);
  /// Brings `file` to the front, which is the lesson's schedule or what that is compared with.
  void open(const Lesson& lesson, const QString& file);
  void follow_document();
  void refresh();

  Session& session_;
  LiveGains live_;
  const Lesson* lesson_ = nullptr;
  QString opened_;  ///< The file that open() was last asked for, while it is in front.
  QLabel* place_ = nullptr;
  QLabel* idea_ = nullptr;
  QLabel* recorded_gain_ = nullptr;
  QLabel* live_gain_ = nullptr;
  QLabel* why_ = nullptr;
  QLabel* changes_ = nullptr;
  QToolButton* previous_ = nullptr;
  QToolButton* next_ = nullptr;
  QToolButton* view_ = nullptr;
  QToolButton* before_ = nullptr;
  QToolButton* measure_ = nullptr;
  QScrollArea* scroller_;
  QTreeWidget* ladder_;
};

}  // namespace tilewright::ui
