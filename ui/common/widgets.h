#pragma once

// The small pieces from which the panes are put together.

#include <QBoxLayout>
#include <QLabel>
#include <QStringList>
#include <functional>
#include <initializer_list>

class QTabWidget;
class QToolButton;
class QTreeWidget;

namespace tilewright::ui {

/// One line of plain text that is cut short rather than widening its pane. Its tool tip has all of it.
class Note : public QLabel {
 public:
  enum class Tone : std::uint8_t { Muted, Plain, Warning, Error };

  explicit Note(const QString& name = {});
  void say(const QString& text, Tone tone = Tone::Muted);

  [[nodiscard]] QSize minimumSizeHint() const override { return {0, sizeHint().height()}; }

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  Tone tone_ = Tone::Muted;
};

/// A pane that is redrawn only while it can be seen, so that hidden ones cost a keystroke nothing.
class LazyPane : public QWidget {
 public:
  void invalidate();
  /// Greys it, for it shows an earlier text's kernel.
  void set_stale(bool stale);

 protected:
  virtual void refresh() = 0;
  void showEvent(QShowEvent* event) override;
  void changeEvent(QEvent* event) override;

 private:
  bool outdated_ = true;
};

/// Widgets side by side. A null one is a stretch.
QHBoxLayout* row(std::initializer_list<QWidget*> widgets);

/// Gives `pane` a column with no margins.
QVBoxLayout* column(QWidget* pane);

QToolButton* button(const QString& text, const QString& tip, std::function<void()> pressed);

/// A flat, read-only table.
QTreeWidget* table(const QString& name, const QStringList& headers);

void fit_columns(QTreeWidget* table);

/// Lets the rows grow to hold all the words of the last column.
void wrap_last_column(QTreeWidget* table);

/// What a table says while it has no rows.
void set_placeholder(QTreeWidget* table, const QString& words);

/// The same look, for a pane that is made of labels.
QLabel* placeholder(const QString& words);

/// The style fills the window's primary button, and greys one that needs a GPU while its window has none.
/// That one can still be pressed, to learn why.
inline constexpr auto kIsPrimary = "isPrimary";
inline constexpr auto kNeedsGpu = "needsGpu";
inline constexpr auto kHasGpu = "hasGpu";
QToolButton* needing_gpu(QToolButton* tool);

/// Puts a note at the right end of a pane's tabs.
void add_heading_note(QTabWidget* tabs, Note* note);

/// Names a widget, which is how tests and screen readers find it.
template <typename Widget>
Widget* named(const QString& name, Widget* widget) {
  widget->setObjectName(name);
  if constexpr (std::is_base_of_v<QWidget, Widget>) widget->setAccessibleName(name);
  return widget;
}

}  // namespace tilewright::ui
