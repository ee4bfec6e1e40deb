#include "ui/explain/badges.h"

#include <QRegularExpression>

#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

/// Of the operation's lines, those that name the buffer; or else its first.
std::vector<int> lines_of(const analyze::Access& access, const ir::Listing& listing,
                          const QStringList& text) {
  const QRegularExpression name("\\b" + QRegularExpression::escape(qt(access.buffer)) + "\\b");
  std::vector<int> naming;
  std::vector<int> all;
  for (int line = 0; line < std::ssize(listing.lines); ++line) {
    if (listing.lines[line].operation != access.origin.operation) continue;
    all.push_back(line);
    if (text.value(line).section("//", 0, 0).contains(name)) naming.push_back(line);
  }
  if (naming.empty() && !all.empty()) naming.push_back(all.front());
  return naming;
}

}  // namespace

bool is_wasteful(const analyze::Access& access) {
  return access.scope == ir::Scope::Shared ? access.bank_ways > 1 : access.sectors > access.least_sectors;
}

QString describe(const analyze::Access& access) {
  const QString subject = (access.writes ? "writes of " : "reads of ") + qt(access.buffer);
  if (access.worst.lanes == 0) return subject + " by " + qt(name_of(access.method));
  if (access.scope == ir::Scope::Shared) {
    return subject + (is_wasteful(access) ? QString(": %1-way bank conflicts").arg(access.bank_ways)
                                          : ": no conflicts");
  }
  return subject + ": " + count_text(access.sectors, "sector") +
         (is_wasteful(access) ? QString(" where %1 would do").arg(access.least_sectors) : ", coalesced");
}

std::map<int, CodeView::Badge> badges_for(const analyze::Analysis& analysis, const ir::Listing& listing) {
  const QStringList text = qt(listing.text).split('\n');
  std::map<int, CodeView::Badge> badges;
  for (const analyze::Access& access : analysis.accesses) {
    if (!is_wasteful(access) || access.origin.operation < 0) continue;
    for (const int line : lines_of(access, listing, text)) {
      CodeView::Badge& badge = badges[line];
      if (badge.text.isEmpty()) {
        badge.text = access.scope == ir::Scope::Shared ? QString("%1-way").arg(access.bank_ways)
                                                       : QString("%1 sect").arg(access.sectors);
      }
      if (!badge.tip.contains(describe(access))) badge.tip = (badge.tip + "\n" + describe(access)).trimmed();
    }
  }
  return badges;
}

}  // namespace tilewright::ui
