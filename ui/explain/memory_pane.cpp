#include "ui/explain/memory_pane.h"

#include <QComboBox>
#include <QPainter>
#include <algorithm>
#include <map>

#include "ui/common/picture.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/explain/badges.h"
#include "ui/model/session.h"

namespace tilewright::ui {
namespace {

constexpr double kMargin = 10;
constexpr int kSectorsInARow = 8;

/// For each unit of memory that some lanes touch, the first of them.
std::map<std::int64_t, int> touched(const analyze::Request& request, int first, int count, int unit) {
  std::map<std::int64_t, int> units;
  for (int lane = first; lane < first + count; ++lane) {
    if (((request.lanes >> lane) & 1U) == 0) continue;
    const std::int64_t address = request.addresses[lane];
    for (std::int64_t at = address / unit; at <= (address + request.bytes - 1) / unit; ++at)
      units.emplace(at, lane);
  }
  return units;
}

/// The lanes that meet in each bank, one for each different word.
using Stacks = std::array<std::vector<int>, analyze::kBanks>;

int height_of(const Stacks& stacks) {
  return static_cast<int>(std::ranges::max_element(stacks, {}, &std::vector<int>::size)->size());
}

QColor lane_color(int lane) {
  return blend(theme().series_color(0), theme().series_color(1), lane / (kWarpSize - 1.0));
}

/// Draws the row of lanes at the top of `area`, and returns what is left below.
QRectF paint_lanes(QPainter& painter, const QRectF& area, std::uint32_t lanes) {
  const double pitch = area.width() / kWarpSize;
  const double line = painter.fontMetrics().height();
  painter.drawText(area, Qt::AlignLeft, "lane 0");
  painter.drawText(area, Qt::AlignRight, "31");
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const bool active = ((lanes >> lane) & 1U) != 0;
    painter.fillRect(QRectF(area.left() + (lane * pitch), area.top() + line, pitch - 1, 10),
                     active ? lane_color(lane) : theme().tint(theme().muted, 0.16));
  }
  return area.adjusted(0, line + 22, 0, 0);
}

QString paint_banks(QPainter& painter, QRectF area, const analyze::Access& access) {
  Stacks worst;
  int first = 0;
  for (int group = 0; group < kWarpSize; group += access.lanes_at_once) {
    Stacks stacks;
    for (const auto& [word, lane] : touched(access.worst, group, access.lanes_at_once, analyze::kBankBytes)) {
      stacks[word % analyze::kBanks].push_back(lane);
    }
    if (height_of(stacks) <= height_of(worst)) continue;
    worst = std::move(stacks);
    first = group;
  }
  const auto group_mask =
      static_cast<std::uint32_t>(((std::uint64_t{1} << access.lanes_at_once) - 1) << first);
  area = paint_lanes(painter, area, access.worst.lanes & group_mask);
  painter.drawText(area, Qt::AlignLeft | Qt::AlignBottom, "bank 0");
  painter.drawText(area, Qt::AlignRight | Qt::AlignBottom, "31");
  area.adjust(0, 0, 0, -painter.fontMetrics().height());
  const double pitch = area.width() / analyze::kBanks;
  const double level = std::min(18.0, area.height() / std::max(1, height_of(worst)));
  for (int bank = 0; bank < analyze::kBanks; ++bank) {
    const double left = area.left() + (bank * pitch);
    painter.fillRect(QRectF(left, area.top(), pitch - 1, area.height()), theme().tint(theme().muted, 0.1));
    for (double top = area.bottom() - level; const int lane : worst[bank]) {
      painter.fillRect(QRectF(left, top, pitch - 1, std::max(1.0, level - 1)), lane_color(lane));
      top -= level;
    }
  }
  return QString(
             "%1 lanes are served at once, %2 bytes each.\nEach layer of words is one pass through the "
             "banks.")
      .arg(access.lanes_at_once)
      .arg(access.worst.bytes);
}

QString paint_sectors(QPainter& painter, QRectF area, const analyze::Access& access) {
  area = paint_lanes(painter, area, access.worst.lanes);
  const auto sectors = touched(access.worst, 0, kWarpSize, analyze::kSectorBytes);
  const auto bytes = touched(access.worst, 0, kWarpSize, 1);
  const int rows = (static_cast<int>(sectors.size()) + kSectorsInARow - 1) / kSectorsInARow;
  const QSizeF pitch(area.width() / kSectorsInARow, std::min(30.0, area.height() / std::max(1, rows)));
  for (int index = 0; const auto& sector : sectors) {
    const int line = index / kSectorsInARow;
    const QRectF box(
        area.topLeft() + QPointF(index++ % kSectorsInARow * pitch.width(), line * pitch.height()),
        pitch - QSizeF(4, 3));
    painter.fillRect(box, theme().tint(theme().muted, 0.18));
    const double step = box.width() / analyze::kSectorBytes;
    for (int offset = 0; offset < analyze::kSectorBytes; ++offset) {
      const auto byte = bytes.find((sector.first * analyze::kSectorBytes) + offset);
      if (byte == bytes.end()) continue;
      painter.fillRect(QRectF(box.left() + (offset * step), box.top(), step + 0.5, box.height()),
                       lane_color(byte->second));
    }
  }
  return QString(
             "The warp wants %1 bytes and moves %2.\nA box is a 32-byte sector; grey is moved for nothing.")
      .arg(bytes.size())
      .arg(sectors.size() * analyze::kSectorBytes);
}

}  // namespace

