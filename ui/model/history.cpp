#include "ui/model/history.h"

#include <QRegularExpression>
#include <QStringList>
#include <algorithm>
#include <utility>

#include "ui/common/diff.h"
#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

QString describe_change(const QString& before, const QString& after) {
  static const QRegularExpression padding(R"(^(param|size) | in .*|\s*#.*)");
  QStringList added;
  QStringList removed;
  for (const DiffLine& line : diff_lines(before, after)) {
    const QString gist = line.text.simplified().remove(padding);
    if (line.kind == DiffLine::Kind::Same || gist.isEmpty()) continue;
    (line.kind == DiffLine::Kind::Added ? added : removed) << gist;
  }
  if (added == removed) return "comments or choices";
  return added.isEmpty() ? "without " + removed.join("; ") : added.join("; ");
}

}  // namespace

Version& History::visit(const std::string& text) {
  const std::string before = std::exchange(visited_, text);
  if (const auto known = std::ranges::find(versions_, text, &Version::text); known != versions_.end()) {
    return *known;
  }
  const auto spare = std::ranges::find_if(
      versions_, [](const Version& v) { return !v.pinned && !v.measurement && !v.trace; });
  if (versions_.size() >= kCapacity && spare != versions_.end()) versions_.erase(spare);
  const QString change = made_ == 0 ? "as opened" : describe_change(qt(before), qt(text));
  return versions_.emplace_back(Version{++made_, text, change});
}

void History::restore(std::deque<Version> versions) {
  if (versions.empty()) return;
  versions_ = std::move(versions);
  made_ = std::ranges::max_element(versions_, {}, &Version::number)->number;
  visited_ = versions_.back().text;
}

const Version* History::find(const std::string& text) const {
  const auto found = std::ranges::find(versions_, text, &Version::text);
  return found == versions_.end() ? nullptr : &*found;
}

Version* History::numbered(int number) {
  const auto found = std::ranges::find(versions_, number, &Version::number);
  return found == versions_.end() ? nullptr : &*found;
}

}  // namespace tilewright::ui
