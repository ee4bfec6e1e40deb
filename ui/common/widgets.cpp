#include "ui/common/widgets.h"

#include <QEvent>
#include <QGraphicsOpacityEffect>
#include <QHeaderView>
#include <QPainter>
#include <QStyledItemDelegate>
#include <QTabWidget>
#include <QToolButton>
#include <QTreeWidget>
#include <array>

#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace tilewright::ui {
namespace {

class WrappingDelegate : public QStyledItemDelegate {
 public:
  explicit WrappingDelegate(QTreeWidget* table) : QStyledItemDelegate(table), table_(table) {}

  [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    const QRect room(0, 0, table_->columnWidth(index.column()) - 10, 0);
    return {room.width(),
            option.fontMetrics.boundingRect(room, Qt::TextWordWrap, index.data().toString()).height() + 6};
  }

 private:
  QTreeWidget* table_;
};

}  // namespace

Note::Note(const QString& name) {
  setObjectName(name);
  setTextFormat(Qt::PlainText);
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
}

void Note::say(const QString& text, Tone tone) {
  tone_ = tone;
  setText(text.section('\n', 0, 0));
  setToolTip(as_tip(text));
  update();
}

void Note::paintEvent(QPaintEvent* /*event*/) {
  const std::array colors{theme().muted, theme().text, theme().warning, theme().error};
  QPainter painter(this);
  painter.setPen(colors[static_cast<int>(tone_)]);
  const QRect area = contentsRect();
  painter.drawText(area, static_cast<int>(alignment()),
                   fontMetrics().elidedText(text(), Qt::ElideRight, area.width()));
}

void LazyPane::invalidate() {
  outdated_ = !isVisible();
  if (!outdated_) refresh();
}

void LazyPane::set_stale(bool stale) {
  if (stale == (graphicsEffect() != nullptr)) return;
  auto* fade = stale ? new QGraphicsOpacityEffect : nullptr;
  if (stale) fade->setOpacity(0.4);
  setGraphicsEffect(fade);
}

void LazyPane::showEvent(QShowEvent* /*event*/) {
  if (outdated_) invalidate();
}

void LazyPane::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) invalidate();
}

QHBoxLayout* row(std::initializer_list<QWidget*> widgets) {
  auto* layout = new QHBoxLayout;
  layout->setContentsMargins(6, 3, 6, 3);
  layout->setSpacing(5);
  for (QWidget* widget : widgets) {
    if (widget == nullptr) {
      layout->addStretch();
    } else {
      layout->addWidget(widget, widget->sizePolicy().horizontalPolicy() == QSizePolicy::Ignored ? 1 : 0);
    }
  }
  return layout;
}

QVBoxLayout* column(QWidget* pane) {
  auto* layout = new QVBoxLayout(pane);
  layout->setContentsMargins(0, 0, 0, 0);
  layout->setSpacing(0);
  return layout;
}

QToolButton* button(const QString& text, const QString& tip, std::function<void()> pressed) {
  auto* result = named(text, new QToolButton);
  result->setText(text);
  result->setToolTip(tip);
  if (pressed) QObject::connect(result, &QToolButton::clicked, result, std::move(pressed));
  return result;
}

QTreeWidget* table(const QString& name, const QStringList& headers) {
  auto* result = named(name, new QTreeWidget);
  result->setHeaderLabels(headers);
  result->setRootIsDecorated(false);
  result->setUniformRowHeights(true);
  result->setFrameShape(QFrame::NoFrame);
  result->header()->setResizeContentsPrecision(50);
  return result;
}

QLabel* placeholder(const QString& words) {
  auto* label = named("Placeholder", new QLabel(words));
  label->setTextFormat(Qt::PlainText);
  label->setAlignment(Qt::AlignCenter);
  label->setWordWrap(true);
  label->setForegroundRole(QPalette::PlaceholderText);
  label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Expanding);
  return label;
}

void set_placeholder(QTreeWidget* table, const QString& words) {
  if (auto* known = table->viewport()->findChild<QLabel*>("Placeholder")) return known->setText(words);
  QLabel* label = placeholder(words);
  (new QVBoxLayout(table->viewport()))->addWidget(label);
  const auto follow = [label, table] { label->setVisible(table->topLevelItemCount() == 0); };
  QObject::connect(table->model(), &QAbstractItemModel::rowsInserted, label, follow);
  QObject::connect(table->model(), &QAbstractItemModel::modelReset, label, follow);
}

QToolButton* needing_gpu(QToolButton* tool) {
  tool->setProperty(kNeedsGpu, true);
  return tool;
}

void add_heading_note(QTabWidget* tabs, Note* note) {
  note->setContentsMargins(0, 3, 8, 3);
  note->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
  tabs->setCornerWidget(note);
}

void wrap_last_column(QTreeWidget* table) {
  table->setUniformRowHeights(false);
  table->setWordWrap(true);
  table->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
  table->setItemDelegateForColumn(table->columnCount() - 1, new WrappingDelegate(table));
  QObject::connect(table->header(), &QHeaderView::sectionResized, table, &QTreeWidget::doItemsLayout,
                   Qt::QueuedConnection);
}

void fit_columns(QTreeWidget* table) {
  for (int index = 0; index + 1 < table->columnCount(); ++index) {
    table->resizeColumnToContents(index);
    table->setColumnWidth(index, table->columnWidth(index) + 8);
  }
}

}  // namespace tilewright::ui
