#include "ui/model/traces.h"

#include <QFileInfo>
#include <QRegularExpression>
#include <algorithm>

#include "ui/common/text.h"
#include "ui/model/samples.h"
#include "ui/model/session.h"

namespace tilewright::ui {
namespace {

std::optional<Traced> recording_of(const Sample* sample) {
  auto trace = sample != nullptr ? recorded_trace(sample->name) : nullptr;
  if (!trace) return std::nullopt;
  return Traced{.trace = std::move(trace), .name = QFileInfo(sample->name).completeBaseName()};
}

std::optional<Traced> trace_of(const Document& document, const Version& version) {
  std::optional<Traced> found;
  if (version.trace) {
    found = {version.trace, version.trace_is_live};
  } else {
    found = recording_of(sample_in(document));
    if (!found || !found->has_statements_of(version.text)) return std::nullopt;
  }
  found->name = QString("%1 v%2").arg(QFileInfo(document.name()).completeBaseName()).arg(version.number);
  found->version = version.number;
  return found;
}

}  // namespace

bool same_statements(const std::string& one, const std::string& other, int sm_count) {
  static const QRegularExpression ignored(R"(#.*|^\s*(arch\s+sm_|version\s+\d).*)",
                                          QRegularExpression::MultilineOption);
  static const QRegularExpression token(R"((\w+|\S))");
  const auto statements = [&](const std::string& text) {
    return qt(text).remove(ignored).replace(token, " \\1 ").simplified();
  };
  const auto resolved = [&](const std::string& text) {
    return statements(text).replace("sm_count ( )", QString::number(sm_count));
  };
  return one == other || resolved(one) == resolved(other);
}

QString Traced::provenance() const {
  return QString("%1 on %2, %3")
      .arg(is_live ? "traced live" : "recorded", qt(trace->provenance.device),
           qt(trace->provenance.date).left(10));
}

bool Traced::has_statements_of(const std::string& text) const {
  return same_statements(trace->provenance.schedule, text, trace->provenance.sm_count);
}

bool Traced::is_of(const Build& built) const {
  return trace->provenance.arch == built.card.target->name &&
         same_statements(trace->provenance.schedule, built.text, built.card.sm_count);
}

bool Traced::is_on_card_of(const Build& built) const {
  const trace::Provenance& from = trace->provenance;
  return is_of(built) && card_from(*built.card.target, {from.device, from.sm_count}).name == built.card.name;
}

std::optional<Traced> latest_trace(Document& document) {
  const std::string text = document.text().toStdString();
  const Version* own = document.version();
  if (own != nullptr && own->trace) return trace_of(document, *own);
  std::optional<Traced> older;
  std::optional<Traced> alike;
  for (const Version& version : document.history().versions()) {
    if (!version.trace) continue;
    older = trace_of(document, version);
    if (older->has_statements_of(text)) alike = older;
  }
  if (alike) return alike;
  if (auto recorded = own != nullptr ? trace_of(document, *own) : std::nullopt) return recorded;
  return older ? older : recording_of(sample_in(document));
}

std::vector<Traced> rivals_of(const Traced& shown, const Session& session) {
  std::vector<Traced> rivals;
  const auto offer = [&](const std::optional<Traced>& rival) {
    if (rival && rival->trace != shown.trace &&
        rival->trace->provenance.device == shown.trace->provenance.device &&
        rival->trace->provenance.sm_count == shown.trace->provenance.sm_count) {
      rivals.push_back(*rival);
    }
  };
  const auto offer_pinned = [&](Document& document) {
    const std::deque<Version>& versions = document.history().versions();
    for (size_t i = versions.size(); i-- > 0;) {
      if (versions[i].pinned) offer(trace_of(document, versions[i]));
    }
  };
  offer_pinned(session.document());
  for (const auto& document : session.documents()) {
    if (document.get() != &session.document()) offer_pinned(*document);
  }
  if (const Sample* sample = sample_in(session.document())) offer(recording_of(baseline_of(sample->name)));
  return rivals;
}

ir::Origin origin_in(const Build& built, ir::Origin origin) {
  const auto is_it = [&](const ir::Origin& line) {
    return line.operation == origin.operation && line.steps == origin.steps;
  };
  if (std::ranges::none_of(built.nest.lines, is_it) && std::ranges::none_of(built.cuda.listing.lines, is_it))
    origin.operation = -1;
  return origin;
}

}  // namespace tilewright::ui