MemoryPane::MemoryPane(Session& session) : session_(session), chooser_(named("Access", new QComboBox)) {
  chooser_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  offer_picture(this);
  auto* layout = column(this);
  layout->addLayout(row({chooser_}));
  layout->addStretch();
  connect(chooser_, &QComboBox::currentIndexChanged, this, [this] { update(); });
  connect(chooser_, &QComboBox::activated, this, [this](int index) {
    const ir::Origin& origin = accesses_[index].origin;
    session_.point_at({.steps = origin.steps, .operation = origin.operation}, this);
  });
  connect(&session, &Session::analyzed, this, [this] { invalidate(); });
  connect(&session, &Session::switched, this, [this] { invalidate(); });
  connect(&session, &Session::built, this,
          [this] { set_stale(session_.document().is_stale(session_.document().good())); });
  connect(&session, &Session::pointed, this, [this] { follow_focus(); });
}

void MemoryPane::refresh() {
  const QString subject = chooser_->currentText().section(':', 0, 0) + ":";
  accesses_ = session_.analysis() != nullptr ? session_.analysis()->accesses : std::vector<analyze::Access>();
  std::ranges::stable_sort(accesses_, std::greater(), [](const analyze::Access& access) {
    return std::pair(access.worst.lanes != 0, is_wasteful(access) ? access.excess() : 0);
  });
  chooser_->clear();
  for (const analyze::Access& access : accesses_) chooser_->addItem(describe(access));
  chooser_->setCurrentIndex(std::max(0, chooser_->findText(subject, Qt::MatchStartsWith)));
  update();
}

void MemoryPane::follow_focus() {
  const Focus& focus = session_.focus();
  if (focus.pane == this || session_.analysis() == nullptr) return;
  const auto found =
      std::ranges::find_if(accesses_, [&](const auto& access) { return focus.covers(access.origin); });
  if (found != accesses_.end()) chooser_->setCurrentIndex(static_cast<int>(found - accesses_.begin()));
}

void MemoryPane::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  const QRectF below = QRectF(rect()).adjusted(0, chooser_->geometry().bottom() + 4, 0, 0);
  painter.fillRect(below, theme().base);
  painter.setPen(theme().muted);
  const QRectF area = below.adjusted(kMargin, 4, -kMargin, -4);
  if (chooser_->currentIndex() < 0) return painter.drawText(area, Qt::AlignCenter, "No kernel to analyse.");
  const analyze::Access& access = accesses_[chooser_->currentIndex()];
  if (access.worst.lanes == 0) {
    return painter.drawText(area, Qt::AlignCenter,
                            "The hardware moves this tile whole:\nno lane has an address.");
  }
  const QRectF picture = area.adjusted(0, 0, 0, (-2 * fontMetrics().height()) - 6);
  const QString caption = access.scope == ir::Scope::Shared ? paint_banks(painter, picture, access)
                                                            : paint_sectors(painter, picture, access);
  painter.drawText(area, Qt::AlignBottom, caption);
}

}  // namespace tilewright::ui
