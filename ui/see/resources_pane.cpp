#include "ui/see/resources_pane.h"

#include <QHeaderView>
#include <QPainter>
#include <QStyledItemDelegate>
#include <QTreeWidget>

#include "analyze/analyze.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/model/session.h"

namespace tilewright::ui {
namespace {

constexpr int kGaugeColumn = 2;

/// Draws the stretch of a limit that a cell's QPointF gives, from x to y.
class GaugeDelegate : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    if (!index.data(Qt::UserRole).isValid()) return;
    const QPointF stretch = index.data(Qt::UserRole).toPointF();
    const QRectF track = option.rect.adjusted(2, 4, -8, -4);
    painter->fillRect(track, theme().tint(theme().muted, 0.18));
    const double width = std::max(1.0, (std::min(stretch.y(), 1.0) - stretch.x()) * track.width());
    painter->fillRect(
        QRectF(track.left() + (stretch.x() * track.width()), track.top(), width, track.height()),
        theme().tint(theme().accent, index.parent().isValid() ? 0.55 : 1));
  }
};

void set_gauge(QTreeWidgetItem* item, std::int64_t begin, std::int64_t end, std::int64_t limit) {
  const QPointF stretch(static_cast<double>(begin), static_cast<double>(end));
  item->setData(kGaugeColumn, Qt::UserRole, stretch / static_cast<double>(limit));
}

QTreeWidgetItem* add(QTreeWidget* table, const QString& what, const QString& value) {
  auto* item = new QTreeWidgetItem(table, {what, value});
  item->setToolTip(1, as_tip(value));
  return item;
}

void add_counted(QTreeWidget* table, const QString& what, std::int64_t used, std::int64_t limit) {
  set_gauge(add(table, what, qt(with_commas(used) + " of " + with_commas(limit))), 0, used, limit);
}

void add_compiled(QTreeWidget* table, const ir::Kernel& kernel, const Result<CompileReport>* compiled) {
  if (compiled == nullptr || !*compiled) {
    add(table, "Registers", compiled == nullptr ? "compiling…" : "unknown")
        ->setToolTip(1, compiled == nullptr ? "" : as_tip(qt(compiled->error().message())));
    return;
  }
  const KernelReport& report = (*compiled)->kernels[(*compiled)->main_kernel];
  // Registers are handed out to whole warps, 8 a thread at a time.
  const int lanes =
      (kernel.threads() + kWarpSize - 1) / kWarpSize * kWarpSize * std::max(1, kernel.blocks_per_sm);
  add_counted(table, "Registers", report.registers,
              std::min(kMaxRegistersPerThread, kRegistersPerSm / lanes / 8 * 8));
  QTreeWidgetItem* spills =
      add(table, "Spills", report.spill_bytes == 0 ? "none" : bytes_text(report.spill_bytes));
  if (report.spill_bytes > 0) spills->setForeground(1, theme().error);
}

/// A producer gives most of its registers to the consumers as the kernel starts.
void add_hand_over(QTreeWidget* table, const ir::Kernel& kernel) {
  ir::visit(kernel.body, [&](const ir::Stmt& stmt) {
    const auto* sync = stmt->as<ir::Sync>();
    if (sync == nullptr) return;
    if (sync->kind == ir::Sync::Kind::ShrinkRegisters)
      add_counted(table, "Producer's registers", sync->count, kMaxRegistersPerThread);
    if (sync->kind == ir::Sync::Kind::GrowRegisters)
      add_counted(table, "Consumers' registers", sync->count, kMaxRegistersPerThread);
  });
}

void add_shared(QTreeWidget* table, const ir::Kernel& kernel, std::int64_t limit) {
  QTreeWidgetItem* total =
      add(table, "Shared memory", bytes_text(kernel.shared_bytes) + " of " + bytes_text(limit));
  set_gauge(total, 0, kernel.shared_bytes, limit);
  for (const ir::SharedPlacement& placed : kernel.shared) {
    const std::int64_t bytes = placed.buffer->count * bytes_of(placed.buffer->element);
    auto* item = new QTreeWidgetItem(total, {qt(placed.buffer->name), bytes_text(bytes)});
    set_gauge(item, placed.offset, placed.offset + bytes, limit);
  }
  total->setExpanded(true);
}

QString percent(double share) { return QString::number(qRound(share * 100)) + "%"; }

void add_analysis(QTreeWidget* table, const analyze::Analysis& analysis) {
  if (analysis.kernels.empty()) return;
  const analyze::KernelFigures& kernel = analysis.kernels[analysis.main];
  const auto add_wide = [&](const QString& what, const QString& value) {
    QTreeWidgetItem* item = add(table, what, value);
    item->setToolTip(0, as_tip("From the static analysis, for " + qt(analysis.card.name)));
  };
  add_wide("Occupancy",
           count_text(kernel.occupancy.blocks, "block") + ", by " + qt(name_of(kernel.occupancy.limiter)));
  set_gauge(table->topLevelItem(table->topLevelItemCount() - 1), 0, qRound(kernel.occupancy.share * 100),
            100);
  add_wide("Waves", figure(kernel.waves) + ", last " + percent(kernel.last_wave_idle) + " idle");
  add_wide("Padding", percent(analysis.padding_waste) + " of the products");
  add_wide("L2 traffic", bytes_text(std::llround(analysis.traffic.l2)));
  add_wide("Bound by", qt(name_of(kernel.bound)) + " (estimate)");
}

}  // namespace

ResourcesPane::ResourcesPane(Session& session) : session_(session), table_(table("Resources", {"", "", ""})) {
  table_->setHeaderHidden(true);
  table_->setIndentation(12);
  table_->header()->setMinimumSectionSize(20);
  table_->setColumnWidth(kGaugeColumn, 20);
  table_->setSelectionMode(QAbstractItemView::NoSelection);
  table_->setItemDelegateForColumn(kGaugeColumn, new GaugeDelegate(this));
  set_placeholder(table_, "No kernel yet.");
  column(this)->addWidget(table_);
  connect(&session, &Session::built, this, [this] { invalidate(); });
  connect(&session, &Session::analyzed, this, [this] { invalidate(); });
  connect(&session, &Session::compiled, this, [this] { invalidate(); });
}

void ResourcesPane::refresh() {
  table_->clear();
  const BuildPtr& built = session_.document().good();
  set_stale(session_.document().is_stale(built));
  if (!built) return;
  const ir::Kernel& kernel = built->main_kernel();
  add_counted(table_, "Threads", kernel.threads(), kMaxThreadsPerBlock);
  if (kernel.cluster > 1)
    add_counted(table_, "Blocks a cluster", kernel.cluster, built->card.target->max_cluster);
  add_compiled(table_, kernel, session_.compilation());
  add_hand_over(table_, kernel);
  add_shared(table_, kernel, built->card.target->shared_bytes_per_block);
  if (built->program->kernels.size() > 1)
    add(table_, "Kernels", QString::number(built->program->kernels.size()));
  if (session_.analysis() != nullptr) add_analysis(table_, *session_.analysis());
  fit_columns(table_);
}

}  // namespace tilewright::ui
